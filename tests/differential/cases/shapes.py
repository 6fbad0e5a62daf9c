import numpy as np

from tests.differential.draw import case
from tests.differential.movement import TYPES, any_shape, data, either_end, ints, operator


@case("RESHAPE", *TYPES, "complex64")
def reshape(draw, kind, dtype):
    x = data(draw, any_shape(draw), dtype)
    shape = draw.rng.permutation([*x.shape, *[1] * draw.integer(0, 1)]).tolist()
    if len(shape) > 1 and draw.flag():
        shape[:2] = [shape[0] * shape[1]]
    if shape and draw.flag() and (x.type.size or shape[-1] == 0):
        shape[-1] = -1
    return operator(draw, kind, x, shape) if draw.flag() else draw.operator(kind, x, new_shape=shape)


@case("SQUEEZE", *TYPES)
def squeeze(draw, kind, dtype):
    shape = [draw.choice(1, size) for size in any_shape(draw)]
    axes = [either_end(draw, axis, len(shape)) for axis, size in enumerate(shape) if size == 1 and draw.flag()]
    return draw.operator(kind, data(draw, shape, dtype), squeeze_dims=axes)


@case("EXPAND_DIMS", *TYPES)
def expand_dims(draw, kind, dtype):
    shape = any_shape(draw, 0, 4)
    axis = draw.integer(-len(shape) - 1, len(shape))
    return operator(draw, kind, data(draw, shape, dtype), ints(draw, draw.choice(axis, [axis])))


@case("TRANSPOSE", *TYPES)
def transpose(draw, kind, dtype):
    shape = any_shape(draw, 0, 6)
    if not shape:
        draw.distrust("litert", "it leaves a scalar result unset")
    order = draw.rng.permutation(len(shape)).tolist()
    order = draw.choice(order, order, [either_end(draw, axis, len(shape)) for axis in order])
    return operator(draw, kind, data(draw, shape, dtype), order)


@case("SHAPE RANK", *TYPES)
def describe(draw, kind, dtype):
    options = {"out_type": draw.choice("INT32", "INT64")} if kind == "SHAPE" else {}
    return draw.operator(kind, data(draw, any_shape(draw), dtype), **options)


@case("BROADCAST_ARGS", "int32", "int64")
def broadcast_args(draw, kind, dtype):
    return operator(draw, kind, *(np.array(shape, dtype) for shape in draw.broadcast_shapes(most_rank=5)))
