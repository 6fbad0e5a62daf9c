"""The statements with which a compiled model prints its layers, in the form of `formats.board_log`."""

from circletool.compiler.steps import Schedule
from circletool.formats.board_log import model_id
from circletool.ir import Network, Tensor

_DEFINITIONS = """\
/* Define {NAME}_LOG_PRINT as the name of a function that prints one line and adds the newline. */
#ifndef {NAME}_LOG_PRINT
#include <stdio.h>
#define {NAME}_LOG_PRINT log_puts
static void log_puts(const char *line) {{ puts(line); }}
#else
void {NAME}_LOG_PRINT(const char *line);
#endif

/* Define {NAME}_LOG_WHOLE as a list such as 22,23 to print those tensors in full, and not only their checksums. */
#ifndef {NAME}_LOG_WHOLE
#define {NAME}_LOG_WHOLE -1
#endif
static const int32_t log_whole[] = {{{NAME}_LOG_WHOLE, -1}};
static struct log layer_log = {{.print = {NAME}_LOG_PRINT, .whole = log_whole, .model = 0x{model:08x}u}};
"""


class LayerLog:
    header = "log.h"
    begin = "log_begin(&layer_log);"
    reset = "layer_log.run = 0;"

    def __init__(self, model: Network, plan: Schedule) -> None:
        self.model, self.plan, self.indices = model, plan, plan.graph.indices()

    def definitions(self, name: str) -> str:
        return _DEFINITIONS.format(NAME=name.upper(), model=model_id(self.model))

    def tensor(self, tensor: Tensor, pointer: str) -> str:
        graph, actual = self.plan.graph, self.plan.types[tensor]
        size, is_whole = actual.size * actual.dtype.numpy.itemsize, tensor in (*graph.inputs, *graph.outputs)
        return f"log_tensor(&layer_log, {self.indices[tensor]}, {pointer}, {size}, {int(is_whole)});"

    def end(self, status: int) -> str:
        """An expression whose value is the status."""
        return f"log_end(&layer_log, {status})"
