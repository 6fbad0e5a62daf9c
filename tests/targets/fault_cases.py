"""Models on either side of each known fault of a board's kernels.

What each case states is what emulated firmware, or a build of onert-micro, did with its model.
"""

import numpy as np

from circletool import Builder, Quantization
from tests.support.models import Value, const, one_operator
from tests.support.recurrent import pattern
from tests.ties import recurrent_cases
from tests.ties.settings import SETTINGS

DSP, MVE, ESP, ONERT = "cmsis-nn-dsp", "cmsis-nn-mve", "esp-nn", "onert-micro"


def data(*shape, dtype="int8", scale=0.05, zero_point=0):
    if dtype == "float32":
        return Value(np.float32(pattern(shape, 1, 100) / 16))
    return Value(pattern(shape, 1, 100).astype(dtype), Quantization(scale, zero_point))


def single(kind, *operands, **options):
    return lambda: _with_one_run(*one_operator(kind, *operands, **options))


def _with_one_run(model, arrays):
    return model, [arrays]


def _layer(x, shape, axis=0, *, weights="int8", bias="int32", per_channel=False, zero_point=0):
    scales = np.full(shape[axis] if per_channel else 1, 0.25, np.float32)
    values = Value(pattern(shape, 3, 7), Quantization(scales, zero_point, axis), weights, True)
    biases = bias and Value(pattern((shape[axis],), 5, 90), Quantization(scales * np.float32(0.05)), bias, True)
    return x, values, biases


def conv(x, shape, kind="CONV_2D", stride=1, padding="SAME", options=None, **layer):
    options = {"stride_w": stride, "stride_h": 1, "padding": padding, **(options or {})}
    if kind == "DEPTHWISE_CONV_2D":
        options["depth_multiplier"], layer["axis"] = shape[3] // x.array.shape[3], 3
    return single(kind, *_layer(x, shape, **layer), quantization=Quantization(0.3), **options)


def depthwise(x, shape, **settings):
    return conv(x, shape, "DEPTHWISE_CONV_2D", **settings)


def fully_connected(x, options=None, **layer):
    operands = _layer(x, (5, x.array.shape[-1]), **layer)
    return single("FULLY_CONNECTED", *operands, quantization=Quantization(0.3), **options or {})


def transposed(x, size, kernel, strides=(2, 2), padding="SAME", activation="NONE", **layer):
    x, weights, bias = _layer(x, (2, *kernel, x.array.shape[3]), **layer)
    options = {"stride_h": strides[0], "stride_w": strides[1], "fused_activation_function": activation}
    operands = [x.array.shape[0], *size, 2], weights, x, *filter(None, [bias])
    return single("TRANSPOSE_CONV", *operands, padding=padding, quantization=Quantization(0.3), **options)


def recurrent(kind, variant):
    build = recurrent_cases.svdf if kind == "SVDF" else recurrent_cases.lstm
    return lambda: build(SETTINGS["full-range"], kind, variant)


def loop(dtype):
    def build():
        builder = Builder("circle")
        carried = builder.input("count", (1,), "int32"), builder.input("x", (3,), dtype)
        condition = builder.subgraph(lambda count, _: builder.greater(count, [0]), *carried)
        body = builder.subgraph(lambda count, x: [builder.sub(count, [1]), builder.add(x, x)], *carried)
        results = builder.while_(*carried, cond_subgraph_index=condition, body_subgraph_index=body)
        return builder.build(*results), [[np.int32([2]), np.array([1, 2, 3], dtype)]]

    return build


def constant_output():
    builder = Builder("circle")
    x = builder.input("x", (3,), "float32")
    model = builder.build(builder.neg(x), builder.constant(np.float32([1, 2])))
    return model, [[np.float32([1, 2, 3])]]


def floats(*shape):
    return data(*shape, dtype="float32")


def doubled_in_float(size):
    operands = [1, 2 * size, 2 * size, 2], const(floats(2, 3, 3, 2).array), floats(1, size, size, 2)
    return single("TRANSPOSE_CONV", *operands, padding="SAME", stride_h=2, stride_w=2)


def wide(*shape):
    return data(*shape, dtype="int16")


