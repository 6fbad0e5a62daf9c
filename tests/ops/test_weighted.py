import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from circletool import Builder, DType, Interpreter, InvalidModelError, Quantization, UnsupportedError, limits
from circletool.ir import QuantizationDetails
from tests.support.models import const, one_operator, quantized, run_one

IMAGE = np.arange(9, dtype=np.float32).reshape(1, 3, 3, 1)
BOX = const(np.ones((1, 2, 2, 1), np.float32))
POOL = {"filter_height": 2, "filter_width": 2}


@pytest.mark.parametrize(
    ("kind", "operands", "options", "want"),
    [
        ("CONV_2D", [BOX], {"padding": "VALID"}, [[8, 12], [20, 24]]),
        ("CONV_2D", [BOX], {"stride_h": 2, "stride_w": 2}, [[8, 7], [13, 8]]),
        ("CONV_2D", [BOX], {"padding": "VALID", "dilation_h_factor": 2}, [[14, 18]]),
        (
            "DEPTHWISE_CONV_2D",
            [BOX, const([-9.0])],
            {"padding": "VALID", "fused_activation_function": "RELU6"},
            [[0, 3], [6, 6]],
        ),
        ("AVERAGE_POOL_2D", [], POOL | {"padding": "SAME", "stride_h": 2, "stride_w": 2}, [[2, 3.5], [6.5, 8]]),
        ("MAX_POOL_2D", [], POOL, [[4, 5], [7, 8]]),
        ("L2_POOL_2D", [], {"filter_height": 1, "filter_width": 2, "stride_h": 3}, [[0.5**0.5, 2.5**0.5]]),
    ],
)
def test_float_windows(kind, operands, options, want):
    assert_allclose(run_one(kind, IMAGE, *operands, **options)[0, ..., 0], want, rtol=1e-6)


def test_transpose_conv_adds_overlapping_windows():
    x = np.float32([1, 10]).reshape(1, 1, 2, 1)
    weights = const(np.float32([1, 2, 3]).reshape(1, 1, 3, 1))
    got = run_one("TRANSPOSE_CONV", [1, 1, 5, 1], weights, x, stride_w=2, padding="VALID")
    assert got.ravel().tolist() == [1, 2, 13, 20, 30]


@pytest.mark.parametrize(("numerics", "want"), [("micro", [1, 1, 0, -1, 2]), ("litert", [0, 1, 0, -1, 1])])
def test_fully_connected_rounds_as_its_runtime_does(numerics, want):
    x, one = quantized(np.int8([[3], [4], [-3], [-4], [11]]), 1), const(np.int8([[1]]), Quantization(1))
    assert run_one("FULLY_CONNECTED", x, one, quantization=Quantization(8), numerics=numerics).ravel().tolist() == want


def test_uint8_weights_have_a_zero_point_per_channel():
    weights = const(np.uint8([[10, 12], [200, 199]]), Quantization([1, 2], [10, 200]))
    got = run_one("FULLY_CONNECTED", quantized(np.uint8([[7, 8]]), 1, 5), weights, quantization=Quantization(1, 100))
    assert_array_equal(got, np.uint8([[106, 94]]), strict=True)


def test_an_integer_mean_takes_ties_away_from_zero():
    x = quantized(np.int8([1, 2, -1, -2, 0, 0]).reshape(1, 3, 2, 1), 1)
    assert run_one("AVERAGE_POOL_2D", x, filter_height=1, filter_width=2).ravel().tolist() == [2, -2, 0]


def test_weights_with_zero_points_are_dequantized_for_a_float_input():
    weights = const(np.uint8([[0, 15]]), Quantization(0.5, 8), "uint4")
    assert_allclose(run_one("FULLY_CONNECTED", np.float32([[0.001, 100]]), weights), [[349.996]], rtol=1e-6)


def test_ggml_weights():
    model, arrays = one_operator("FULLY_CONNECTED", np.ones((1, 32), np.float32), const(np.ones((1, 32), np.float32)))
    weights = model.main.operators[0].inputs[1]
    weights.dtype, weights.data = DType.GGML_Q8_0, np.frombuffer(np.float16(0.5).tobytes() + bytes(range(32)), np.uint8)
    assert Interpreter(model).run(*arrays)[0].item() == 248


