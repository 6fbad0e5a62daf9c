"""The file that has the layers' parameters and the model's functions."""

from collections.abc import Sequence

from circletool.backends.c import movement
from circletool.backends.c.calls import Call, c_type
from circletool.compiler.constant_source import ConstantSource, comment
from circletool.compiler.layer_log import LayerLog
from circletool.compiler.memory import Layout
from circletool.compiler.steps import Buffer, Schedule, Step, Storage
from circletool.ir import Tensor

_SOURCE = """\
#include "{name}.h"

#include "{name}_kernels.h"
#include "{name}_constants.h"

#ifdef {NAME}_EXTERNAL_ARENA
static uint8_t *arena;
#else
#ifndef {NAME}_ARENA_ATTRIBUTE
#define {NAME}_ARENA_ATTRIBUTE
#endif
static {NAME}_ARENA_ATTRIBUTE union {{
  uint8_t bytes[{NAME}_ARENA_BYTES];
  int64_t alignment;
}} own_arena;
static uint8_t *arena = own_arena.bytes;
#endif
static uint8_t initialized;

#define AT(type, offset) ((type *)(void *)(arena + (offset)))

{parameters}
void *{name}_input(int index) {{
  switch (arena ? index : -1) {{
{inputs}    default: return NULL;
  }}
}}

const void *{name}_output(int index) {{
  switch (arena ? index : -1) {{
{outputs}    default: return NULL;
  }}
}}

void {name}_set_arena(void *memory) {{
  arena = memory;
  initialized = 0;
}}

void {name}_reset(void) {{
  if (!arena) return;
{reset}  initialized = 1;
}}

int {name}_invoke(void) {{
  if (!arena) return -1;
  if (!initialized) {name}_reset();
{invoke}}}
"""


class ModelSource:
    def __init__(
        self, name: str, plan: Schedule, layout: Layout, constants: ConstantSource, log: LayerLog | None
    ) -> None:
        self.name, self.plan, self.layout, self.constants, self.log = name, plan, layout, constants, log
        self.parameters: list[str] = []
        self.constant_operands = 0

    def text(self) -> str:
        graph = self.plan.graph
        steps = zip(self.plan.steps, self.layout.scratch, strict=True)
        invoke = [*(line for step, scratch in steps for line in self._step(step, scratch)), self._return(0)]
        reset = [self._reset(index, buffer) for index, buffer in enumerate(self.plan.state) if buffer.size]
        if self.log:
            self.constants.kernels.include(self.log.header)
            self.parameters.append(self.log.definitions(self.name))
            invoke, reset = [self.log.begin, *self._logged(graph.inputs), *invoke], [*reset, self.log.reset]
        return _SOURCE.format(
            name=self.name,
            NAME=self.name.upper(),
            inputs=self._cases(graph.inputs),
            outputs=self._cases(graph.outputs),
            reset="".join(f"  {line}\n" for line in reset),
            invoke="".join(f"  {line}\n" for line in invoke),
            parameters="\n".join(self.parameters),
        )

    def pointer(self, storage: Storage) -> str:
        if isinstance(storage, Buffer):
            return f"AT({c_type(storage.type.dtype)}, {self.layout.offsets[storage]})"
        self.constant_operands += 1
        return self.constants.array(storage, f"operand{self.constant_operands}")

    def _cases(self, tensors: Sequence[Tensor]) -> str:
        pointers = (self.pointer(self.plan.storage[tensor]) for tensor in tensors)
        return "".join(f"    case {index}: return {pointer};\n" for index, pointer in enumerate(pointers))

    def _step(self, step: Step, scratch: int) -> list[str]:
        operator = step.operator
        results = ", ".join(f"{self.plan.types[t]} {t.name}" for t in operator.outputs if t in self.plan.types)
        title = f"{step.index}: {operator.kind}" + (f" -> {results}" if results else "")
        lines = [f"/* {comment(title)} */"]
        for position, call in enumerate(step.calls):
            arguments = [self.pointer(step.inputs[at]) for at in call.inputs]
            stem = f"{'check' if call.output is None else 'layer'}{step.index}{f'_{position}' * (position > 0)}"
            if call.output is None:
                lines.append(f"if ({self._call(call, stem, arguments)}) {self._return(step.index + 1)}")
                continue
            arguments += [
                self.pointer(step.outputs[call.output]),
                *[f"AT(int16_t, {scratch})"] * bool(call.scratch_bytes),
            ]
            lines.append(f"{self._call(call, stem, arguments)};")
        return lines + self._logged(operator.outputs)

    def _logged(self, tensors: Sequence[Tensor]) -> list[str]:
        return [self.log.tensor(x, self.pointer(self.plan.storage[x])) for x in tensors] if self.log else []

    def _return(self, status: int) -> str:
        return f"return {self.log.end(status) if self.log else status};"

    def _reset(self, index: int, state: Buffer) -> str:
        assert state.initial is not None
        values, target = state.initial.reshape(-1), self.pointer(state)
        if values.tobytes() == values[:1].tobytes() * values.size:
            return f"{self._call(movement.fill(state.type, values[0]), f'state{index}', [target])};"
        return f"{self._call(movement.copy(state.type), f'state{index}', [self.pointer(values), target])};"

    def _call(self, call: Call, stem: str, arguments: list[str]) -> str:
        kernel = self.constants.kernels.name(call.kernel)
        self.parameters.append(
            f"static const struct {kernel} {stem} = {self.constants.struct(call.parameters, stem)};\n"
        )
        return f"{kernel}({', '.join([f'&{stem}', *arguments])})"