IMAGE, ROW, SMALL = data(1, 4, 5, 4), data(1, 1, 32, 4), data(1, 3, 3, 2)
OUT = {"quantization": Quantization(0.3)}
LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
CASES = {
    "lstm": (DSP, recurrent(LSTM, "int8"), "cmsis-nn-lstm-state"),
    "lstm-on-reference-kernels": ("micro-32", recurrent(LSTM, "int8"), None),
    "svdf-int8-state": (DSP, recurrent("SVDF", "int8,int8"), "cmsis-nn-svdf-int8-state"),
    "svdf-int16-state": (DSP, recurrent("SVDF", "int8,int16"), None),
    "groups": (DSP, conv(IMAGE, (4, 3, 3, 2)), None),
    "groups-no-bias": (DSP, conv(IMAGE, (4, 3, 3, 2), bias=None), "cmsis-nn-conv-groups-no-bias"),
    "groups-int4": (DSP, conv(IMAGE, (4, 3, 3, 2), weights="int4"), "cmsis-nn-conv-groups"),
    "groups-int16": (MVE, conv(wide(1, 4, 5, 4), (4, 3, 3, 2), bias="int64"), "cmsis-nn-conv-groups"),
    "conv-int16-no-bias": (DSP, conv(wide(1, 4, 5, 4), (4, 3, 3, 4), bias=None), "cmsis-nn-conv-int16-no-bias"),
    "row-on-dsp": (DSP, conv(ROW, (3, 1, 5, 4), stride=2), None),
    "row-stride-1": (MVE, conv(ROW, (3, 1, 5, 4)), None),
    "row-odd-padding": (MVE, conv(ROW, (3, 1, 5, 4), stride=2), "cmsis-nn-conv-1xn-padding"),
    "row-one-padded-column": (MVE, conv(ROW, (3, 1, 3, 4), stride=2), None),
    "row-even-padding": (MVE, conv(ROW, (3, 1, 8, 4), stride=2), None),
    "row-even-padding-off-stride": (MVE, conv(ROW, (3, 1, 6, 4), stride=2), "cmsis-nn-conv-1xn-padding"),
    "row-padded-beforehand": (MVE, conv(data(1, 1, 35, 4), (3, 1, 5, 4), stride=2, padding="VALID"), None),
    "row-unused-column": (MVE, conv(ROW, (3, 1, 5, 4), stride=2, padding="VALID"), "cmsis-nn-conv-1xn-padding"),
    "row-unused-columns": (MVE, conv(ROW, (3, 1, 2, 4), stride=4), "cmsis-nn-conv-1xn-unused-columns"),
    "row-of-3-channels": (MVE, conv(data(1, 1, 32, 3), (3, 1, 5, 3), stride=2), None),
    "row-depthwise": (MVE, depthwise(data(1, 1, 32, 1), (1, 1, 8, 12), stride=4), "cmsis-nn-conv-1xn-padding"),
    "row-int4": (MVE, conv(data(1, 1, 32, 3), (3, 1, 6, 3), stride=4, weights="int4"), "cmsis-nn-conv-1xn-int4"),
    "depthwise-int4": (DSP, depthwise(data(2, 4, 4, 3), (1, 3, 3, 3), weights="int4"), "cmsis-nn-depthwise-int4"),
    "depthwise-int4-even": (DSP, depthwise(data(2, 4, 4, 4), (1, 3, 3, 4), weights="int4"), None),
    "depthwise-int4-optimized": (DSP, depthwise(data(1, 4, 4, 3), (1, 3, 3, 3), weights="int4"), None),
    "depthwise-int4-helium": (MVE, depthwise(IMAGE, (1, 3, 3, 4), weights="int4"), "cmsis-nn-depthwise-int4-gcc"),
    "depthwise-int4-one-channel": (MVE, depthwise(data(1, 4, 5, 1), (1, 3, 3, 1), weights="int4"), None),
    "transposed": (DSP, transposed(SMALL, (6, 6), (3, 3)), None),
    "transposed-relu": (
        DSP,
        transposed(SMALL, (6, 6), (3, 3), activation="RELU"),
        "cmsis-nn-transpose-conv-activation",
    ),
    "transposed-kernel-4": (DSP, transposed(SMALL, (6, 6), (4, 4)), "cmsis-nn-transpose-conv-padding"),
    "transposed-kernel-4-valid": (DSP, transposed(SMALL, (8, 8), (4, 4), padding="VALID"), None),
    "transposed-kernel-4-deep": (DSP, transposed(data(1, 3, 3, 17), (6, 6), (4, 4)), None),
    "transposed-large": (
        MVE,
        transposed(SMALL, (8, 8), (3, 3), padding="VALID"),
        "cmsis-nn-transpose-conv-output-size",
    ),
    "transposed-scratch": (DSP, transposed(SMALL, (3, 9), (1, 2), (1, 3)), "cmsis-nn-transpose-conv-scratch"),
    "transposed-short": (DSP, transposed(data(2, 3, 3, 2), (5, 6), (2, 2)), "cmsis-nn-transpose-conv-overrun"),
    "transposed-int16": (
        DSP,
        transposed(wide(1, 3, 3, 2), (6, 6), (3, 3), bias=None),
        "cmsis-nn-transpose-conv-int16-no-bias",
    ),
    "fc-int16": (DSP, fully_connected(wide(2, 8), bias="int64"), None),
    "fc-int16-int32-bias": (DSP, fully_connected(wide(2, 8)), "cmsis-nn-fc-int16-bias"),
    "fc-int16-per-channel": (
        DSP,
        fully_connected(wide(2, 8), bias="int64", per_channel=True),
        "cmsis-nn-fc-int16-per-channel",
    ),
    "fc-rank-1": (DSP, fully_connected(data(8), {"keep_num_dims": True}), "cmsis-nn-fc-rank"),
    "fc-rank-3": (DSP, fully_connected(data(2, 3, 8), {"keep_num_dims": True}), "cmsis-nn-fc-scratch-index"),
    "fc-rank-3-per-channel": (DSP, fully_connected(data(2, 3, 8), {"keep_num_dims": True}, per_channel=True), None),
    "softmax-of-one": (DSP, single("SOFTMAX", wide(3, 1)), "cmsis-nn-softmax-int16"),
    "add-int16-zero-point": (
        DSP,
        single("ADD", *[data(4, dtype="int16", zero_point=3)] * 2, **OUT),
        "cmsis-nn-int16-zero-point",
    ),
    "pad-rank-5": (DSP, single("PAD", data(2, 1, 2, 2, 2), [[0, 0]] * 4 + [[1, 1]]), "cmsis-nn-rank-5"),
    "pad-rank-5-of-one": (DSP, single("PAD", data(1, 2, 2, 2, 2), [[0, 0]] * 4 + [[1, 1]]), None),
    "maximum-rank-5": (DSP, single("MAXIMUM", data(2, 1, 2, 2, 2), data(2)), "cmsis-nn-rank-5"),
    "identity-rank-2": (DSP, single("TRANSPOSE", data(3, 4), [0, 1]), "cmsis-nn-transpose-identity"),
    "identity-rank-4-on-dsp": (DSP, single("TRANSPOSE", IMAGE, [0, 1, 2, 3]), None),
    "identity-rank-4": (MVE, single("TRANSPOSE", IMAGE, [0, 1, 2, 3]), "cmsis-nn-transpose-identity"),
    "asymmetric-weights": ("micro-32", fully_connected(data(2, 8), zero_point=1), "micro-weights-zero-point"),
    "cast-to-bool": ("micro-32", single("CAST", floats(3), dtype="bool"), "micro-cast-bool"),
    "few-bounds": ("micro-32", single("STRIDED_SLICE", IMAGE, [0], [1], [1]), "micro-strided-slice-bounds"),
    "esp-conv": (ESP, conv(IMAGE, (4, 3, 3, 4)), None),
    "esp-no-bias": (ESP, conv(IMAGE, (4, 3, 3, 4), bias=None), "esp-nn-conv-no-bias"),
    "depthwise-no-bias": (ESP, depthwise(IMAGE, (1, 3, 3, 4), bias=None), "micro-depthwise-no-bias"),
    "esp-groups": (ESP, conv(IMAGE, (4, 3, 3, 2)), "esp-nn-conv-groups"),
    "esp-dilated-groups": (ESP, conv(IMAGE, (4, 3, 3, 2), options={"dilation_w_factor": 2}), None),
    "esp-fc-int32-bias": (ESP, fully_connected(wide(2, 8)), "esp-nn-fc-int16-bias"),
    "esp-softmax": (ESP, single("SOFTMAX", data(1, 10)), None),
    "esp-softmax-rank-1": (ESP, single("SOFTMAX", data(40)), "esp-nn-softmax-rank-1"),
    "esp-softmax-rank-4": (ESP, single("SOFTMAX", data(1, 1, 1, 10)), "esp-nn-softmax-scratch"),
    "onert-conv": (ONERT, conv(IMAGE, (4, 3, 3, 4), per_channel=True), None),
    "onert-conv-per-tensor": (ONERT, conv(IMAGE, (4, 3, 3, 4)), "onert-micro-conv-per-tensor"),
    "onert-groups": (ONERT, conv(IMAGE, (4, 3, 3, 2), per_channel=True), None),
    "onert-float-groups": (
        ONERT,
        single("CONV_2D", floats(1, 4, 5, 4), const(floats(4, 3, 3, 2).array), const(floats(4).array)),
        "onert-micro-conv-groups",
    ),
    "onert-no-axes": (ONERT, single("SUM", floats(2, 3), const(np.int32([]))), "onert-micro-empty"),
    "onert-relu": (ONERT, single("RELU", data(8), quantization=Quantization(0.05)), None),
    "onert-relu-zero-point": (ONERT, single("RELU", data(8, zero_point=-60), **OUT), "onert-micro-relu-int8"),
    "onert-last-axis": (ONERT, single("SUM", floats(2, 3, 4), [2]), None),
    "onert-negative-axis": (ONERT, single("SUM", floats(2, 3, 4), [-1]), "onert-micro-negative-axis"),
    "onert-descending-axes": (ONERT, single("SUM", floats(2, 3, 4), [2, 0]), "onert-micro-reduce-axes"),
    "onert-three-axes": (ONERT, single("SUM", floats(2, 3, 4), [0, 1, 2]), "onert-micro-reduce-axes"),
    "onert-mean": (ONERT, single("MEAN", floats(2, 3, 3, 4), [1, 2], keep_dims=True), None),
    "onert-mean-batch": (ONERT, single("MEAN", floats(2, 3, 3, 4), [1, 2]), "onert-micro-mean-batch"),
    "onert-split-v": (
        ONERT,
        single("SPLIT_V", floats(5), [2, 3], const(np.int32(0)), num_splits=2),
        "onert-micro-split-v-sizes",
    ),
    "onert-matmul": (ONERT, single("BATCH_MATMUL", floats(1, 2, 3), floats(3, 4)), None),
    "onert-matmul-adjoint": (
        ONERT,
        single("BATCH_MATMUL", floats(2, 3), floats(4, 3), adjoint_rhs=True),
        "onert-micro-matmul-adjoint",
    ),
    "onert-matmul-batch": (
        ONERT,
        single("BATCH_MATMUL", floats(5, 2, 3), floats(3, 4)),
        "onert-micro-matmul-broadcast",
    ),
    "onert-comparison": (ONERT, single("LESS", floats(2, 1), floats(3)), None),
    "onert-comparison-square": (ONERT, single("LESS", floats(3, 1), floats(3)), "onert-micro-comparison-broadcast"),
    "onert-transposed-even": (ONERT, doubled_in_float(4), None),
    "onert-transposed-odd": (ONERT, doubled_in_float(3), "onert-micro-transpose-conv-padding"),
    "onert-pack-last": (ONERT, single("PACK", floats(3), floats(3), values_count=2, axis=-1), None),
    "onert-pack-first": (
        ONERT,
        single("PACK", floats(3), floats(3), values_count=2, axis=-2),
        "onert-micro-negative-axis",
    ),
    "onert-unpack": (ONERT, single("UNPACK", floats(4, 2), num=2, axis=-1), "onert-micro-negative-axis"),
    "onert-few-bounds": (
        ONERT,
        single("STRIDED_SLICE", floats(3, 4, 5), [0], [2], [1]),
        "onert-micro-strided-slice-masks",
    ),
    "onert-int16-indices": (ONERT, single("GATHER", floats(3), const(np.int16([1]))), "onert-micro-int16-indices"),
    "onert-computed-axis": (
        ONERT,
        single("EXPAND_DIMS", floats(3), Value(np.int32(0)), shape=(1, 3)),
        "onert-micro-computed-axis",
    ),
    "onert-per-channel": (
        ONERT,
        single("DEQUANTIZE", data(2, 3, scale=np.float32([0.5, 0.25]))),
        "onert-micro-quantize-per-channel",
    ),
    "onert-loop-int32": (ONERT, loop("int32"), None),
    "onert-loop-int64": (ONERT, loop("int64"), "onert-micro-while-types"),
    "onert-seven-inputs": (ONERT, single("CONCATENATION", *[floats(2)] * 7), "onert-micro-operands"),
    "onert-constant-output": (ONERT, constant_output, "onert-micro-constant-output"),
}
"""A case's target, the function that gives its model and the inputs of each run, and the code of its fault."""