def test_blockwise_weights_meet_a_quantized_input():
    b = Builder()
    fields = {"scales": b.constant(np.float16([[0.5, 2]])), "zero_points": None, "block_size": 2}
    weights = b.constant(
        [[1, 2, 3, -4]], "int4", Quantization([], details=QuantizationDetails("BlockwiseQuantization", fields))
    )
    model = b.build(*b.operator("FULLY_CONNECTED", b.input("x", (1, 4)), weights))
    # The row spans 0 to 255, so its step is 1 and 9.6 becomes 10.
    assert Interpreter(model).run([[0, 255, 9.6, 1]])[0].item() == 255 + 60 - 8


@pytest.mark.parametrize(
    ("kind", "operands", "options", "message"),
    [
        ("CONV_2D", [IMAGE, const(np.ones((1, 2, 2, 3), np.float32))], {}, "do not fit the channels"),
        ("CONV_2D", [IMAGE, BOX, const([1.0, 2.0])], {}, "does not match 1 output channels"),
        ("CONV_2D", [IMAGE, BOX], {"stride_h": 0}, "strides must be positive"),
        ("CONV_2D", [IMAGE, BOX], {"padding": "VALID", "dilation_w_factor": 9}, "does not fit"),
        ("FULLY_CONNECTED", [IMAGE, const(np.ones((2, 4), np.float32))], {}, "does not make rows"),
        ("FULLY_CONNECTED", [np.int8([[1]]), const(np.int8([[1]]))], {}, "has no quantization"),
        ("BATCH_MATMUL", [IMAGE, IMAGE], {}, "inner dimensions differ, 1 and 3"),
    ],
)
def test_impossible_layers_are_refused(kind, operands, options, message):
    with pytest.raises(InvalidModelError, match=message):
        run_one(kind, *operands, **options)


@pytest.mark.parametrize(
    ("kind", "operands", "options"),
    [
        ("CONV_2D", [BOX], {}),
        ("FULLY_CONNECTED", [const([[1.0] * 9])], {}),
        ("AVERAGE_POOL_2D", [], POOL),
        ("MAX_POOL_2D", [], POOL),
    ],
)
def test_infinity_is_clamped_as_in_both_runtimes(kind, operands, options):
    assert run_one(kind, np.full_like(IMAGE, np.inf), *operands, **options).flat[0] == np.finfo(np.float32).max


@pytest.mark.parametrize(("format", "other", "want"), [("tflite", "circle", -1), ("circle", "tflite", 255)])
def test_uint8_weights_without_a_zero_point_mean_what_their_format_says(format, other, want):
    model, arrays = one_operator(
        "FULLY_CONNECTED", np.float32([[1]]), const(np.uint8([[255]]), Quantization(1)), format=format
    )
    assert_allclose(Interpreter(model).run(*arrays)[0], [[want]], rtol=1e-6)
    with pytest.raises(UnsupportedError, match="only tflite reads as int8"):
        model.to_bytes(other)


@pytest.mark.parametrize(
    ("kind", "operands", "options"),
    [
        ("CONV_2D", [IMAGE, BOX], {}),
        ("TRANSPOSE_CONV", [[1, 3, 3, 1], BOX, IMAGE], {}),
        ("FULLY_CONNECTED", [IMAGE, const([[1.0] * 9])], {}),
        ("BATCH_MATMUL", [IMAGE, IMAGE], {"adjoint_rhs": True}),
        ("MAX_POOL_2D", [IMAGE], POOL),
    ],
)
def test_the_work_of_one_operator_is_limited(kind, operands, options):
    limits.operator_terms = 8
    with pytest.raises(UnsupportedError, match="operator_terms"):
        run_one(kind, *operands, **options)


def test_the_custom_batch_matmul_takes_its_flags_from_a_flexbuffer():
    a, b = np.float32([[[1], [2]]]), np.float32([[10, 1], [100, 0]])
    assert run_one("CUSTOM:BatchMatMulV2", a, b, adj_x=True).tolist() == [[[210, 1]]]
    assert run_one("CUSTOM:BatchMatMulV2", a, b, adj_x=True, adj_y=True).tolist() == [[[12, 100]]]
