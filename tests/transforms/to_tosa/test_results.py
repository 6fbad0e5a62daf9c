"""The written TOSA file gives what the original gives under `micro`. scripts/check_to_tosa.py asks Arm's model too."""

import numpy as np
import pytest

import circletool
from circletool import Interpreter, Quantization, UnsupportedError
from tests.support.models import Value, const, one_operator, quantized
from tests.ties import record
from tests.transforms.to_tosa.cases import drawn_cases, random_graph, tie_cases

COVERED = """
ABS ADD ADD_N ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND BITWISE_XOR BROADCAST_TO CAST CEIL
CONCATENATION CONV_2D CONV_3D CONV_3D_TRANSPOSE COS DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE DIV ELU EMBEDDING_LOOKUP
EQUAL EXP EXPAND_DIMS FILL FLOOR FULLY_CONNECTED GATHER GATHER_ND GELU GREATER GREATER_EQUAL HARD_SWISH
L2_NORMALIZATION L2_POOL_2D LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC LOG_SOFTMAX
MAXIMUM MAX_POOL_2D MEAN MINIMUM MIRROR_PAD MUL NEG NOT_EQUAL PACK PAD PRELU QUANTIZE REDUCE_ALL REDUCE_ANY REDUCE_MAX
REDUCE_MIN REDUCE_PROD RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2
RMS_NORM ROUND RSQRT SELECT SELECT_V2 SIGN SIN SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE
SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM TANH TILE TRANSPOSE TRANSPOSE_CONV UNPACK ZEROS_LIKE
""".split()  # noqa: SIM905
TIES_REFUSED = (
    *("ADD_N", "CUMSUM", "L2_NORMALIZATION", "LOG_SOFTMAX", "REDUCE_PROD", "EQUAL int16", "NOT_EQUAL int16"),
    *("LSTM", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM"),
)
INT8 = np.arange(-128, 128, dtype=np.int8)
INT16 = np.arange(-(2**15), 2**15, dtype=np.int16)


def run_as_tosa(model, arrays):
    """The TOSA interpreter raises wherever the specification calls a result unpredictable."""
    return Interpreter(circletool.load(model.to_bytes("tosa"))).run(*arrays)


def check(model, arrays, name=""):
    for got, want in zip(run_as_tosa(model, arrays), Interpreter(model).run(*arrays), strict=True):
        if want.dtype.kind == "f":
            tolerance = 2e-3 if want.dtype == np.float16 else 1e-4
            np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(got, want, name, strict=True)


def check_one(kind, *operands, **options):
    model, arrays = one_operator(kind, *operands, **options)
    check(model, arrays)
    return [operator.kind for operator in model.to_tosa().main.operators]


def anything(dtype, shape, seed=0):
    """Values of every magnitude, with both limits of the type."""
    rng, limits = np.random.default_rng(seed), np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, shape, endpoint=True) >> rng.integers(0, limits.bits, shape)
    values.flat[[0, -1]] = limits.min, limits.max
    return values.astype(dtype)


@pytest.mark.filterwarnings("ignore:.*BATCH_MATMUL for inputs whose result overflows")
def test_rounding_ties_give_the_recorded_outputs_of_tflite_micro():
    recorded = record.read()["micro"]
    cases = [case for case in tie_cases() if case[0] in recorded and "uint8" not in case[0]]
    cases = [case for case in cases if not case[0].startswith(TIES_REFUSED)]
    assert len(cases) > 400
    for name, model, arrays in cases:
        assert record.flattened([run_as_tosa(model.to_tosa(allow_inexact=True), arrays)]) == recorded[name], name


@pytest.mark.parametrize("kind", COVERED)
def test_drawn_operators(kind):
    converted = 0
    for name, model, arrays in drawn_cases(range(3), kind):
        try:
            check(model, arrays, name)
            converted += 1
        except UnsupportedError:
            continue
    assert converted


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_random_graphs(dtype):
    for seed in range(20):
        check(*random_graph(seed, dtype), f"seed {seed}")


