import numpy as np

from circletool import Quantization
from tests.differential.draw import case

ACTIVATIONS = ("TANH", "TANH", "NONE", "RELU", "RELU6", "RELU_N1_TO_1", "SIGN_BIT")


def real_weights(draw, shape, variant):
    """Small enough that the state neither grows nor magnifies rounding errors."""
    bound = 1 / np.sqrt(shape[-1] if len(shape) == 2 else 4)
    if variant == "float32":
        return draw.constant(shape, "float32", None, -bound, bound)
    stored = draw.values(shape, "int8", -127, 127).view("uint8" if variant == "hybrid-uint8" else "int8")
    return draw.builder.constant(stored, None, Quantization(draw.log_uniform(bound / 3, bound) / 127))


def sequence_shape(draw, kind, options):
    """The input's axes before the features, and the batch size. A sequence's layout goes into the options."""
    time, batch = draw.integer(1, 5), draw.integer(1, 3)
    if "SEQUENCE" not in kind:
        return (batch,), batch
    options["time_major"] = draw.flag()
    return (time, batch) if options["time_major"] else (batch, time), batch


def real_options(draw):
    draw.steps = 3
    return {"fused_activation_function": draw.choice(*ACTIVATIONS), "asymmetric_quantize_inputs": draw.flag()}


def auxiliary_input(draw, leading, features):
    """The input, if any, and whether it has weights of its own."""
    mode = draw.choice("none", "weighted", "backward")
    # LiteRT steps through the auxiliary input by the size of the main one.
    return None if mode == "none" else draw.input((*leading, features), "float32"), mode == "weighted"


def rnn_operands(draw, variant, batch, features, name):
    units = draw.integer(1, 8)
    weights = [real_weights(draw, (units, size), variant) for size in (features, units)]
    return [*weights, real_weights(draw, (units,), "float32"), draw.builder.variable(name, (batch, units))]


@case("RNN UNIDIRECTIONAL_SEQUENCE_RNN", "float32", "hybrid", "hybrid-uint8")
def rnn(draw, kind, variant):
    options = real_options(draw)
    (leading, batch), features = sequence_shape(draw, kind, options), draw.integer(1, 20)
    x = draw.input((*leading, features), "float32")
    return draw.operator(kind, x, *rnn_operands(draw, variant, batch, features, "state"), **options)


@case("BIDIRECTIONAL_SEQUENCE_RNN", "float32", "hybrid", "hybrid-uint8")
def bidirectional_rnn(draw, kind, variant):
    options = real_options(draw) | {"merge_outputs": draw.flag()}
    (leading, batch), features = sequence_shape(draw, kind, options), draw.integer(1, 20)
    x = draw.input((*leading, features), "float32")
    forward, backward = (rnn_operands(draw, variant, batch, features, name) for name in ("forward", "backward"))
    aux, weighted = auxiliary_input(draw, leading, features)
    if options["time_major"] and variant != "float32" and leading[0] > 1:
        draw.distrust("litert", "it goes through the whole sequence once for each of its steps")
    if aux and not (weighted or options["time_major"]):
        draw.distrust("litert", "its backward direction reads x instead of the auxiliary input")
    aux_weights = [
        real_weights(draw, (weights.shape[0], aux.shape[-1]), variant) if weighted else None
        for weights in (forward[0], backward[0])
    ]
    return draw.operator(kind, x, *forward, *backward, aux, *aux_weights, **options)


@case("SVDF", "float32", "hybrid", "hybrid-uint8", "int8", "int8-state")
def svdf(draw, kind, variant):
    batch, features, units, rank, memory = (draw.integer(1, most) for most in (3, 20, 6, 3, 5))
    options, filters = real_options(draw) | {"rank": rank}, units * rank
    draw.steps = memory + 2
    if not variant.startswith("int8"):
        x = draw.input((batch, features), "float32")
        weights = [real_weights(draw, (filters, size), variant) for size in (features, memory)]
        bias = draw.choice(None, real_weights(draw, (units,), "float32"))
        state = draw.builder.variable("state", (batch, filters * memory))
        return draw.operator(kind, x, *weights, bias, state, **options)

    state_type = "int8" if variant == "int8-state" else "int16"
    draw.aim_at_ties()
    if state_type == "int8":
        draw.distrust("litert", "it reads an int8 state as int16")
    x = draw.input((batch, features), "int8", draw.quantization("int8", 1, 4))
    feature_scale = draw.tie_scale() if draw.on_ties else draw.log_uniform(0.002, 0.01)
    feature_weights = draw.constant((filters, features), "int8", Quantization(feature_scale))
    most = 3 if draw.on_ties else min(np.iinfo(state_type).max, 4000)
    time_scale = draw.tie_scale() if draw.on_ties else draw.log_uniform(0.2, 1) / most
    time_weights = draw.constant((filters, memory), state_type, Quantization(time_scale), -most, most)
    state = draw.builder.variable("state", (batch, filters * memory), state_type, draw.quantization(state_type, 4, 30))
    sums = Quantization(state.quantization.scale * time_weights.quantization.scale)
    bias = draw.constant((units,), "int32", sums, -most * most, most * most) if draw.integer(0, 3) else None
    options["fused_activation_function"] = draw.choice("RELU", "RELU", "NONE")
    result = draw.quantization("int8", 4, 30)
    return draw.operator(kind, x, feature_weights, time_weights, bias, state, quantization=result, **options)
