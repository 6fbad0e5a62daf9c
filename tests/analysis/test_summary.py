import pytest

from circletool import DType, Operator, Tensor
from circletool.analysis.summary import macs

LSTM = [(2, 7, 5), None, *[(3, 5)] * 3, None, *[(3, 3)] * 3, *[None] * 9, (2, 3), (2, 3)]


@pytest.mark.parametrize(
    ("kind", "inputs", "output", "options", "want"),
    [
        ("CONV_2D", [(1, 8, 8, 6), (4, 3, 2, 3)], (1, 4, 4, 4), {}, 4 * 4 * 4 * 3 * 2 * 3),
        ("CONV_3D", [(1, 4, 4, 4, 5), (2, 2, 2, 5, 7)], (1, 3, 3, 3, 7), {}, 27 * 7 * 8 * 5),
        ("DEPTHWISE_CONV_2D", [(1, 8, 8, 2), (1, 3, 3, 4)], (1, 6, 6, 4), {}, 6 * 6 * 4 * 9),
        ("DEPTHWISE_CONV2D", [(1, 8, 8, 2), (3, 3, 2, 2), (4,)], (1, 6, 6, 4), {}, 6 * 6 * 4 * 9),
        ("TRANSPOSE_CONV", [(4,), (5, 3, 3, 2), (1, 4, 4, 2)], (1, 8, 8, 5), {}, 4 * 4 * 2 * 9 * 5),
        ("FULLY_CONNECTED", [(2, 2, 5), (3, 10)], (2, 3), {}, 2 * 3 * 10),
        ("BATCH_MATMUL", [(2, 3, 5), (5, 7)], (2, 3, 7), {}, 2 * 3 * 7 * 5),
        ("BATCH_MATMUL", [(2, 5, 3), (5, 7)], (2, 3, 7), {"adjoint_lhs": True}, 2 * 3 * 7 * 5),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", LSTM, (2, 7, 3), {}, 2 * 7 * 3 * 3 * (5 + 3)),
        ("CONV_2D", [(-1, 8, 8, 3), (4, 3, 3, 3)], (-1, 8, 8, 4), {}, 8 * 8 * 4 * 27),
        ("CONV_2D", [(1, 8, 8, 3), (4, 3, 3, 3)], (1, 2, 2, 4), {"#9": 1}, 2 * 2 * 4 * 27),
        ("CONV_2D", [(1, 8, 8, 5), (4, 3, 3, 3)], (1, 8, 8, 4), {}, 0),
        ("CONV_2D", [(1, 1, 1, 3), (4, 3, 3, 3)], (1, 1, 1, 4), {"padding": "VALID"}, 4 * 27),
        ("CUSTOM:unknown", [(4,)], (4,), {}, 0),
        ("ADD", [(4,), (4,)], (4,), {}, 0),
        ("CONV_2D", [(1, 8, 8, 6)], (1, 4, 4, 4), {}, 0),
    ],
)
@pytest.mark.parametrize("dtype", [DType.FLOAT32, DType.INT8, DType.BOOL])
def test_macs_need_neither_weights_nor_sound_types(kind, inputs, output, options, want, dtype):
    *operands, result = (shape and Tensor("", dtype, shape) for shape in [*inputs, output])
    assert macs(Operator(kind, operands, [result], options)) == want
