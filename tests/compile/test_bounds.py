"""Layers on either side of each bound on which the int8 kernels rest."""

import numpy as np
import pytest

from circletool import Quantization
from tests.support.c_programs import Case, check_cases, needs_emulator, needs_gcc
from tests.support.models import const, one_operator, quantized


def extreme_weights(kind, depth, even, odd, ratio):
    """Inputs at either end of their range take the accumulators to their bounds."""
    weights = np.repeat(np.int8([[even], [odd]]), depth, 1)
    x = np.repeat(np.int8([[-128], [127], [-128], [1]]), depth, 1)
    if kind == "CONV_2D":
        weights, x = weights.reshape(2, 1, 1, depth), x.reshape(1, 2, 2, depth)
    operands = quantized(x, 1.0, 5), const(weights, Quantization(ratio))
    model, inputs = one_operator(kind, *operands, quantization=Quantization(1.0, -3))
    return Case(f"{kind} of depth {depth} with {even} and {odd} at {ratio}", model, [inputs])


def wide_depthwise(width, channels, stride):
    rng = np.random.default_rng(0)
    x = quantized(rng.integers(-128, 128, (1, 3, width, channels), np.int8), 1.0, 5)
    weights = const(rng.integers(-128, 128, (1, 3, 3, channels), np.int8), Quantization(0.003))
    options = {"stride_h": stride, "stride_w": stride, "padding": "SAME", "quantization": Quantization(1.0, -3)}
    model, inputs = one_operator("DEPTHWISE_CONV_2D", x, weights, **options)
    return Case(f"depthwise of width {width} with {channels} channels", model, [inputs])


def cases():
    rows = [(516, 127, 127, 2**-17), (520, 127, -127, 2**-17), (8, -128, -127, 2**-10), (8, -1, -128, 2**-10)]
    rows += [(4, 1, 0, 0.49), (4, 1, 0, 0.5), (4, 1, 0, 3.0), (4, 127, -127, 2**-31)]
    layers = [extreme_weights(kind, *row) for kind in ("CONV_2D", "FULLY_CONNECTED") for row in rows]
    shapes = [(250, 2, 1), (251, 2, 1), (250, 2, 2), (3, 127, 1), (3, 128, 1), (3, 2047, 1), (3, 2048, 1)]
    return layers + [wide_depthwise(*shape) for shape in shapes]


@needs_gcc
def test_under_the_sanitizers(tmp_path):
    check_cases(cases(), tmp_path)


@pytest.mark.corpus
@needs_emulator
def test_on_a_cortex_m4(shared, tmp_path):
    check_cases(cases(), tmp_path, "cortex-m4", shared / "cortex-m")
