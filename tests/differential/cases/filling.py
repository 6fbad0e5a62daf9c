import numpy as np

from tests.differential.draw import case
from tests.differential.movement import TYPES, any_shape, data, ints, like, operator


@case("FILL", *TYPES)
def fill(draw, kind, dtype):
    return operator(draw, kind, ints(draw, any_shape(draw)), data(draw, (), dtype))


@case("ZEROS_LIKE", "float32", "int8", "int32", "int64")
def zeros_like(draw, kind, dtype):
    return draw.operator(kind, data(draw, any_shape(draw), dtype))


@case("BROADCAST_TO", *TYPES, "uint32", "complex64")
def broadcast_to(draw, kind, dtype):
    shape = any_shape(draw, 1, 6)
    x = data(draw, [draw.choice(1, size) for size in shape[draw.integer(0, len(shape)) :]], dtype)
    return operator(draw, kind, x, ints(draw, shape))


@case("TILE", *TYPES)
def tile(draw, kind, dtype):
    x = data(draw, any_shape(draw, 0, 4), dtype)
    return operator(draw, kind, x, ints(draw, [draw.choice(1, 1, 2, 3, draw.integer(0, 3)) for _ in x.shape]))


@case("RANGE", "float32", "int32", "int64")
def range_(draw, kind, dtype):
    start, limit = draw.values((2,), dtype)
    step = draw.log_uniform(0.01, 3) if dtype == "float32" else draw.integer(1, 300)
    draw.rtol = draw.atol = 0
    return operator(draw, kind, *np.array([start, limit, step if limit >= start else -step], dtype))


@case("ONE_HOT", "float32", "int8", "uint8", "int32", "int64", "bool")
def one_hot(draw, kind, dtype):
    depth, on = draw.integer(1, 5), data(draw, (), dtype)
    indices = draw.input(any_shape(draw, 0, 3), draw.choice("int32", "int64"), None, -2, depth + 1)
    return operator(draw, kind, indices, depth, on, like(draw, on, ()), axis=draw.integer(-1, len(indices.shape)))
