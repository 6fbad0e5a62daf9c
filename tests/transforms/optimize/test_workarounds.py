"""`optimize(model, target)` on operators that the target refuses or gets wrong."""

import numpy as np
import pytest

from circletool import Builder, Quantization, optimize, verify

Q = Quantization(0.05, -3)


def errors(model, target):
    return [finding.code for finding in verify(model, target) if finding.severity == "error"]


def weights(b, *shape, dtype="int8", per_channel=True):
    values = np.random.default_rng(shape).integers(-7, 8, shape)
    return b.constant(values, dtype=dtype, quantization=Quantization([0.03] * (shape[0] if per_channel else 1)))


def conv(b, x, *shape, dtype="int8", per_channel=True, **options):
    return b.conv_2d(x, weights(b, *shape, dtype=dtype, per_channel=per_channel), None, quantization=Q, **options)


def transpose_conv(b, x, **options):
    return b.transpose_conv([1, 8, 8, 2], weights(b, 2, 5, 5, 4), x, stride_h=2, stride_w=2, quantization=Q, **options)


IMAGE, ROW, FIVE = (1, 4, 4, 4), (1, 1, 9, 4), (2, 3, 2, 3, 2)
CASES = {
    "groups": ("esp-nn", "int8", IMAGE, lambda b, x: conv(b, x, 4, 3, 3, 2)),
    "int4-groups": ("cmsis-nn-dsp", "int8", IMAGE, lambda b, x: conv(b, x, 4, 3, 3, 2, dtype="int4")),
    "one-row": ("cmsis-nn-mve", "int8", ROW, lambda b, x: conv(b, x, 2, 1, 3, 4, stride_w=4, padding="VALID")),
    "one-scale": ("onert-micro", "int8", IMAGE, lambda b, x: conv(b, x, 2, 3, 3, 4, per_channel=False)),
    "one-dilation": ("onert-micro", "int8", IMAGE, lambda b, x: conv(b, x, 2, 2, 2, 4, dilation_h_factor=2)),
    "transposed": ("cmsis-nn-mve", "int8", IMAGE, lambda b, x: transpose_conv(b, x, fused_activation_function="RELU")),
    "fc-rank": (
        "cmsis-nn-dsp",
        "int8",
        FIVE,
        lambda b, x: b.fully_connected(x, weights(b, 3, 2), keep_num_dims=True, quantization=Q),
    ),
    "softmax-rank": ("esp-nn", "int8", (5,), lambda b, x: b.softmax(x)),
    "pad-rank": ("cmsis-nn-dsp", "int8", FIVE, lambda b, x: b.pad(x, [[1, 0], [0, 1], [1, 1], [0, 0], [2, 0]])),
    "transpose-rank": ("cmsis-nn-dsp", "int8", FIVE, lambda b, x: b.transpose(x, [0, 3, 4, 1, 2])),
    "broadcast-rank": ("onert-micro", "float32", FIVE, lambda b, x: b.sub(x, [1.0, 2.0])),
    "int64-indices": ("micro", "int8", IMAGE, lambda b, x: b.pad(x, b.constant([[1, 0]] * 4, dtype="int64"))),
    "negative-axes": ("micro", "int8", IMAGE, lambda b, x: b.transpose(x, [0, -1, 2, 1])),
    "ellipsis": ("micro", "int8", IMAGE, lambda b, x: b.strided_slice(x, [0, 1], [0, 3], [1, 1], ellipsis_mask=1)),
    "many-inputs": ("micro", "int8", IMAGE, lambda b, x: b.concatenation([x] * 200, axis=-1)),
    "block-padding": ("micro", "int8", IMAGE, lambda b, x: b.space_to_batch_nd(x, [2, 2], [[1, 1], [0, 2]])),
    "lacking-clamp": ("micro", "float32", IMAGE, lambda b, x: b.relu_n1_to_1(x)),
    "lacking-select": ("micro", "float32", IMAGE, lambda b, x: b.select(b.less(x, 0), x, b.neg(x))),
    "to-bool": ("micro-32", "float32", IMAGE, lambda b, x: b.cast(b.floor(x), dtype="bool")),
    "lacking-squeeze": ("onert-micro", "float32", IMAGE, lambda b, x: b.squeeze(x)),
    "lacking-padv2": ("onert-micro", "float32", IMAGE, lambda b, x: b.padv2(x, [[1, 0]] * 4, 0.0)),
    "int8-relu": ("onert-micro", "int8", (3, 5), lambda b, x: b.relu6(x)),
    "unequal-split": ("onert-micro", "float32", IMAGE, lambda b, x: b.split_v(x, [1, 3], -2, num_splits=2)[1]),
    "many-parts": ("onert-micro", "int8", (7, 3), lambda b, x: b.pack(b.unpack(x, num=7)[::-1], axis=-1)),
    "three-axes": ("onert-micro", "float32", FIVE, lambda b, x: b.sum(x, [-1, 1, 2])),
    "batch-of-means": ("onert-micro", "float32", (2, 3, 3, 2), lambda b, x: b.mean(x, [1, 2])),
}


def built(dtype, shape, body):
    b = Builder("tflite")
    return b.build(body(b, b.input("x", shape, dtype, Q if dtype == "int8" else None)))


@pytest.mark.parametrize(("target", "dtype", "shape", "body"), CASES.values(), ids=CASES)
def test_the_fault_is_avoided(target, dtype, shape, body):
    model = built(dtype, shape, body)
    assert errors(model, target)
    assert errors(optimize(model, target), target) == []


@pytest.mark.parametrize("target", ["esp-nn", "litert"])
def test_a_missing_bias_becomes_zeros(target):
    model = built("int8", IMAGE, lambda b, x: conv(b, x, 2, 3, 3, 4))
    del model.main.operators[0].inputs[2:]
    assert errors(model, target)
    assert errors(optimize(model, target), target) == []


def test_a_fault_without_an_exact_remedy_remains():
    model = built("int8", IMAGE, lambda b, x: b.logistic(x))
    assert errors(optimize(model, "onert-micro"), "onert-micro") == errors(model, "onert-micro") != []


def test_without_a_target_no_rewrite_runs_into_any_targets_fault():
    model = built("int8", IMAGE, lambda b, x: b.relu(transpose_conv(b, x), quantization=Q))
    assert [operator.kind for operator in optimize(model).main.operators] == ["TRANSPOSE_CONV", "RELU"]
    assert [operator.kind for operator in optimize(model, "micro").main.operators] == ["TRANSPOSE_CONV"]
