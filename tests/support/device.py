"""A small int8 network, and a device that runs it with a chosen fault. Its arithmetic shares nothing with ours."""

import math

import numpy as np

import circletool
from circletool import Quantization

_RNG = np.random.default_rng(7)
X = _RNG.integers(-128, 128, (1, 9, 8, 3), np.int8)
FILTERS = [_RNG.integers(-127, 128, shape, np.int8) for shape in ((4, 3, 3, 3), (4, 3, 3, 4), (40, 288))]
BIASES = [_RNG.integers(-3000, 3000, len(weights), np.int32) for weights in FILTERS]
WEIGHT_SCALES = [np.float32([0.011, 0.007, 0.013, 0.009]), np.float32([0.021, 0.017, 0.03, 0.026]), np.float32([0.004])]
SCALES = np.float32([0.02, 0.093, 0.031, 0.09, 0.21])
ZERO_POINTS = [-9, -20, -60, -100, 5]
"""Of the input, and then of each layer."""
NAMES = ["x", "first", "second", "sum", "scores"]


def network():
    """CONV_2D, CONV_2D with RELU, ADD of the two, and FULLY_CONNECTED."""
    builder, quantizations = circletool.Builder("tflite"), list(map(Quantization, SCALES, ZERO_POINTS))

    def weighted(method, x, layer, **options):
        k = min(layer - 1, 2)
        weights = builder.constant(FILTERS[k], quantization=Quantization(WEIGHT_SCALES[k]))
        bias = builder.constant(BIASES[k], quantization=Quantization(WEIGHT_SCALES[k] * x.quantization.scale))
        return method(x, weights, bias, quantization=quantizations[layer], **options)

    x = builder.input("x", X.shape, "int8", quantizations[0])
    first = weighted(builder.conv_2d, x, 1)
    second = weighted(builder.conv_2d, first, 2, fused_activation_function="RELU")
    total = builder.add(first, second, quantization=quantizations[3])
    scores = weighted(builder.fully_connected, total, 4)
    for tensor, name in zip((x, first, second, total, scores), NAMES, strict=True):
        tensor.name = name
    return builder.build(scores)


def rescale(value, ratio, rounding):
    fraction, exponent = math.frexp(ratio)
    multiplier = math.floor(fraction * 2**31 + 0.5)
    if rounding == "float":
        return int(math.copysign(math.floor(abs(value * ratio) + 0.5), value))
    if rounding == "floor":
        return math.floor(value * ratio)
    if rounding == "single":
        return (value * multiplier + 2 ** (30 - exponent)) >> (31 - exponent)
    high = (value * multiplier + 2**30) >> 31
    return int(math.copysign((abs(high) + 2**-exponent // 2) >> -exponent, high))


def rescaled(values, ratios, rounding="double"):
    return np.frompyfunc(rescale, 3, 1)(values.astype(object), np.asarray(ratios).astype(object), rounding).astype(int)


def _convolved(x, weights, padding):
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=padding)
    return np.einsum("nhwcij,oijc->nhwo", np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2)), weights)


def _weighted(layer, x, rounding="double", **changes):
    """Each of `changes` is a function that the device applies to the stage of that name."""

    def stage(name, value):
        return changes[name](value) if name in changes else value

    k = min(layer - 1, 2)
    centred = stage("input", x).astype(int) - stage("input_zero_point", ZERO_POINTS[layer - 1])
    weights = stage("weights", FILTERS[k]).astype(int)
    sums = centred.reshape(1, -1) @ weights.T if layer == 4 else _convolved(centred, weights, stage("padding", 0))
    ratios = float(SCALES[layer - 1]) * stage("scales", WEIGHT_SCALES[k]).astype(float) / float(SCALES[layer])
    steps = rescaled(stage("sums", sums + stage("bias", BIASES[k])), ratios, rounding)
    zero_point = stage("zero_point", ZERO_POINTS[layer])
    low, high = stage("limits", (zero_point if layer == 2 else -128, 127))
    return stage("result", np.clip(steps + zero_point, low, high).astype(np.int8))


def _added(a, b, limits=(-128, 127), zero_points=ZERO_POINTS[1:3]):
    scale_a, scale_b, scale = SCALES[1:4].astype(float)
    common = 2 * max(scale_a, scale_b)
    parts = zip((a, b), zero_points, (scale_a, scale_b), strict=True)
    total = sum(rescaled((x.astype(int) - zero) << 20, own / common) for x, zero, own in parts)
    return np.clip(rescaled(total, common / (2**20 * scale)) + ZERO_POINTS[3], *limits).astype(np.int8)


def device_layers(faults=None, x=X):
    """The four layers by name. `faults` has the changes for each operator that is faulty."""
    first, second, third, last = ((faults or {}).get(operator, {}) for operator in range(4))
    layers = [_weighted(1, x, **first)]
    layers.append(_weighted(2, layers[0], **second))
    layers.append(_added(*layers, **third))
    layers.append(_weighted(4, layers[-1], **last))
    return dict(zip(NAMES[1:], layers, strict=True))


def spoiled(where):
    def spoil(values):
        values[where] ^= 5
        return values

    return spoil
