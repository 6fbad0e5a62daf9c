from dataclasses import dataclass, replace

import numpy as np

from circletool import DType, Quantization
from circletool.ir import Tensor
from tests.differential.cases.recurrent import auxiliary_input, real_options, real_weights, sequence_shape
from tests.differential.draw import case

CELL_SCALES = [2.0**exponent for exponent in range(-15, -8)]


@dataclass
class Form:
    cells: int
    width: int
    input_gate: bool = True
    peepholes: bool = False
    projection: bool = False
    norms: bool = False

    @classmethod
    def drawn(cls, draw, plain):
        cells = draw.choice(draw.integer(1, 8), draw.integer(3, 20))
        if plain:
            return cls(cells, cells)
        projection = draw.flag()
        width = draw.choice(cells, draw.integer(1, 8)) if projection else cells
        return cls(cells, width, draw.flag(), draw.flag(), projection, cells > 3 and draw.flag())

    def per_gate(self, make, present=True, count=4):
        return [make() if present and (index or self.input_gate) else None for index in range(count)]

    def operands(self, draw, features, matrix, peephole, bias, recurrent_shape=None):
        """Those from the input gate's weights to the projection's bias."""
        return [
            *self.per_gate(lambda: matrix((self.cells, features))),
            *self.per_gate(lambda: matrix(recurrent_shape or (self.cells, self.width))),
            *self.per_gate(lambda: peephole((self.cells,)), self.peepholes, count=3),
            *self.per_gate(lambda: bias((self.cells,))),
            matrix((self.width, self.cells)) if self.projection else None,
            bias((self.width,)) if self.projection and draw.flag() else None,
        ]


def clips(draw):
    return {name: draw.choice(0.0, draw.log_uniform(0.1, 10)) for name in ("cell_clip", "proj_clip")}


def real_operands(draw, form, features, variant, diagonal=False):
    def weights(shape):
        return real_weights(draw, shape, "float32" if diagonal and len(shape) == 1 else variant)

    def peephole(shape):
        return real_weights(draw, shape, variant)

    def bias(shape):
        return real_weights(draw, shape, "float32")

    return form.operands(draw, features, weights, peephole, bias, (form.cells,) if diagonal else None)


def real_states(draw, form, batch, name=""):
    sizes = {"hidden": form.width, "cell": form.cells}
    return [draw.builder.variable(name + state, (batch, size)) for state, size in sizes.items()]


def lstm_options(draw):
    """Not NONE, for which LiteRT reads stale memory, nor SIGN_BIT, which turns on the sign of a zero."""
    activation = draw.choice("TANH", "TANH", "TANH", "RELU", "RELU6", "RELU_N1_TO_1")
    return real_options(draw) | clips(draw) | {"fused_activation_function": activation}


@case("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", "float32", "hybrid", "hybrid-uint8")
def real_lstm(draw, kind, variant):
    options, form = lstm_options(draw), Form.drawn(draw, plain=variant == "float32" and draw.flag())
    (leading, batch), features = sequence_shape(draw, kind, options), draw.integer(1, 20)
    diagonal = kind != "LSTM" and not form.projection and draw.integer(0, 4) == 0
    if diagonal:
        options["diagonal_recurrent_tensors"] = True
    if options["fused_activation_function"] != "TANH":
        draw.distrust("micro", "it leaves the cell gate unwritten for any activation but TANH")
    if variant != "float32":
        draw.distrust("micro", "it reads 8-bit weights as floats")
    if form.norms:
        draw.rtol = draw.atol = 1e-4
    x = draw.input((*leading, features), "float32")
    operands = real_operands(draw, form, features, variant, diagonal)
    norms = form.per_gate(lambda: real_weights(draw, (form.cells,), "float32"), form.norms)
    return draw.operator(kind, x, *operands, *real_states(draw, form, batch), *norms, **options)


