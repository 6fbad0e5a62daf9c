"""A cause is named where the values single it out, and nowhere else."""

from functools import reduce

import numpy as np
import pytest

import circletool
from circletool import Quantization
from tests.support.device import rescaled
from tests.support.models import const, one_operator, quantized

ROUNDING, ZERO_POINT, SIGN = "rounding", "missing zero point", "uint8 read as int8"
IN_16_BITS = (-(2**15), 2**15 - 1)


def first_difference(model, theirs, *inputs, **options):
    return circletool.compare(model, {"output0": theirs}, inputs, **options).first_difference


def dense(weights, scale, bias=None, zero_point=0):
    weights = np.int8(weights)
    x = quantized(np.zeros((1, weights.shape[1]), np.int8), 1, zero_point)
    bias = None if bias is None else const(np.int32(bias), Quantization(1))
    return one_operator("FULLY_CONNECTED", x, const(weights, Quantization(1)), bias, quantization=Quantization(scale))[
        0
    ]


@pytest.mark.parametrize(
    ("signs", "theirs"),
    [
        pytest.param([1] * 200, [127] * 200, id="stuck"),
        pytest.param([1] * 11 + [-1], [127] * 11 + [-128], id="both-ends"),
    ],
)
def test_saturated_values_name_no_cause(signs, theirs):
    model = dense(np.outer(signs, [2, 2]), 1, zero_point=-100)
    first = first_difference(model, np.int8(theirs), np.int8([[-99, -98]]))
    assert (first.cause, first.explanations) == ("unknown", [])
    assert SIGN in {match.cause for match in first.inconclusive}


@pytest.mark.parametrize(
    ("weights", "theirs", "cause"),
    [
        pytest.param([7, 16, 24, 32, 40, 48], [0, 2, 3, 4, 5, 6], ROUNDING, id="one-of-six"),
        pytest.param([7, 16, 24, 32], [0, 2, 3, 4], "unknown", id="too-few"),
    ],
)
def test_one_step_is_rounding_among_enough_values(weights, theirs, cause):
    first = first_difference(dense(np.c_[weights], 8), np.int8(theirs), np.int8([[1]]))
    assert first.cause == cause
    assert any("floored" in match.description for match in first.explanations or first.inconclusive)


def test_saturated_values_do_not_vouch_for_rounding():
    model = dense(np.c_[[1, *[127] * 20]], 8)
    assert first_difference(model, np.int8([1, *[127] * 20]), np.int8([[15]])).cause == "unknown"


def test_a_slight_fault_that_looks_like_rounding():
    # With the bias twice, 1.5 becomes 1.25 and so 1, just as if it were floored.
    model = dense(np.c_[[14, 16, 24, 32, 40, 48]], 8, bias=[-2, 0, 0, 0, 0, 0])
    first = first_difference(model, np.int8([1, 2, 3, 4, 5, 6]), np.int8([[1]]))
    assert first.cause == "unknown"
    assert {"the bias is added twice", "no rounding: the result is floored"} <= {
        m.description for m in first.inconclusive
    }


