"""Larger models with random weights, so that tuning does not fit only the small ones."""

import numpy as np

import circletool
from circletool import Builder, Model, Quantization, Tensor
from circletool.builder.builder import TosaBuilder
from circletool.ir import Array

# Expansion, channels, repeats and first stride of each stage.
_MOBILENET_V2 = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


def _layer(rng: np.random.Generator, shape: tuple[int, ...], terms: int, channels: int) -> tuple[Array, Array]:
    return rng.normal(0, (2 / terms) ** 0.5, shape).astype(np.float32), rng.normal(0, 0.1, channels).astype(np.float32)


def mobilenet_v2() -> Model:
    """224 x 224 pixels, 300 million multiply-accumulates."""
    b, rng = Builder("tflite"), np.random.default_rng(0)

    def convolve(x: Tensor, channels: int, size: int = 1, stride: int = 1, clamp: bool = True) -> Tensor:
        weights = _layer(rng, (channels, size, size, x.shape[3]), size * size * x.shape[3], channels)
        activation = "RELU6" if clamp else "NONE"
        return b.conv_2d(x, *weights, stride_h=stride, stride_w=stride, fused_activation_function=activation)

    x = convolve(b.input("image", (1, 224, 224, 3)), 32, size=3, stride=2)
    for expansion, channels, repeats, first_stride in _MOBILENET_V2:
        for stride in (first_stride, *[1] * (repeats - 1)):
            y = convolve(x, expansion * x.shape[3]) if expansion > 1 else x
            weights = _layer(rng, (1, 3, 3, y.shape[3]), 9, y.shape[3])
            y = b.depthwise_conv_2d(y, *weights, stride_h=stride, stride_w=stride, fused_activation_function="RELU6")
            y = convolve(y, channels, clamp=False)
            x = b.add(x, y) if x.shape == y.shape else y
    pooled = b.average_pool_2d(convolve(x, 1280), filter_height=7, filter_width=7)
    return b.build(b.fully_connected(pooled, *_layer(rng, (1000, 1280), 1280, 1000)))


def transformer_block(tokens: int = 128, width: int = 256, heads: int = 4) -> Model:
    b, rng = Builder("tflite"), np.random.default_rng(0)

    def project(x: Tensor, units: int) -> Tensor:
        return b.fully_connected(x, *_layer(rng, (units, x.shape[2]), 2 * x.shape[2], units), keep_num_dims=True)

    def normalize(x: Tensor) -> Tensor:
        mean = b.mean(x, [2], keep_dims=True)
        variance = b.mean(b.squared_difference(x, mean), [2], keep_dims=True)
        return b.mul(b.sub(x, mean), b.rsqrt(b.add(variance, 1e-5)))

    def by_head(x: Tensor) -> Tensor:
        return b.transpose(b.reshape(project(x, width), [1, tokens, heads, width // heads]), [0, 2, 1, 3])

    x = b.input("tokens", (1, tokens, width))
    normal = normalize(x)
    scores = b.batch_matmul(by_head(normal), by_head(normal), adjoint_rhs=True)
    attended = b.batch_matmul(b.softmax(b.mul(scores, (width // heads) ** -0.5)), by_head(normal))
    x = b.add(x, project(b.reshape(b.transpose(attended, [0, 2, 1, 3]), [1, tokens, width]), width))
    return b.build(b.add(x, project(b.gelu(project(normalize(x), 4 * width)), width)))


def quantized(model: Model, scheme: str) -> Model:
    """LiteRT runs uint8 weights only with one scale."""
    samples = np.random.default_rng(1).uniform(-1, 1, (4, *model.main.inputs[0].shape)).astype(np.float32)
    return circletool.quantize(model, samples, scheme, per_channel=scheme != "uint8")


def tosa_convolution() -> Model:
    """int8 CONV2D of 128 x 128 x 64 by 64 filters of 3 x 3, and a RESCALE per channel."""
    b, rng = TosaBuilder(), np.random.default_rng(0)
    weights, bias = rng.integers(-127, 128, (64, 3, 3, 64), np.int8), rng.integers(-9999, 9999, 64, np.int32)
    sums = b.conv2d(b.input("x", (1, 128, 128, 64), "int8"), weights, bias, np.int8([-3]), pad=(1, 1, 1, 1))
    multipliers = rng.integers(2**30, 2**31, 64, np.int32)
    return b.build(b.rescale(sums, multipliers, np.full(64, 42, np.int8), per_channel=True, dtype="int8"))


def chain(operators: int, width: int) -> Model:
    """Additions of one shared constant, each feeding the next."""
    b = Builder("tflite")
    x, one = b.input("x", (1, width)), b.constant([1.0])
    for _ in range(operators):
        x = b.add(x, one)
    return b.build(x)


def heavy_int8(layers: int) -> Model:
    """Each layer has 64 MiB of weights."""
    b, scale = Builder("tflite"), Quantization(2**-7)
    x = b.input("x", (1, 8192), "int8", scale)
    for layer in range(layers):
        weights = b.constant(np.full((8192, 8192), layer + 1, np.int8), quantization=Quantization(2**-14))
        x = b.fully_connected(x, weights, quantization=scale)
    return b.build(x)


def unfused(blocks: int) -> Model:
    """Each block is PAD, CONV_2D, MUL, ADD and RELU6, which one convolution can replace."""
    b, rng = Builder("tflite"), np.random.default_rng(0)
    x = b.input("x", (1, 4, 4, 2))
    for _ in range(blocks):
        weights = rng.normal(0, 0.1, (2, 3, 3, 2)).astype(np.float32)
        x = b.conv_2d(b.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), weights, padding="VALID")
        x = b.relu6(b.add(b.mul(x, [0.5, 0.25]), [1.0, 2.0]))
    return b.build(x)


def heavy(layers: int) -> Model:
    """Each layer has 256 MiB of weights, and adds up its input's 8,192 values for each result."""
    b = Builder("tflite")
    x = b.input("x", (1, 8192))
    for _ in range(layers):
        x = b.fully_connected(x, np.ones((8192, 8192), np.float32))
    return b.build(x)
