import numpy as np
import pytest

from circletool import Builder, CircletoolWarning, Interpreter, quantize
from tests.support.float_networks import (
    ANY_RUNTIME,
    SAMPLES,
    assert_runtime_agrees,
    kinds,
    network,
    real_outputs,
    worst_error,
)

LEAST = float(np.finfo(np.float32).min)
HIDDEN = np.triu(np.ones((6, 4), bool), 1)
PADDING = [[0, 0], [1, 1], [1, 1], [0, 0]]


def mask(value):
    return np.where(HIDDEN, value, 0).astype(np.float32)


ABSORBED = {
    "added": lambda value: lambda b, x: b.softmax(b.add(x, mask(value))),
    "subtracted": lambda value: lambda b, x: b.softmax(b.sub(x, mask(-value))),
    "selected": lambda value: lambda b, x: b.softmax(b.select_v2(HIDDEN, value, x)),
    "scaled-and-reshaped": lambda value: lambda b, x: b.softmax(b.reshape(b.mul(b.add(mask(value), x), 0.9), [-1, 4])),
    "low-beta": lambda value: lambda b, x: b.softmax(b.add(x, mask(value)), beta=0.25),
    "padded": lambda value: lambda b, x: b.max_pool_2d(b.padv2(x, PADDING, value), filter_height=2, filter_width=2),
    "reduced": lambda value: lambda b, x: b.reduce_max(b.add(x, mask(value)), [3]),
    "clipped": lambda value: lambda b, x: b.minimum(b.maximum(x, value), -value),
}


@ANY_RUNTIME
@pytest.mark.parametrize("value", [-999, -1e9, LEAST, -np.inf])
@pytest.mark.parametrize("name", ABSORBED)
@pytest.mark.parametrize(("scheme", "error"), [("int8", 0.04), ("uint8", 0.04), ("int16x8", 0.005)])
def test_a_mask_sets_no_scale_and_all_stays_integer(name, value, scheme, error):
    model = network(ABSORBED[name](value))
    quantized = quantize(model, SAMPLES, scheme, float_io=True)
    assert [x.dtype for x in quantized.main.tensors].count("float32") == 2
    assert worst_error(model, quantized) < error


@pytest.mark.oracle
@pytest.mark.filterwarnings("ignore::circletool.CircletoolWarning")
@pytest.mark.parametrize("oracle", ["micro", "litert"])
@pytest.mark.parametrize("name", ABSORBED)
def test_the_runtimes_agree(name, oracle):
    assert_runtime_agrees(oracle, quantize(network(ABSORBED[name](-1e9)), SAMPLES, target=oracle))


@pytest.mark.parametrize("limit", [0.5, 100, 5000])
def test_a_limit_that_no_value_reaches_sets_no_scale(limit):
    model = network(lambda b, x: b.minimum(b.maximum(x, -limit), limit))
    assert worst_error(model, quantize(model, SAMPLES, float_io=True)) < 0.03


def test_masked_values_get_no_probability_even_beside_the_lowest_scores():
    row = np.float32([[0] + [-1e9] * 255])
    samples = np.float32([np.full((1, 256), -3), np.full((1, 256), 3)])
    quantized = quantize(network(lambda b, x: b.softmax(b.add(x, row)), (1, 256)), samples)
    assert real_outputs(quantized, samples)[:, 0, 0].tolist() == [255 / 256] * 2


def two_inputs(make):
    b = Builder()
    return b.build(b.softmax(b.add(b.input("x", SAMPLES.shape[1:]), make(b, b.input("mask", HIDDEN.shape)))))


@pytest.mark.parametrize(
    ("make", "given"),
    [(lambda b, keep: b.mul(b.sub(1, keep), -1e4), 1 - mask(1)), (lambda b, added: added, mask(LEAST))],
    ids=["computed-as-in-bert", "an-input"],
)
def test_a_mask_that_is_no_constant(make, given):
    model = two_inputs(make)
    quantized = quantize(model, [(x, given) for x in SAMPLES], float_io=True)
    assert kinds(quantized).count("DEQUANTIZE") == 1
    want, got = (Interpreter(each).run(SAMPLES[0], given)[0] for each in (model, quantized))
    np.testing.assert_allclose(got, want, atol=0.04)


def test_a_mask_that_no_sample_uses_is_reported():
    with pytest.warns(CircletoolWarning, match="no sample uses the mask"):
        quantize(two_inputs(lambda b, hide: b.mul(hide, -1e4)), [(x, mask(0)) for x in SAMPLES])


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda b, x: b.add(b.tanh(x), mask(-1e9)), id="an-output"),
        pytest.param(lambda b, x: b.logistic(b.add(b.tanh(x), mask(-np.inf))), id="no-rule-for-its-consumer"),
        pytest.param(lambda b, x: b.softmax(b.add(b.tanh(x), mask(1e9)[:, ::-1] * [1, 0, 0, 0])), id="wrong-sign"),
    ],
)
def test_huge_values_that_matter_stay_in_float(make):
    model = network(make)
    with pytest.warns(CircletoolWarning, match="no scale covers the huge values"):
        quantized = quantize(model, SAMPLES)
    np.testing.assert_allclose(real_outputs(quantized), real_outputs(model), atol=0.03)


def test_a_comparison_with_a_huge_constant_stays_in_float():
    model = network(lambda b, x: b.greater(b.tanh(x), -1e9))
    with pytest.warns(CircletoolWarning, match="huge values.*GREATER"):
        assert real_outputs(quantize(model, SAMPLES, "int16x8")).all()


@pytest.mark.parametrize(
    ("make", "samples"),
    [
        pytest.param(lambda b, x: b.mul(x, 32768), SAMPLES, id="a-gain"),
        pytest.param(lambda b, x: b.minimum(x, 10000), SAMPLES * 10000, id="a-limit-within-the-data"),
        pytest.param(lambda b, x: b.max_pool_2d(x, filter_height=2, filter_width=2), SAMPLES * 2e4 + 1e5, id="pascals"),
        pytest.param(ABSORBED["padded"](LEAST), SAMPLES * 2e4 + 1e5, id="padded-pascals"),
    ],
)
def test_large_data_are_no_mask(make, samples):
    model = network(make)
    want = real_outputs(model, samples)
    np.testing.assert_allclose(real_outputs(quantize(model, samples), samples), want, atol=0.02 * np.abs(want).max())
