"""A function that runs the model on a golden input and compares its outputs with circletool's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from circletool.backends.c.calls import c_type
from circletool.compiler.constant_source import ConstantSource, number
from circletool.errors import located
from circletool.formats.tensors.conversion import is_quantized
from circletool.ir import Array, Graph
from circletool.runtime.inputs import as_input, in_order
from circletool.runtime.interpreter import Interpreter
from circletool.runtime.state import has_state

_RUNS_WITH_STATE = 3
_FLOAT_TOLERANCE = 1e-4
"""Relative to an output's largest magnitude. Sums are taken in another order than NumPy's."""

SELF_TEST_DECLARATION = """\
/* Runs the model on a golden input, and resets it. Returns 0 if all outputs are as expected, or 1 + the index of the
 * first that is not, or -1 if the run fails. */
int {name}_self_test(void);"""

_SOURCE = """\
{comparison}static int compare_runs(void) {{
{runs}  return 0;
}}

int {name}_self_test(void) {{
  {name}_reset();
  const int result = compare_runs();
  {name}_reset();
  return result;
}}
"""
_COMPARISON = """\
static int {type}_differ(const {type} *got, const {type} *expected, size_t count, float tolerance) {{
  for (size_t i = 0; i < count; i++) {{
    const float a = got[i], b = expected[i];
    if (!(a >= b - tolerance && a <= b + tolerance) && !(isnan(a) && isnan(b))) return 1;
  }}
  return 0;
}}

"""


def self_test_source(
    name: str, interpreter: Interpreter, golden: Sequence[ArrayLike], constants: ConstantSource
) -> str:
    with located("the self-test"):
        inputs = _golden_inputs(interpreter, golden)
        runs = [interpreter.run(*inputs) for _ in range(_RUNS_WITH_STATE if has_state(interpreter) else 1)]
    lines, inexact_types, quantizes_floats = [], set(), _quantizes_computed_floats(interpreter.graph)
    for run, outputs in enumerate(runs):
        for index, values in enumerate(inputs):
            lines.append(f"if (!{name}_input({index})) return -1;")
            lines.append(
                f"memcpy({name}_input({index}), {constants.array(values, f'golden_input{index}')}, {values.nbytes});"
            )
        lines.append(f"if ({name}_invoke()) return -1;")
        for index, (values, tensor) in enumerate(zip(outputs, interpreter.outputs, strict=True)):
            compared = f"{name}_output({index}), {constants.array(values, f'golden_run{run}_output{index}')}"
            differs = f"memcmp({compared}, {values.nbytes})"
            if tensor.dtype.is_float or (quantizes_floats and is_quantized(tensor) and tensor.dtype.bits <= 16):
                inexact_types.add(element := c_type(tensor.dtype))
                differs = f"{element}_differ({compared}, {values.size}, {number(_tolerance(values))})"
            lines.append(f"if ({differs}) return {index + 1};")
    return _SOURCE.format(
        name=name,
        comparison="".join(_COMPARISON.format(type=element) for element in sorted(inexact_types)),
        runs="".join(f"  {line}\n" for line in lines),
    )


def _golden_inputs(interpreter: Interpreter, golden: Sequence[ArrayLike]) -> list[Array]:
    """A dynamic batch is compiled at its stored size, so no other fits the arena."""
    ordered = in_order(interpreter.input_names, golden, {})
    static = [replace(tensor, shape_signature=None) for tensor in interpreter.inputs]
    return [as_input(values, index, static[index]) for index, values in enumerate(ordered)]


def _quantizes_computed_floats(graph: Graph) -> bool:
    """Such a float can fall on the other side of a tie than NumPy's."""
    results = {y for operator in graph.operators for y in operator.outputs if y.dtype.is_float}
    return any(op.kind == "QUANTIZE" and not results.isdisjoint(op.present_inputs) for op in graph.operators)


def _tolerance(values: Array) -> np.float32:
    relative = _FLOAT_TOLERANCE * np.abs(values[np.isfinite(values)].astype(np.float64)).max(initial=1e-3)
    return np.float32(relative if values.dtype.kind == "f" else np.ceil(relative))
