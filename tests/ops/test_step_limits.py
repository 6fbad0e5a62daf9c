import numpy as np
import pytest

from circletool import Builder, Interpreter, Quantization, UnsupportedError, limits
from circletool.testing import seeded_inputs

ONE, THREE = np.ones((1, 1), np.float32), np.ones((3, 1), np.float32)


@pytest.mark.parametrize(
    "add_operator",
    [
        pytest.param(
            lambda b: b.unidirectional_sequence_rnn(b.input("x", (1, 9, 1)), ONE, ONE, [0], b.variable("h", (1, 1))),
            id="rnn",
        ),
        pytest.param(lambda b: b.gru(b.input("x", (9, 1, 1)), THREE, None, THREE, None, ONE), id="gru"),
        pytest.param(
            lambda b: b.reduce_prod(b.input("x", (9,), "int8", Quantization(1)), [0], quantization=Quantization(1)),
            id="product",
        ),
        pytest.param(
            lambda b: b.non_max_suppression_v4(b.input("x", (9, 4)), np.ones(9), 9, 0.5, 0.0)[0], id="suppression"
        ),
    ],
)
def test_an_operator_that_goes_step_by_step_is_limited(add_operator):
    b = Builder()
    interpreter = Interpreter(b.build(add_operator(b)))
    arrays = seeded_inputs(interpreter)
    limits.loop_iterations = 8
    with pytest.raises(UnsupportedError, match="9 is past the limit of 8"):
        interpreter.run(*arrays)
