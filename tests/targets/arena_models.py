"""Small models, one for each rule by which a kernel sizes its buffers."""

import numpy as np

import circletool
from circletool import DType, Graph, Model, Operator, Tensor
from circletool.ops.custom_options import encode_custom_options


def quantized(shape, layer):
    builder = circletool.Builder("tflite")
    model = builder.build(layer(builder, builder.input("x", shape)))
    return circletool.quantize(model, np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32))


def weights(*shape):
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


def convolution(shape, kernel, **options):
    return quantized(shape, lambda b, x: b.conv_2d(x, weights(*kernel), weights(kernel[0]), **options))


def depthwise(shape, kernel):
    return quantized(shape, lambda b, x: b.depthwise_conv_2d(x, weights(*kernel), weights(kernel[-1])))


def dense(shape, units):
    return quantized(shape, lambda b, x: b.fully_connected(x, weights(units, shape[-1]), weights(units)))


def transposed(channels):
    def layer(builder, x):
        return builder.transpose_conv([1, 8, 8, 5], weights(5, 3, 3, channels), x, stride_h=2, stride_w=2)

    return quantized((1, 4, 4, channels), layer)


def signal(name, shape, result_shape, **options):
    x, y = Tensor("x", DType.INT16, shape), Tensor("y", DType.INT16, result_shape)
    operator = Operator(f"CUSTOM:Signal{name}", [x], [y], custom_options=encode_custom_options(options))
    return Model("tflite", [Graph("", [x, y], [operator], [x], [y])])


def running_sum():
    handle, x, old, new = Tensor("handle", DType.RESOURCE, ()), *(Tensor(n, DType.FLOAT32, (300,)) for n in "xyz")
    operators = [
        Operator("VAR_HANDLE", [], [handle], {"container": "", "shared_name": "sum"}),
        Operator("READ_VARIABLE", [handle], [old]),
        Operator("ADD", [old, x], [new]),
        Operator("ASSIGN_VARIABLE", [handle, new], []),
    ]
    return Model("tflite", [Graph("", [handle, x, old, new], operators, [x], [new])])


def loop_with_scratch():
    builder = circletool.Builder("tflite")
    count, x = builder.input("count", (1,), "int32"), builder.input("x", (6, 40))
    condition = builder.subgraph(lambda i, _: builder.less(i, [3]), count, x)
    body = builder.subgraph(
        lambda i, y: [builder.add(i, [1]), builder.sub(y, builder.mean(y, [1], keep_dims=True))], count, x
    )
    return builder.build(
        builder.operator("WHILE", count, x, cond_subgraph_index=condition, body_subgraph_index=body)[1]
    )


MODELS = {
    "convolution": lambda: convolution((1, 12, 12, 3), (8, 3, 3, 3)),
    "pointwise": lambda: convolution((1, 12, 12, 3), (8, 1, 1, 3)),
    "one-row": lambda: convolution((1, 1, 64, 8), (8, 1, 6, 8), padding="SAME"),
    "depthwise-3x3": lambda: depthwise((1, 12, 12, 8), (1, 3, 3, 8)),
    "depthwise-5x5": lambda: depthwise((1, 12, 12, 8), (1, 5, 5, 8)),
    "depthwise-one-channel": lambda: depthwise((1, 12, 12, 1), (1, 3, 3, 8)),
    "planning-decides": lambda: dense((1, 4), 1),
    "prepare-decides": lambda: convolution((1, 1, 1, 4), (200, 1, 1, 4)),
    "dense": lambda: dense((40, 16), 24),
    "average-pool": lambda: quantized(
        (1, 8, 8, 24), lambda b, x: b.average_pool_2d(x, filter_height=2, filter_width=2)
    ),
    "transposed": lambda: transposed(4),
    "transposed-as-convolution": lambda: transposed(20),
    "matmul": lambda: quantized((2, 20, 20), lambda b, x: b.batch_matmul(x, x)),
    "rfft": lambda: signal("Rfft", (3, 64), (3, 66), T=7, fft_length=64),
    "delay": lambda: signal("Delay", (3, 30), (3, 30), delay_length=7),
    "resource-variable": running_sum,
    "loop": loop_with_scratch,
}
