"""circle's gated recurrent unit."""

import numpy as np

from circletool.backends.numpy.float_functions import sigmoid
from circletool.ir import Array, DType
from circletool.limits import limits
from circletool.ops import CIRCLE, Kernel, Lazy, Op, Operand, Prepared, Weights
from circletool.ops.circle.common.fused import Activation
from circletool.ops.circle.recurrent import recurrence


@CIRCLE.operator("GRU", [DType.FLOAT32])
def gru(
    op: Op,
    x: Operand,
    weights: Weights,
    bias: Weights | None,
    recurrent_weights: Weights,
    recurrent_bias: Weights | None,
    initial_state: Operand,
    *,
    fused_activation_function: Activation = "NONE",
    return_sequences: bool = False,
) -> Prepared:
    """A GRU over x [time, 1, features], with gates in the order update, reset, candidate. It keeps no state."""
    op.require_same_dtype(x, weights, recurrent_weights, initial_state, *filter(None, (bias, recurrent_bias)))
    op.support(recurrence.batch_size(op, x, time_major=True) == 1, f"x {x}, whose middle axis is not 1,")
    steps, _, features = x.shape
    units = initial_state.size
    op.require(units, "initial_state must not be empty")
    op.require_shape(weights, (3 * units, features))
    op.require_shape(recurrent_weights, (3 * units, units))
    for vector in filter(None, (bias, recurrent_bias)):
        op.require_shape(vector, (3 * units,))
    if fused_activation_function not in ("NONE", "TANH"):
        op.notes.append(f"ONE's runtimes ignore its activation, {fused_activation_function}")

    def make() -> Kernel:
        project, recur = (recurrence.real_product([matrix], False) for matrix in (weights, recurrent_weights))
        offset, recurrent_offset = (vector.value if vector else np.float32(0) for vector in (bias, recurrent_bias))

        def run(data: Array, start: Array) -> Array:
            outputs, hidden = np.empty((steps, 1, units), np.float32), start.reshape(1, units)
            limits.check_steps(steps, "time steps")
            for output, given in zip(outputs, (project(data) + offset).reshape(steps, 3, units), strict=True):
                recurring = (recur(hidden) + recurrent_offset).reshape(3, units)
                update, reset = sigmoid(given[:2] + recurring[:2])
                output[...] = hidden = update * hidden + (1 - update) * np.tanh(given[2] + reset * recurring[2])
            return outputs if return_sequences else hidden[None]

        return run

    return Prepared(x.with_shape((steps if return_sequences else 1, 1, units)), Lazy(make))
