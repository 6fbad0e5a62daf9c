"""Sums of products in float64, and the sums of their terms' magnitudes, which bound their errors."""

from collections.abc import Sequence
from math import prod

import numpy as np

from circletool.backends.numpy.padded_input import tap_positions
from circletool.inference.standalone import geometry_of
from circletool.ir import Array, Operator
from circletool.limits import limits
from circletool.ops import TOSA
from circletool.primitives import AveragePool, Conv, TransposeConv, Window
from circletool.primitives.windows import element_counts
from circletool.testing.compliance.formats import FORMATS

CONVOLUTIONS = ("CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D")
KINDS = (*CONVOLUTIONS, "AVG_POOL2D", "FFT2D", "MATMUL", "REDUCE_SUM", "RFFT2D")
_COST_OF_A_SINE = 64
"""In terms of a matrix product."""


def sums_and_magnitudes(operator: Operator, operands: Sequence[Array], position: int) -> tuple[Array, Array]:
    """For the operator's result at `position`."""
    kind, options = operator.kind, operator.options
    sizes = [
        np.maximum(np.abs(values), FORMATS[tensor.dtype].normal_min)
        for values, tensor in zip(operands, operator.present_inputs, strict=True)
    ]
    if kind == "MATMUL":
        return operands[0] @ operands[1], sizes[0] @ sizes[1]
    if kind == "REDUCE_SUM":
        return operands[0].sum(options["axis"], keepdims=True), sizes[0].sum(options["axis"], keepdims=True)
    if kind == "AVG_POOL2D":
        window = _window(operator)
        return _mean(operands[0], window), _mean(sizes[0], window)
    if kind not in CONVOLUTIONS:
        return _fourier(operator, operands, sizes, position)
    if not options.get("local_bound"):
        sizes[0] = np.full_like(sizes[0], sizes[0].max())
    window = _window(operator)
    return _convolved(kind, window, operands), _convolved(kind, window, sizes, multiplies_padding=True)


def length(operator: Operator) -> int:
    """KS: how many products go into one result."""
    x, *others = (tensor.shape for tensor in operator.present_inputs)
    if operator.kind in CONVOLUTIONS:
        return prod(others[0][:2] if operator.kind == "DEPTHWISE_CONV2D" else others[0][1:])
    if operator.kind == "AVG_POOL2D":
        return int(prod(operator.options["kernel"]))
    if operator.kind in ("FFT2D", "RFFT2D"):
        return prod(x[1:]) * (2 if operator.kind == "FFT2D" else 1)
    return int(x[operator.options.get("axis", -1)])


def _window(operator: Operator) -> Window:
    primitive = geometry_of(operator, TOSA.definitions[operator.kind])
    assert isinstance(primitive, AveragePool | Conv | TransposeConv)
    return primitive.window


def _mean(x: Array, window: Window) -> Array:
    ones = np.ones((*(axis.kernel for axis in window), x.shape[-1], 1))
    return np.asarray(_convolved("DEPTHWISE_CONV2D", window, (x, ones, np.zeros(1))) / element_counts(window))


def _convolved(kind: str, window: Window, operands: Sequence[Array], multiplies_padding: bool = False) -> Array:
    """One tap at a time, so that padding takes no part unless it is asked to: 0 times infinity is NaN."""
    x, weights, bias = operands[:3]
    depthwise, every = kind == "DEPTHWISE_CONV2D", slice(None)
    channels = prod(weights.shape[2:]) if depthwise else len(weights)
    total = np.zeros((len(x), *(axis.output for axis in window), channels))
    for taps in np.ndindex(*(axis.kernel for axis in window)):
        pairs = zip(window, taps, strict=True)
        if kind == "TRANSPOSE_CONV2D":
            sources, targets = zip(*(tap_positions(a, tap, a.size, a.output) for a, tap in pairs), strict=True)
        else:
            targets, sources = zip(*(tap_positions(a, tap, a.output, a.size) for a, tap in pairs), strict=True)
        pixels, tap_weights = x[every, *sources], weights[taps] if depthwise else weights[every, *taps]
        products = np.zeros_like(total)
        if multiplies_padding:
            products += (0 * tap_weights).reshape(channels, -1).sum(1)
        products[every, *targets] = (
            (pixels[..., None] * tap_weights).reshape(*pixels.shape[:-1], channels)
            if depthwise
            else pixels @ tap_weights.T
        )
        total += products
    return np.asarray(total + bias)


def _fourier(operator: Operator, parts: Sequence[Array], sizes: Sequence[Array], position: int) -> tuple[Array, Array]:
    signal = parts[0].astype(np.complex128)
    if operator.kind == "RFFT2D":
        spectrum = np.fft.rfft2(parts[0])
    else:
        signal.imag = parts[1]
        spectrum = np.fft.ifft2(signal, norm="forward") if operator.options.get("inverse") else np.fft.fft2(signal)
    if not operator.options.get("local_bound"):
        sizes = [np.full_like(part, part.max()) for part in sizes]
    _, height, width = signal.shape
    limits.check_terms(spectrum.size, _COST_OF_A_SINE * height * width)
    rows, columns = np.ogrid[:height, :width]
    magnitudes = np.empty(spectrum.shape)
    for row, column in np.ndindex(*spectrum.shape[1:]):
        angles = 2 * np.pi * (rows * row % height / height + columns * column % width / width)
        factors = np.abs([np.cos(angles), np.sin(angles)][:: -1 if position else 1])
        magnitudes[:, row, column] = sum((a * b).sum((1, 2)) for a, b in zip(sizes, factors, strict=False))
    return spectrum.imag if position else spectrum.real, magnitudes
