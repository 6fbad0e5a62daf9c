"""The header that the firmware includes."""

import numpy as np

from circletool.backends.c.calls import c_type
from circletool.compiler.constant_source import number, string
from circletool.compiler.memory import ALIGNMENT, Layout
from circletool.compiler.steps import Schedule
from circletool.ir import Tensor, TensorType

_LONGEST_NAME = 512

_HEADER = """\
#ifndef CIRCLETOOL_{NAME}_H
#define CIRCLETOOL_{NAME}_H

#include <stdint.h>

/* All the RAM that the model needs beside the stack. The first {NAME}_STATE_BYTES last from one run to the next. */
#define {NAME}_ARENA_BYTES {layout.arena_bytes}
#define {NAME}_ARENA_ALIGNMENT {alignment}
#define {NAME}_STATE_BYTES {layout.state_bytes}

#define {NAME}_INPUT_COUNT {inputs}
#define {NAME}_OUTPUT_COUNT {outputs}

/* A quantized value q stands for (q - ZERO_POINT) * SCALE. SIZE counts elements. */
{tensors}
#ifdef __cplusplus
extern "C" {{
#endif

/* Where to write an input before each run, which overwrites it. NULL if there is no such input. */
void *{name}_input(int index);

/* Where to read an output, until an input is written. NULL if there is no such output. */
const void *{name}_output(int index);

/* Runs the model. Returns 0, or 1 + the index of an operator whose input is outside its domain, or -1 if there is no
 * arena. */
int {name}_invoke(void);

/* Returns the state to what it was before the first run. */
void {name}_reset(void);

/* Moves the model to {NAME}_ARENA_BYTES of the caller's memory, and resets it. Compile with {NAME}_EXTERNAL_ARENA
 * defined to leave out the model's own arena, or with {NAME}_ARENA_ATTRIBUTE to put that in a section. */
void {name}_set_arena(void *memory);
{declarations}
#ifdef __cplusplus
}}
#endif

#endif
"""


def header(name: str, plan: Schedule, layout: Layout, declarations: list[str]) -> str:
    graph = plan.graph
    tensors = [
        _description(f"{name}_{role}{index}", tensor, plan.types[tensor])
        for role, tensors in (("input", graph.inputs), ("output", graph.outputs))
        for index, tensor in enumerate(tensors)
    ]
    return _HEADER.format(
        name=name,
        NAME=name.upper(),
        layout=layout,
        alignment=ALIGNMENT,
        inputs=len(graph.inputs),
        outputs=len(graph.outputs),
        tensors="\n".join(tensors),
        declarations="".join(f"\n{declaration}\n" for declaration in declarations),
    )


def _description(prefix: str, tensor: Tensor, actual: TensorType) -> str:
    macros = {
        "NAME": string(tensor.name[:_LONGEST_NAME]),
        "RANK": str(actual.rank),
        "SHAPE": f"{{{', '.join(map(str, actual.shape or (1,)))}}}",
        "SIZE": str(actual.size),
        "BYTES": str(actual.size * actual.dtype.numpy.itemsize),
    }
    quantization = tensor.quantization
    if quantization and actual.dtype.is_integer and quantization.scales.size == 1:
        macros |= {"SCALE": number(np.float32(quantization.scale)), "ZERO_POINT": f"({quantization.zero_point})"}
    defined = "".join(f"#define {prefix.upper()}_{key} {value}\n" for key, value in macros.items())
    return f"typedef {c_type(actual.dtype)} {prefix}_t;\n{defined}"
