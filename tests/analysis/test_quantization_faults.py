import json

import numpy as np
import pytest

import circletool
from circletool import Quantization
from tests.differential.verdicts import judge
from tests.support.models import const, one_operator, quantized

CODES = {"absurd-scale", "accumulator-overflow", "dead-scale", "saturated-bias", "squeezed-range"}
UNIT = Quantization(1)


def warned(model):
    return [finding.code for finding in circletool.verify(model) if finding.code in CODES]


def confidences_beside_boxes():
    b, wide = circletool.Builder(), Quantization(640 / 255, -128)
    scores = b.logistic(b.input("logits", (1, 4), "int8", Quantization(0.1)))
    boxes = b.input("boxes", (1, 4), "int8", wide)
    return b.build(b.concatenation([boxes, b.mul(scores, scores, quantization=wide)], axis=1))


def added(large):
    """An attention mask if it is never positive, and otherwise a residual sum."""
    b = circletool.Builder()
    scores, other = b.input("scores", (1, 4), "int8", Quantization(0.1)), b.input("other", (1, 4), "int8", large)
    return b.build(b.add(scores, other, quantization=large))


def dense(dtype, weights, bias, scale=1.0):
    x = quantized(np.ones((1, len(weights)), dtype), scale)
    operands = const(np.int8([weights]), UNIT), const(np.int32([bias]), Quantization(scale))
    return one_operator("FULLY_CONNECTED", x, *operands, quantization=Quantization(1e3))[0]


def pool(width):
    x = quantized(np.full((1, 256, width, 1), -32768, np.int16), 1)
    return one_operator("AVERAGE_POOL_2D", x, filter_height=256, filter_width=width)


def mean(count):
    return one_operator("MEAN", quantized(np.ones(count, np.int16), 1), [0], quantization=UNIT)[0]


def detector(box_scale):
    b, joint = circletool.Builder(), Quantization(box_scale, -128)
    scores = b.quantize(b.logistic(b.input("logits", (1, 4), "int8", UNIT)), dtype="int8", quantization=joint)
    return b.build(b.concatenation(b.input("boxes", (4,), "int8", joint), b.reshape(scores, [4]), axis=0))


@pytest.mark.parametrize(
    ("make", "wanted"),
    [
        (lambda: dense("int8", [1, 2], -(2**31) + 1), ["saturated-bias"]),
        # 2 * 127 * 127 = 32,258.
        (lambda: dense("int8", [127, 127], 2**31 - 32_000), ["accumulator-overflow"]),
        (lambda: dense("int8", [127, 127], 2**31 - 33_000), []),
        # 2**31 / (32,768 * 127) = 516.03.
        (lambda: dense("int16", [127] * 517, 0), ["accumulator-overflow"]),
        (lambda: dense("int16", [127] * 516 + [0] * 500, 0), []),
        (lambda: pool(257)[0], ["accumulator-overflow"]),
        (lambda: pool(255)[0], []),
        (lambda: mean(2**16 + 1), ["accumulator-overflow"]),
        (lambda: mean(2**16), []),
        (lambda: dense("int8", [1], 0, scale=1e9 / 255), ["absurd-scale"]),
        (lambda: dense("int8", [1], 0, scale=3e-35), ["dead-scale"]),
        (lambda: detector(640 / 255), ["squeezed-range"]),
        (lambda: detector(2 / 255), []),
        (confidences_beside_boxes, ["squeezed-range"]),
        (lambda: added(Quantization(1e4 / 255, 127)), ["squeezed-range"]),
        (lambda: added(Quantization(1e4 / 255)), []),
    ],
)
def test_warnings(make, wanted):
    assert warned(make()) == wanted


@pytest.mark.oracle
@pytest.mark.parametrize("target", ["micro", "litert"])
@pytest.mark.parametrize(("width", "outcome"), [(255, "agrees"), (257, "differs")])
def test_the_wheels_overflow_in_a_large_pool(target, width, outcome):
    model, arrays = pool(width)
    assert judge(model, [arrays], target) == (outcome, None)


@pytest.mark.corpus
def test_it_is_quiet_on_the_corpus(shared):
    cases = {path: json.loads(path.read_text()) for path in shared.glob("corpus/*/*/case.json")}
    paths = [path.with_name(case["model"]) for path, case in cases.items() if "reject" not in case]
    models = [path for path in paths if path.suffix in (".tflite", ".circle")]
    assert len(models) > 300
    assert [path for path in models if warned(circletool.load(path))] == []
