"""What each pass does and leaves alone. `optimize` itself checks that the results stay the same."""

import numpy as np
import pytest

from circletool import (
    Builder,
    CircletoolError,
    CircletoolWarning,
    Interpreter,
    Quantization,
    UnsupportedError,
    optimize,
)

Q = Quantization(0.05, -3)


def values(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def kinds(graph):
    return " ".join(operator.kind for operator in graph.operators)


def optimized(body, dtype="float32", shape=(1, 6, 6, 4), **options):
    """The body's result is reversed, so that its last operator does not have to write a graph output."""
    b = Builder("tflite")
    x = b.input("x", shape, dtype, Q if dtype == "int8" else None)
    model = b.build(b.reverse_v2(body(b, x), [0]))
    before = model.to_bytes()
    result = optimize(model, **options)
    assert model.to_bytes() == before
    return kinds(result.main).removesuffix("REVERSE_V2").strip()


def conv(b, x, kernel=3, groups=1, **options):
    return b.conv_2d(x, values(4, kernel, kernel, x.shape[3] // groups), values(4), **options)


def depthwise(b, x, multiplier=1, **options):
    return b.depthwise_conv_2d(x, values(1, 3, 3, 4 * multiplier), None, **options)


def transpose_conv(b, x):
    return b.transpose_conv([1, 12, 12, 4], values(4, 3, 3, 4), x, stride_h=2, stride_w=2)


def dense(b, x):
    return b.fully_connected(x, values(4, 4), keep_num_dims=True)


def normalized(b, x):
    return b.add(b.mul(x, values(4)), values(1, 4))


LAYERS = {"CONV_2D": conv, "DEPTHWISE_CONV_2D": depthwise, "TRANSPOSE_CONV": transpose_conv, "FULLY_CONNECTED": dense}


@pytest.mark.parametrize("kind", LAYERS)
def test_batch_normalization_and_activation_join_the_layer_before(kind):
    assert optimized(lambda b, x: b.relu6(normalized(b, LAYERS[kind](b, x)))) == kind


@pytest.mark.parametrize("kind", LAYERS)
def test_a_factor_joins_the_layer_after(kind):
    assert optimized(lambda b, x: LAYERS[kind](b, b.mul(x, values(4)))) == kind


def padded(b, x, before, after):
    return b.pad(x, [[0, 0], [before, after], [before, after], [0, 0]])


def dilated(b, x, margin, **options):
    batches = b.space_to_batch_nd(x, [2, 2], [[margin, margin]] * 2)
    return b.batch_to_space_nd(conv(b, batches, padding="VALID", **options), [2, 2], [[0, 0]] * 2)


def dilated_1d(b, x):
    batches = b.expand_dims(b.space_to_batch_nd(b.reshape(x, [1, 36, 4]), [2], [[4, 0]]), 1)
    rows = b.squeeze(b.conv_2d(batches, values(4, 1, 3, 4), values(4), padding="VALID"), squeeze_dims=[1])
    return b.batch_to_space_nd(rows, [2], [[0, 0]])


def shared(b, y, then):
    return b.maximum(then(y), y)


CASES = {
    "constants": (lambda b, x: b.maximum(x, b.exp(b.transpose(values(4, 6), [1, 0]))), "MAXIMUM"),
    "large-constants-stay-compact": (lambda b, x: b.maximum(x, b.fill([99, 6, 6, 4], 1.0)), "FILL MAXIMUM"),
    "dead": (lambda b, x: [b.exp(b.abs(x)), x][1], ""),
    "repeated": (lambda b, x: b.maximum(b.exp(b.add(x, 2)), b.exp(b.add(x, 2))), "ADD EXP MAXIMUM"),
    "other-options": (lambda b, x: b.add(b.softmax(x), b.softmax(x, beta=2)), "SOFTMAX SOFTMAX ADD"),
    "neutral": (lambda b, x: b.div(b.add(0, b.mul(x, np.ones(4))), 1), ""),
    "neutral-that-broadcasts": (lambda b, x: b.mul(x, np.ones((2, 1, 1, 1))), "MUL"),
    "negation": (lambda b, x: b.sub(0, x), "SUB"),
    "copies": (lambda b, x: b.tile(b.slice(padded(b, x, 0, 0), [0] * 4, x.shape), [1] * 4), ""),
    "reversal": (lambda b, x: b.strided_slice(x, [0, -1], [1, -7], [1, -1]), "STRIDED_SLICE"),
    "reshapes": (lambda b, x: b.expand_dims(b.reshape(b.squeeze(x), [-1]), 0), "RESHAPE"),
    "reshaped-back": (lambda b, x: b.reshape(b.reshape(x, [-1]), x.shape), ""),
    "transposes": (lambda b, x: b.transpose(b.transpose(x, [0, 2, 3, 1]), [0, 2, 3, 1]), "TRANSPOSE"),
    "transposed-back": (lambda b, x: b.transpose(b.transpose(x, [0, 2, 3, 1]), [0, 3, 1, 2]), ""),
    "transposed-unit-axis": (lambda b, x: b.transpose(x, [1, 0, 2, 3]), "RESHAPE"),
    "lossless-casts": (lambda b, x: b.cast(b.cast(x, dtype="float64"), dtype="float32"), ""),
    "lossy-casts": (lambda b, x: b.cast(b.cast(x, dtype="int32"), dtype="float32"), "CAST CAST"),
    "lossy-quantization": (
        lambda b, x: b.dequantize(b.quantize(x, dtype="int8", quantization=Q)),
        "QUANTIZE DEQUANTIZE",
    ),
    "minimum-and-maximum": (lambda b, x: b.maximum(b.minimum(conv(b, x), 6), 0), "CONV_2D"),
    "other-bounds": (lambda b, x: b.minimum(conv(b, x), 5), "CONV_2D MINIMUM"),
    "shared-result": (lambda b, x: shared(b, conv(b, x), b.relu6), "CONV_2D RELU6 MAXIMUM"),
    "behind-a-reshape": (lambda b, x: b.relu(normalized(b, b.reshape(conv(b, x), [-1, 4]))), "CONV_2D RESHAPE"),
    "other-channels": (lambda b, x: b.mul(b.reshape(conv(b, x), [-1, 2]), values(2)), "CONV_2D RESHAPE MUL"),
    "after-an-activation": (lambda b, x: b.mul(b.relu(conv(b, x)), -2), "CONV_2D MUL"),
    "factor-for-each-column": (lambda b, x: b.mul(conv(b, x), values(6, 1)), "CONV_2D MUL"),
    "before-a-quantization": (
        lambda b, x: b.quantize(b.mul(conv(b, x), 0.3), dtype="int8", quantization=Q),
        "CONV_2D MUL QUANTIZE",
    ),
    "offset-before-groups": (lambda b, x: conv(b, normalized(b, x), groups=2, padding="VALID"), "CONV_2D"),
    "offset-before-a-multiplier": (
        lambda b, x: depthwise(b, normalized(b, x), 2, padding="VALID"),
        "DEPTHWISE_CONV_2D",
    ),
    "offset-before-padding": (lambda b, x: conv(b, b.add(x, 1)), "ADD CONV_2D"),
    "offset-that-would-cancel": (lambda b, x: dense(b, b.sub(x, 101325)), "SUB FULLY_CONNECTED"),
    "same-pad": (lambda b, x: conv(b, padded(b, x, 1, 1), padding="VALID"), "CONV_2D"),
    "strided-pad": (
        lambda b, x: depthwise(b, padded(b, x, 0, 1), padding="VALID", stride_h=2, stride_w=2),
        "DEPTHWISE_CONV_2D",
    ),
    "pytorchs-strided-pad": (
        lambda b, x: conv(b, padded(b, x, 1, 1), padding="VALID", stride_h=2, stride_w=2),
        "PAD CONV_2D",
    ),
    "transposed-pad": (
        lambda b, x: b.transpose_conv([1, 8, 8, 4], values(4, 3, 3, 4), padded(b, x, 1, 1), padding="SAME"),
        "TRANSPOSE_CONV",
    ),
    "valid-dilation": (lambda b, x: dilated(b, x, 0), "CONV_2D"),
    "same-dilation": (lambda b, x: b.relu(normalized(b, dilated(b, x, 2))), "CONV_2D"),
    "wider-dilation": (lambda b, x: dilated(b, x, 3), "PAD CONV_2D"),
    "strided-dilation": (lambda b, x: dilated(b, x, 2, stride_h=2), "SPACE_TO_BATCH_ND CONV_2D BATCH_TO_SPACE_ND"),
    "causal-dilation": (dilated_1d, "RESHAPE PAD CONV_2D RESHAPE"),
}


@pytest.mark.parametrize(("body", "want"), CASES.values(), ids=CASES)
def test_float_rewrites(body, want):
    assert optimized(body) == want


def channels_first(layer):
    return lambda b, x, **options: b.transpose(layer(b, b.transpose(x, [0, 2, 3, 1]), **options), [0, 3, 1, 2])


def residual_block(b, x):
    x = b.relu(channels_first(conv)(b, x) * values(1, 4, 1, 1) + values(4, 1, 1))
    y = channels_first(depthwise)(b, b.pad(x * b.logistic(x), [[0, 0], [0, 0], [1, 1], [1, 1]]), padding="VALID")
    return b.mean(x + y, [2, 3])


def gated_halves(b, x):
    first, second = b.split(1, channels_first(conv)(b, x), num_splits=2)
    gate = b.reshape(b.logistic(b.mean(first, [-1, -2])), [-1, 2, 1, 1])
    return channels_first(conv)(b, b.concatenation([second * gate, first], axis=-3))


LAYOUT_CASES = {
    "residual": (residual_block, "TRANSPOSE CONV_2D LOGISTIC MUL DEPTHWISE_CONV_2D ADD MEAN"),
    "axes": (gated_halves, "TRANSPOSE CONV_2D SPLIT MEAN LOGISTIC RESHAPE MUL CONCATENATION CONV_2D TRANSPOSE"),
    "to-the-end": (lambda b, x: b.relu(channels_first(conv)(b, x)), "TRANSPOSE CONV_2D TRANSPOSE"),
    "would-add-one": (lambda b, x: channels_first(conv)(b, x) + x, "TRANSPOSE CONV_2D TRANSPOSE ADD"),
    "needs-the-last-axis": (lambda b, x: b.softmax(channels_first(conv)(b, x)), "TRANSPOSE CONV_2D TRANSPOSE SOFTMAX"),
    "cycle": (lambda b, x: b.transpose(y := b.exp(x), [0, 1, 3, 2]) + y, "EXP TRANSPOSE ADD"),
}


@pytest.mark.parametrize("batch", [2, -1])
@pytest.mark.parametrize(("body", "want"), LAYOUT_CASES.values(), ids=LAYOUT_CASES)
def test_transposes_around_layers_cancel(body, want, batch):
    assert optimized(body, shape=(batch, 4, 5, 5), target="litert") == want


def test_a_transpose_stays_before_a_single_value_that_adds_an_axis():
    b = Builder("tflite")
    y = b.relu(b.transpose(b.input("x", (2, 3)), [1, 0]))
    model = b.build(b.reduce_max(y + values(1, 1, 1), [1]), *(b.transpose(f(y), [1, 0]) for f in (b.abs, b.neg)))
    x = values(2, 3)
    got = Interpreter(optimize(model, check=False)).run(x)[0]
    np.testing.assert_array_equal(got, Interpreter(model).run(x)[0], strict=True)


def test_transposes_that_write_outputs_do_not_move_for_ever():
    b = Builder("tflite")
    y = b.exp(b.transpose(b.input("x", (2, 3, 4)), [2, 0, 1]))
    model = b.build(*(b.transpose(y, [1, 2, 0]) for _ in range(3)))
    assert kinds(optimize(model).main).split().count("TRANSPOSE") <= 3


def conv_1d(b, x):
    return b.squeeze(b.conv_2d(b.expand_dims(x, 1), values(4, 1, 3, 4), values(4), padding="VALID"), squeeze_dims=[1])


def upsampled(b, x):
    return b.resize_nearest_neighbor(x, b.cast(b.cast(b.shape(x)[1:3], "float32") * 2, "int32"))


DYNAMIC_CASES = {
    "reshaped-back": ((-1, 9, 4), lambda b, x: conv_1d(b, conv_1d(b, x)), "EXPAND_DIMS CONV_2D CONV_2D SQUEEZE"),
    "pytorchs-conv1d": (
        (-1, 4, 9),
        lambda b, x: b.relu(
            b.transpose(conv_1d(b, b.pad(b.transpose(x, [0, 2, 1]), [[0, 0], [1, 1], [0, 0]])), [0, 2, 1])
            * values(4, 1)
        ),
        "TRANSPOSE RESHAPE CONV_2D SQUEEZE TRANSPOSE",
    ),
    "causal-pad": (
        (-1, 9, 4),
        lambda b, x: conv_1d(b, b.pad(x, [[0, 0], [2, 0], [0, 0]])),
        "PAD EXPAND_DIMS CONV_2D SQUEEZE",
    ),
    "same-shape": ((-1, 4), lambda b, x: b.reshape(x, [-1, 4]), ""),
    "unit-axis": ((-1, 1, 4), lambda b, x: b.transpose(x, [0, 2, 1]), "RESHAPE"),
    "dynamic-axis-is-not-1": ((-1, 4), lambda b, x: b.transpose(x, [1, 0]), "TRANSPOSE"),
    "dilation": (
        (-1, 8, 4),
        lambda b, x: b.batch_to_space_nd(conv_1d(b, b.space_to_batch_nd(x, [2], [[2, 2]])), [2], [[0, 0]]),
        "RESHAPE CONV_2D RESHAPE",
    ),
    "pad": ((1, -1, -1, 4), lambda b, x: conv(b, padded(b, x, 1, 1), padding="VALID"), "CONV_2D"),
    "strided-pad": (
        (1, -1, -1, 4),
        lambda b, x: conv(b, padded(b, x, 1, 1), padding="VALID", stride_h=2, stride_w=2),
        "PAD CONV_2D",
    ),
    "rounded-shape": (
        (1, -1, -1, 4),
        lambda b, x: upsampled(b, normalized(b, conv(b, x))),
        "CONV_2D SHAPE STRIDED_SLICE CAST MUL CAST RESIZE_NEAREST_NEIGHBOR",
    ),
}


@pytest.mark.parametrize(("shape", "body", "want"), DYNAMIC_CASES.values(), ids=DYNAMIC_CASES)
def test_rewrites_with_dynamic_dimensions(shape, body, want):
    assert optimized(body, shape=shape) == want


def requantized(b, x, *scales):
    for scale in scales:
        x = b.quantize(x, dtype="int8", quantization=Quantization(scale, -3))
    return x


QUANTIZED_CASES = {
    "through-float": (lambda b, x: b.quantize(b.dequantize(x), dtype="int8", quantization=Q), ""),
    "through-a-coarser-scale": (lambda b, x: requantized(b, x, 0.2, 0.05), "QUANTIZE QUANTIZE"),
    "activation": (lambda b, x: b.relu6(b.add(x, x, quantization=Q)), "ADD"),
    "rescaling-activation": (
        lambda b, x: b.relu(b.add(x, x, quantization=Q), quantization=Quantization(0.03, -128)),
        "ADD RELU",
    ),
}


@pytest.mark.parametrize(("body", "want"), QUANTIZED_CASES.values(), ids=QUANTIZED_CASES)
def test_quantized_rewrites(body, want):
    assert optimized(body, "int8") == want


def test_passes_are_chosen_by_name():
    def body(b, x):
        return b.relu(b.mul(conv(b, b.add(x, 0)), 2))

    assert optimized(body, passes=["fuse-arithmetic", "remove_identities"]) == "CONV_2D RELU"
    assert optimized(body, skip="fuse-arithmetic") == "CONV_2D MUL"
    assert optimized(body, passes=[]) == "ADD CONV_2D MUL RELU"


def flattened(b, x):
    batch = b.strided_slice(b.shape(x), [0], [1], [1], shrink_axis_mask=1)
    return b.reshape(x, b.pack(batch, np.int32(-1)))


def test_keras_shape_chains_vanish_only_once_the_shape_is_fixed():
    shape = (-1, -1, 6, 4)
    assert optimized(flattened, shape=shape) == "SHAPE STRIDED_SLICE PACK RESHAPE"
    assert optimized(flattened, shape=shape, input_shapes={"x": (2, 5, 6, 4)}) == "RESHAPE"


def test_a_reshape_that_keeps_only_the_batch_dynamic_needs_no_chain():
    def body(b, x):
        batch = b.strided_slice(b.shape(x), [0], [1], [1], shrink_axis_mask=1)
        return b.reshape(x, b.pack(batch, np.int32(144)))

    assert optimized(body, shape=(-1, 6, 6, 4)) == "RESHAPE"


def test_fixed_shapes_reach_the_body_of_a_loop():
    b = Builder("tflite")
    x, count = b.input("x", (-1, 4)), b.constant(0)
    goes_on = b.subgraph(lambda count, _: b.less(count, 3), count, x)
    body = b.subgraph(lambda count, x: [b.add(count, 1), b.add(flattened(b, x), 1)], count, x)
    model = b.build(b.while_(count, x, cond_subgraph_index=goes_on, body_subgraph_index=body)[1])
    result = optimize(model, "micro", input_shapes={0: (2, 4)})
    assert kinds(result.graphs[body]) == "ADD ADD"
    assert result.graphs[body].outputs[1].shape == (2, 4)
    assert Interpreter(result).run(np.zeros((2, 4), np.float32))[0].tolist() == [[3] * 4] * 2


def test_outputs_keep_their_names_and_stay_apart():
    b = Builder("tflite")
    x = b.input("x", (2,))
    outputs = [b.mul(b.exp(x), 1), b.exp(x), b.reshape(x, [2]), b.neg(b.constant([1.0]))]
    for name, y in zip("abcd", outputs, strict=True):
        y.name = name
    b.signature("serve")
    result = optimize(b.build(*outputs))
    assert [y.name for y in result.main.outputs] == list("abcd")
    assert {y for operator in result.main.operators for y in operator.outputs} == set(result.main.outputs)
    assert list(result.signatures[0].outputs.values()) == result.main.outputs


def test_equal_constants_are_stored_once():
    b = Builder("tflite")
    x = b.input("x", (1, 64))
    model = b.build(b.fully_connected(b.tanh(b.fully_connected(x, values(64, 64))), values(64, 64)))
    assert 4 * 64 * 64 < len(optimize(model).to_bytes()) < 5 * 64 * 64


def test_state_and_randomness_are_neither_folded_nor_merged():
    b = Builder("tflite")
    handle = b.var_handle(shared_name="total")
    b.assign_variable(handle, b.input("x", (2,)))
    first = b.read_variable(handle, dtype="float32", shape=(2,))
    b.assign_variable(handle, b.add(first, b.add(*(b.random_uniform([2], seed=1, seed2=2) for _ in "ab"))))
    model = b.build(b.sub(b.read_variable(handle, dtype="float32", shape=(2,)), first))
    assert kinds(optimize(model).main) == kinds(model.main)


def test_a_model_with_unseeded_random_numbers_is_checked_and_stays_unseeded():
    b = Builder("tflite")
    result = optimize(b.build((b.input("x", (4,)) + b.random_uniform([4])) * 1))
    assert kinds(result.main) == "RANDOM_UNIFORM ADD"
    assert result.main.operators[0].options == {"seed": 0, "seed2": 0}


def fully_convolutional():
    """As converters write it, with sizes of 1 that its window does not fit."""
    b = Builder("tflite")
    model = b.build(b.relu(conv(b, b.input("image", (1, -1, -1, 4)))))
    model.main.operators[0].options["padding"] = "VALID"
    return model


@pytest.mark.parametrize("target", [None, "micro"])
def test_placeholders_for_dynamic_dimensions_are_not_called_invalid(target):
    with pytest.raises(CircletoolError, match=r"stores for .*dynamic dimensions.*--input-shape"):
        optimize(fully_convolutional(), target)
    assert kinds(optimize(fully_convolutional(), target, input_shapes={0: (1, 5, 5, 4)}).main) == "CONV_2D"


def test_an_image_does_not_shrink_to_its_placeholder_in_silence():
    with pytest.warns(CircletoolWarning, match=r"input 'x' is now float32\[1,1,1,4\]"):
        optimized(conv, shape=(1, -1, -1, 4), target="micro")


def test_long_chains_collapse_without_recursion():
    b = Builder("tflite")
    x, shape = b.input("x", (2, 3)), b.constant([3, 2])
    for _ in range(600):
        x, shape = b.transpose(x, [1, 0]), b.abs(shape)
    model = b.build(b.reshape(x, [3, 2]))
    model.main.operators[-1].inputs[1] = shape
    assert kinds(optimize(model).main) == "RESHAPE"


def test_a_channels_first_graph_is_refused_even_without_the_check():
    b = Builder()
    model = b.build(b.add(b.conv_2d(b.input("x", (1, 4, 4, 4)), values(4, 1, 1, 4)), values(4)))
    model.main.extras["deprecated_data_format"] = "CHANNELS_FIRST"
    with pytest.raises(UnsupportedError, match="CHANNELS_FIRST"):
        optimize(model, check=False)
