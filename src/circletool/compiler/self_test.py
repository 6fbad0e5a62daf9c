"""A function that runs the model on a golden input and compares its outputs with circletool's."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from circletool.compiler.constant_source import ConstantSource, number
from circletool.runtime.inputs import as_input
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
static int floats_differ(const float *got, const float *expected, size_t count, float tolerance) {
  for (size_t i = 0; i < count; i++) {
    const int is_near = got[i] >= expected[i] - tolerance && got[i] <= expected[i] + tolerance;
    if (!is_near && !(isnan(got[i]) && isnan(expected[i]))) return 1;
  }
  return 0;
}

"""


def self_test_source(
    name: str, interpreter: Interpreter, golden: Sequence[ArrayLike], constants: ConstantSource
) -> str:
    runs = [interpreter.run(*golden) for _ in range(_RUNS_WITH_STATE if has_state(interpreter) else 1)]
    inputs = [as_input(values, index, interpreter.inputs[index]) for index, values in enumerate(golden)]
    lines = []
    for run, outputs in enumerate(runs):
        for index, values in enumerate(inputs):
            lines.append(f"if (!{name}_input({index})) return -1;")
            lines.append(
                f"memcpy({name}_input({index}), {constants.array(values, f'golden_input{index}')}, {values.nbytes});"
            )
        lines.append(f"if ({name}_invoke()) return -1;")
        for index, values in enumerate(outputs):
            compared = f"{name}_output({index}), {constants.array(values, f'golden_run{run}_output{index}')}"
            differs = f"memcmp({compared}, {values.nbytes})"
            if values.dtype.kind == "f":
                tolerance = np.float32(_FLOAT_TOLERANCE * np.abs(values[np.isfinite(values)]).max(initial=1e-3))
                differs = f"floats_differ({compared}, {values.size}, {number(tolerance)})"
            lines.append(f"if ({differs}) return {index + 1};")
    has_floats = any(values.dtype.kind == "f" for values in runs[0])
    return _SOURCE.format(
        name=name,
        comparison=_COMPARISON * has_floats,
        runs="".join(f"  {line}\n" for line in lines),
    )