@pytest.mark.parametrize("ratio", [2.0**-40, 2.0**-31, 3e-7, 0.25, 0.5, 0.7, 1, 1.5, 300, 2.0**15, 1e6, 2.0**29.5])
@pytest.mark.parametrize(("source", "result"), [("int8", "int32"), ("int16", "int8"), ("int32", "int16")])
@pytest.mark.parametrize("zero_point", [0, -100])
def test_multipliers_and_inputs_beyond_the_domain_of_rescale(ratio, source, result, zero_point):
    x = quantized(anything(source, 4000), ratio, zero_point)
    check_one("QUANTIZE", x, dtype=result, quantization=Quantization(1, zero_point // 2))


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE", "PRELU", "LESS", "EQUAL"])
@pytest.mark.parametrize("scales", [(0.5, 0.125, 1), (0.013, 0.4, 0.07), (0.001, 0.001, 1e-5), (1e-3, 9, 40)])
def test_every_pair_of_int8(kind, scales):
    b = INT8[INT8 != 127] if kind == "DIV" else INT8
    options = {} if kind in ("LESS", "EQUAL") else {"quantization": Quantization(scales[2], 9)}
    check_one(kind, quantized(INT8[:, None], scales[0], -128), quantized(b, scales[1], 127), **options)


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE", "PRELU"])
@pytest.mark.parametrize("scales", [(0.5, 0.125, 1), (0.013, 0.4, 0.07), (1, 1, 1), (1e-3, 9, 40)])
@pytest.mark.parametrize("zero_point", [0, 32767])
def test_pairs_of_int16(kind, scales, zero_point):
    a, b = anything("int16", (150, 1), 1), anything("int16", 150, 2)
    operands = quantized(a, scales[0], zero_point), quantized(b[b != -zero_point], scales[1], -zero_point)
    check_one(kind, *operands, quantization=Quantization(scales[2], zero_point // 2))


@pytest.mark.parametrize("kind", ["LOGISTIC", "TANH", "EXP", "LOG", "GELU", "ABS", "LEAKY_RELU", "RELU", "RELU6"])
@pytest.mark.parametrize("scale", [2**-12, 3e-4, 0.7])
def test_every_int16(kind, scale):
    options = {} if kind in ("LOGISTIC", "TANH") else {"quantization": Quantization(2e-4)}
    check_one(kind, quantized(INT16, scale), **options)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("scale", [0.1, 1 / 255, 0.25, 3.3e-7])
def test_quantize_on_both_sides_of_every_tie(dtype, scale):
    ties = ((np.arange(-40000, 40000) + 0.5) * np.float32(scale)).astype(np.float32)
    near = (ties.view(np.int32) + np.arange(-2, 3, dtype=np.int32)[:, None]).view(np.float32)
    x = np.append(near, np.float32([np.inf, -np.inf, np.nan, 3e38, -0.0]))
    check_one("QUANTIZE", x, dtype=dtype, quantization=Quantization(scale, -7))


@pytest.mark.parametrize(("dtype", "result"), [("int8", "int8"), ("int8", "int16"), ("int16", "int16")])
@pytest.mark.parametrize("classes", [1, 2, 10, 4095])
@pytest.mark.parametrize("scale", [1e-6, 0.004, 0.1, 20])
def test_softmax(dtype, result, classes, scale):
    x = anything(dtype, (3 + 3000 // classes, classes))
    x[1] = 5
    check_one("SOFTMAX", quantized(x, scale), dtype=result)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("count", [2, 3, 6, 7, 100, 8190])
def test_average_pool_at_and_beside_ties(dtype, count):
    limits = np.iinfo(dtype)
    levels, raised = np.meshgrid([limits.min, -1, 0, limits.max - 1], count // 2 + np.arange(-1, 2))
    x = levels.ravel() + (np.arange(count)[:, None] < raised.ravel())
    check_one("AVERAGE_POOL_2D", quantized(x.astype(dtype)[None, None], 1), filter_height=1, filter_width=count)


@pytest.mark.parametrize(
    ("dtype", "zero_point", "bias"),
    [
        pytest.param("int8", 5, 2**31 - 9, id="the-bias-overflows"),
        pytest.param("int16", 0, 77, id="the-products-overflow"),
        pytest.param("int16", -1234, 77, id="int16-with-a-zero-point"),
    ],
)
def test_32_bit_accumulators_wrap(dtype, zero_point, bias):
    x = anything(dtype, (6, 900))
    x[1], x[2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    weights = const(np.int8([[127] * 900, [-127, 3] * 450]), Quantization(1))
    operands = quantized(x, 1, zero_point), weights, const(np.int32([bias, -bias]), Quantization(1))
    check_one("FULLY_CONNECTED", *operands, quantization=Quantization(2.0**31 / np.iinfo(dtype).max))


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL", "SQUARED_DIFFERENCE"])
def test_plain_int32_wraps(kind):
    check_one(kind, anything("int32", (60, 1)), anything("int32", 60, 1))


@pytest.mark.parametrize("kind", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
@pytest.mark.parametrize("alignment", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_resizing(kind, dtype, alignment):
    x = anything("int8" if dtype == "float32" else dtype, (2, 3, 40, 2)).astype(dtype)
    x = Value(x / 128) if dtype == "float32" else quantized(x, 1)
    for size in ([1, 1], [7, 2], [5, 33], [900, 3]):
        check_one(kind, x, size, **alignment)
    kinds = check_one(kind, x, [6, 80], **alignment)
    assert "RESIZE" in kinds or (kind, dtype) == ("RESIZE_BILINEAR", "int16")


@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (2, 5, 6)])
def test_instance_norm(shape):
    x, (gamma, beta) = np.sin(np.arange(np.prod(shape), dtype=np.float32)), np.arange(10, dtype="f").reshape(2, 5)
    check_one("INSTANCE_NORM", x.reshape(shape), const(gamma), const(beta), fused_activation_function="RELU6")


def test_a_whole_power_of_a_negative_base():
    assert check_one("POW", np.float32([-2, 0, 1.5]), const(np.float32(3))) == ["MUL", "MUL"]


def test_a_concatenation_keeps_to_the_list_size_of_level_8k():
    model, arrays = one_operator("CONCATENATION", *np.arange(70, dtype=np.int32)[:, None], axis=0)
    check(model, arrays)
    assert max(len(operator.inputs) for operator in model.to_tosa().main.operators) == 64