@case("BIDIRECTIONAL_SEQUENCE_LSTM", "float32", "hybrid", "hybrid-uint8")
def bidirectional_lstm(draw, kind, variant):
    options = lstm_options(draw) | {"merge_outputs": draw.flag()}
    (leading, batch), features = sequence_shape(draw, kind, options), draw.integer(1, 20)
    x = draw.input((*leading, features), "float32")
    if options["merge_outputs"] and batch > 1 and not options["time_major"]:
        draw.distrust("litert", "it steps through the hidden state by the merged width, and so past its end")
    aux, weighted = auxiliary_input(draw, leading, features)
    operands, states, aux_weights = [], [], []
    forward = Form.drawn(draw, plain=False)
    backward = replace(forward, input_gate=draw.flag(), peepholes=draw.flag())
    for name, form in (("fw_", forward), ("bw_", backward)):
        operands += real_operands(draw, form, features, variant)
        states += real_states(draw, form, batch, name)
        shape = (form.cells, aux.shape[-1] if aux else 0)
        aux_weights += form.per_gate(lambda shape=shape: real_weights(draw, shape, variant), weighted)
    return draw.operator(kind, x, *operands, *states, aux, *aux_weights, **options)


@case("LSTM", "int8-variants")
@case("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8", "int8-variants", "int16")
def integer_lstm(draw, kind, variant):
    dtype, plain = variant.removesuffix("-variants"), not variant.endswith("-variants")
    options, form = clips(draw), Form.drawn(draw, plain)
    (leading, batch), features = sequence_shape(draw, kind, options), draw.integer(1, 40)
    draw.steps, form.width = 3, min(form.width, form.cells) if form.peepholes else form.width
    odd = variant == "int8" and draw.flag()

    def symmetric(shape, dtype, least, most):
        scale = draw.log_uniform(least, most) / np.iinfo(dtype).max
        return draw.constant(shape, dtype, Quantization(scale, odd * draw.integer(-3, 3)), -np.iinfo(dtype).max)

    def bias(shape):
        most = 10**4 if dtype == "int8" else 10**6
        return draw.constant(shape, "int32" if dtype == "int8" else "int64", None, -most, most)

    x = draw.input((*leading, features), dtype, draw.quantization(dtype, 1, 10))
    operands = form.operands(
        draw,
        features,
        lambda shape: symmetric(shape, "int8", 0.1, 2),
        lambda shape: symmetric(shape, "int16", 0.1, 1),
        bias,
    )
    norms = form.per_gate(lambda: symmetric((form.cells,), "int16", 0.2, 2), form.norms)
    result = draw.quantization(dtype, 1, 4)
    cell_scale = draw.choice(*CELL_SCALES)
    if (odd or dtype == "int16") and draw.flag():
        cell_scale = draw.choice(2.0 ** draw.integer(-18, -4), draw.log_uniform(2**-16, 2**-8))
    if cell_scale not in CELL_SCALES:
        draw.distrust("litert", "it has no tanh for a cell of this scale, and goes on without an error")
    hidden = draw.builder.variable("hidden", (batch, form.width), dtype, result)
    cell = draw.builder.variable("cell", (batch, form.cells), "int16", Quantization(cell_scale))
    sums = [Quantization(draw.log_uniform(2**-13, 2**-9)) for _ in range(4)]
    unprojected = draw.quantization("int8", 1, 4) if form.projection or draw.flag() else result
    intermediates = [Tensor("", DType.INT16, (0,), scale) for scale in sums] + [
        Tensor("", DType.INT8, (0,), unprojected)
    ]
    if dtype == "int16":
        intermediates = []
    elif odd and draw.integer(0, 3) == 0 and cell_scale in CELL_SCALES:
        intermediates[0].shape = (1,)
    return draw.operator(kind, x, *operands, hidden, cell, *norms, intermediates=intermediates, **options)


@case("LSTM", "basic-float32", "basic-uint8")
def basic_lstm(draw, kind, variant):
    batch, features, cells = draw.integer(1, 3), draw.integer(1, 20), draw.integer(1, 12)
    shape, draw.steps = (4 * cells, features + cells), 3
    if variant == "basic-float32":
        activations = memory = ("float32", None)
        weights, bias = real_weights(draw, shape, "float32"), real_weights(draw, shape[:1], "float32")
    else:
        activations, memory = ("uint8", Quantization(2**-7, 128)), ("int16", Quantization(2**-11))
        scale = draw.log_uniform(0.002, 0.05)
        weights = draw.constant(shape, "uint8", Quantization(scale, draw.integer(64, 192)))
        bias = draw.constant(shape[:1], "int32", Quantization(scale / 128), -20000, 20000)
    x = draw.input((batch, features), *activations)
    hidden = draw.input((batch, cells), *activations)
    cell = (
        draw.builder.variable("cell", (batch, cells), *memory) if draw.flag() else draw.input((batch, cells), *memory)
    )
    return draw.operator(kind, x, hidden, weights, bias, cell, kernel_type="BASIC")