@pytest.mark.parametrize(("samples", "cause"), [([1, 3, 7], ROUNDING), ([1, 1, 1], "unknown")])
def test_samples_add_evidence_unless_they_repeat(samples, cause):
    x, weights = np.int8(samples).reshape(-1, 1, 1), np.c_[[7, 13]]
    assert first_difference(dense(weights, 8), np.int8(x * weights.T // 8), x, batch=True).cause == cause


def test_a_stuck_input_names_no_cause():
    model, _ = one_operator("ABS", quantized(np.int8([0] * 3), 1), quantization=Quantization(1))
    dump = {"input0": np.int8([-128] * 3), "output0": np.int8([0] * 3)}
    first = circletool.compare(model, dump, [np.int8([0] * 3)]).first_difference
    assert (first.operator, first.cause, first.inconclusive[0].cause) == (None, "unknown", SIGN)


def test_one_value_that_was_never_written_names_no_cause():
    model, arrays = one_operator("ABS", quantized(np.int8([0]), 1), quantization=Quantization(1, -128))
    assert first_difference(model, np.int8([0]), *arrays).cause == "unknown"


def test_a_narrow_layer_hides_what_came_before_it():
    """Any fault that moves the one value in the middle by a step gives the same hundred results."""
    builder, spread = circletool.Builder(), np.arange(1, 101, dtype=np.int8).reshape(-1, 1)
    x = builder.input("x", (1, 1), "int8", Quantization(1))
    for weights, scale in ((np.int8([[15]]), 8), (spread, 16)):
        x = builder.fully_connected(
            x, builder.constant(weights, quantization=Quantization(1)), quantization=Quantization(scale)
        )
    first = first_difference(builder.build(x), (spread.T + 1) // 2, np.int8([[1]]))
    assert (first.cause, first.inconclusive[0].operators) == ("unknown", (0,))


def test_a_match_at_the_end_of_a_long_segment_is_held_against_its_neighbours():
    builder, values = circletool.Builder(), np.arange(-120, -20, dtype=np.int8)
    x = builder.input("x", values.shape, "int8", Quantization(1, -128))
    for _ in range(8):
        x = builder.add(x, builder.constant(np.int8([0]), quantization=Quantization(1)), quantization=x.quantization)
    first = first_difference(builder.build(x), np.int8(values.astype(int) + 128), values)
    assert {match.operators for match in first.explanations} >= {(0,), (1,), (6,), (7,)}


def saturating(terms):
    return reduce(lambda total, term: np.clip(total + term, *IN_16_BITS), terms, 0)


@pytest.mark.parametrize("kind", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"])
def test_a_sum_that_saturates_as_it_grows(kind):
    rng = np.random.default_rng(0)
    x = rng.integers(-128, 128, (1, 8, 8, 4), np.int8)
    shape = {"CONV_2D": (3, 3, 3, 4), "DEPTHWISE_CONV_2D": (1, 3, 3, 4), "FULLY_CONNECTED": (20, 256)}[kind]
    weights = rng.integers(-127, 128, shape, np.int8)
    centred = x.astype(int) + 100
    padded = np.pad(centred, ((0, 0), (1, 1), (1, 1), (0, 0)))
    if kind == "FULLY_CONNECTED":
        terms = (value * column for value, column in zip(centred.ravel(), weights.T, strict=True))
    elif kind == "CONV_2D":
        terms = (padded[:, i : i + 8, j : j + 8, c, None] * weights[:, i, j, c] for i, j, c in np.ndindex(3, 3, 4))
    else:
        terms = (padded[:, i : i + 8, j : j + 8] * weights[0, i, j] for i, j in np.ndindex(3, 3))
    operands = quantized(x, 1, -100), const(weights, Quantization(1)), None
    model, _ = one_operator(kind, *operands, quantization=Quantization(512))
    first = first_difference(model, np.int8(rescaled(saturating(terms), 1 / 512)), x)
    assert first.cause == "saturating sum"
    assert [match.description for match in first.explanations] == ["the sum saturates at 16 bits after each product"]


def planted(operator, stored):
    """Faults in a FULLY_CONNECTED or a CONV_2D of 1 by 1: what each is called, and its result."""
    (x, w, b), y = operator.inputs, operator.outputs[0]
    rows, weights = stored.astype(int).reshape(-1, w.shape[-1]), w.values().astype(int).reshape(w.shape[0], -1)
    bias, zero, ratio = b.values(), x.quantization.zero_point, x.quantization.scale / y.quantization.scale
    ratio, sums = ratio * w.quantization.scales.astype(float), (rows - zero) @ weights.T + bias
    lowest = y.quantization.zero_point if operator.options["fused_activation_function"] == "RELU" else -128

    def result(sums, ratio=ratio, rounding="double", zero_point=y.quantization.zero_point):
        return np.clip(rescaled(sums, ratio, rounding) + zero_point, lowest, 127)

    running = saturating((rows - zero).T[:, :, None] * weights.T[:, None])
    yield ROUNDING, result(sums, rounding="single")
    yield ROUNDING, result(sums, rounding="floor")
    yield ZERO_POINT, result(rows @ weights.T + bias)
    yield ZERO_POINT, result(sums, zero_point=0)
    yield "transposed layout", result((rows - zero) @ weights.reshape(weights.shape[::-1]) + bias)
    yield SIGN, result((rows % 256 - zero) @ weights.T + bias)
    yield SIGN, result(sums) + 128
    yield "saturating sum", result(sums.clip(*IN_16_BITS))
    yield "saturating sum", result(running + bias)
    yield "wrapping sum", result(sums.astype(np.int16))
    for other in (sums + bias, sums * 2, (rows + zero) @ weights.T, (rows - zero) @ np.roll(weights, 1).T + bias):
        yield "unknown", result(other)
    yield from (("unknown", np.full(sums.shape, stuck)) for stuck in (-128, 0, 127))


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("name", "index"),
    [("ad01_int8", 0), ("ad01_int8", 4), ("kws_ref_model", 2), ("kws_ref_model", 11), ("pretrainedResnet_quant", 14)],
)
def test_faults_planted_in_real_layers(shared, name, index):
    folder = shared / "corpus/mlperf-tiny" / name
    model = circletool.load(folder / "model.tflite")
    operator, indices, image = model.main.operators[index], model.main.indices(), np.load(folder / "inputs.npz")["0.0"]
    x, y = indices[operator.inputs[0]], indices[operator.outputs[0]]
    layers = circletool.Interpreter(model).trace(image)
    for cause, result in planted(operator, layers[x]):
        theirs = result.astype(np.int8).reshape(layers[y].shape)
        first = circletool.compare(model, {x: layers[x], y: theirs}, [image]).first_difference
        if np.array_equal(theirs, layers[y]):
            assert first is None
        elif cause != "unknown" and np.isin(theirs, (-128, 127)).all():
            assert (first.cause, cause in {match.cause for match in first.inconclusive}) == ("unknown", True)
        else:
            assert (first.operator, cause in first.cause.split(" or ")) == (index, True), (cause, first)
