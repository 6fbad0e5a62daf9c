"""Small float models and samples, for the tests of quantization."""

import numpy as np
import pytest

import circletool
from circletool import Builder, Interpreter
from tests.support.oracles import run_oracle

ANY_RUNTIME = pytest.mark.filterwarnings("ignore:with a scale for each channel")
SHAPE = (1, 6, 6, 4)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


SAMPLES = normal(8, *SHAPE)
NETWORKS = {
    "convolutions": lambda b, x: b.depthwise_conv_2d(
        b.conv_2d(x, normal(3, 3, 3, 4), normal(3), fused_activation_function="RELU"), normal(1, 3, 3, 6), normal(6)
    ),
    "classifier": lambda b, x: b.softmax(b.fully_connected(b.mean(x, [1, 2]), normal(5, 4), normal(5))),
    "upsampling": lambda b, x: b.transpose_conv(
        [1, 12, 12, 2], normal(2, 2, 2, 4), x, normal(2), stride_h=2, stride_w=2
    ),
    "residual": lambda b, x: b.add(b.mul(b.logistic(x), x), normal(4)),
    "prelu": lambda b, x: b.prelu(x, normal(1, 1, 4)),
    "fixed-scales-joined": lambda b, x: b.concatenation(b.tanh(x), b.logistic(x), x, axis=3),
    "padded-pool": lambda b, x: b.max_pool_2d(
        b.padv2(x, [[0, 0], [1, 1], [1, 1], [0, 0]], -np.inf), filter_height=2, filter_width=2
    ),
    "fixed-scale-exceeded": lambda b, x: b.maximum(b.reshape(b.logistic(x), [-1]), np.linspace(0, 2, 144)),
    "float16-weights": lambda b, x: b.fully_connected(x, b.dequantize(normal(3, 4).astype(np.float16))),
    "faint-weights-large-bias": lambda b, x: b.conv_2d(x, normal(2, 1, 1, 4) * 1e-9, [50, -20]),
    "dead-channel": lambda b, x: b.conv_2d(x, normal(2, 1, 1, 4) * np.float32([0, 1]).reshape(2, 1, 1, 1), [1, 0]),
}


def network(make, shape=SHAPE):
    b = Builder("tflite")
    b.signature()
    return b.build(make(b, b.input("x", shape)))


def kinds(model):
    return [operator.kind for operator in model.main.operators]


def worst_error(model, quantized):
    """As a share of the outputs' span."""
    want, got = (Interpreter(circletool.load(each.to_bytes())).run_batch(SAMPLES)[0] for each in (model, quantized))
    return np.abs(got - want).max() / np.ptp(want)


def real_outputs(model, samples=SAMPLES):
    """The first output in real values, whatever the types of the input and the output."""
    x, y = model.main.inputs[0], model.main.outputs[0]
    got = Interpreter(model).run_batch(x.quantization.quantize(samples, x.dtype) if x.quantization else samples)[0]
    return y.quantization.dequantize(got) if y.quantization else got


def sqnr_db(model, quantized, samples=SAMPLES):
    want, got = (real_outputs(each, samples).astype(np.float64) for each in (model, quantized))
    return 10 * np.log10(np.square(want).sum() / max(np.square(got - want).sum(), 1e-300))


def assert_runtime_agrees(oracle, model, sample=SAMPLES[0]):
    """Exactly if all is integer. A float operator's last bit can tip the rounding after it."""
    x, y = model.main.inputs[0], model.main.outputs[0]
    stored = x.quantization.quantize(sample, x.dtype) if x.quantization else sample
    want, got = run_oracle(oracle, model, [stored])[0][0], Interpreter(model, oracle).run(stored)[0]
    has_floats = any(tensor.dtype.is_float for tensor in model.main.tensors)
    np.testing.assert_allclose(got.astype(float), want, atol=has_floats if y.quantization else 1e-4, strict=False)
