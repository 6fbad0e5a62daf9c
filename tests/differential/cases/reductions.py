from math import prod

import numpy as np

from circletool import Quantization
from tests.differential.draw import case

QUANTIZED = ("int8", "uint8", "int16")


def some_axes(draw, rank):
    """Negative, repeated, none at all, or a scalar."""
    axes = [draw.integer(-rank, rank - 1) for _ in range(draw.choice(1, 1, 2, 2, 3, 0))]
    return np.array(axes[0] if len(axes) == 1 and draw.flag() else axes, np.int32)


@case("MEAN SUM REDUCE_MAX REDUCE_MIN", "float32", "int32", "int64", *QUANTIZED)
@case("REDUCE_ANY REDUCE_ALL REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM", "bool")
def reduction(draw, kind, dtype):
    draw.aim_at_ties()
    shape, source = draw.shape(1, 5), draw.quantization(dtype)
    axes = [1, 2] if len(shape) == 4 and draw.flag() else some_axes(draw, len(shape))
    result = draw.choice(source, draw.quantization(dtype, 1, 100)) if kind in ("MEAN", "SUM") else None
    draw.atol = 1e-4
    return draw.operator(kind, draw.input(shape, dtype, source), axes, quantization=result, keep_dims=draw.flag())


@case("REDUCE_PROD", "float32", "int32", "int64", "int8", "int16")
def reduce_prod(draw, kind, dtype):
    draw.aim_at_ties()
    shape, source = draw.shape(1, 3, largest=3), draw.quantization(dtype, 1, 4)
    axes = some_axes(draw, len(shape))
    result = source and Quantization(draw.quantization(dtype, 1, 8).scale, source.zero_point)
    bounds = (-2, 2) if dtype in ("int32", "int64") else ()
    if source and prod(shape[axis] for axis in set(axes.ravel() % len(shape))) > 6:
        axes = [0]
    x = draw.input(shape, dtype, source, *bounds)
    return draw.operator(kind, x, axes, quantization=result, keep_dims=draw.flag())


@case("ARG_MAX ARG_MIN", "float32", "int8", "uint8", "int32", "bool")
def position(draw, kind, dtype):
    shape = draw.shape()
    axis = np.full(draw.choice((), (1,)), draw.integer(-len(shape), len(shape) - 1), draw.choice("int32", "int64"))
    x = draw.input(shape, dtype, draw.quantization(dtype), *draw.choice((), (0, 3)))
    return draw.operator(kind, x, axis, output_type=draw.choice("INT32", "INT64"))


@case("CUMSUM", "float32", "int8", "int32", "int64")
def cumsum(draw, kind, dtype):
    draw.aim_at_ties()
    shape = draw.shape()
    x, axis = draw.input(shape, dtype, draw.quantization(dtype)), draw.integer(-len(shape), len(shape) - 1)
    result = draw.quantization(dtype, 2, 100)
    return draw.operator(kind, x, axis, quantization=result, exclusive=draw.flag(), reverse=draw.flag())


@case("L2_NORMALIZATION", "float32", "int8", "uint8")
def l2_normalization(draw, kind, dtype):
    shape = (*draw.shape(0, 3), draw.choice(draw.integer(1, 4), draw.integer(1, 200)))
    bounds = draw.choice((), (), (0, 0), (-1e-7, 1e-7)) if dtype == "float32" else ()
    return draw.operator(kind, draw.input(shape, dtype, draw.quantization(dtype), *bounds))


@case("LOCAL_RESPONSE_NORMALIZATION", "float32")
def local_response_normalization(draw, kind, dtype):
    options = {name: draw.log_uniform(0.1, 2) for name in ("bias", "alpha", "beta")}
    shape, radius = draw.shape(4, 4, largest=8), draw.integer(0, 12)
    if radius < shape[-1]:
        draw.distrust("litert", "its reference kernel, unlike its default one, drops the window's last channel")
    return draw.operator(kind, draw.input(shape, dtype), radius=radius, **options)


@case("RMS_NORM", "float32")
def rms_norm(draw, kind, dtype):
    draw.oracles = ["onert"]
    shape = draw.shape(3, 4)
    gamma = draw.constant(draw.choice(shape[-1:], (1,)), dtype)
    return draw.operator(kind, draw.input(shape, dtype), gamma, epsilon=draw.log_uniform(1e-6, 0.1))
