from tests.differential.draw import case
from tests.differential.movement import TYPES, any_shape, data, either_end, ints, like, operator


@case("CONCATENATION", *TYPES, "uint32")
def concatenation(draw, kind, dtype):
    shape = list(any_shape(draw, 1))
    axis, quantization, parts = draw.integer(0, len(shape) - 1), draw.quantization(dtype), []
    for _ in range(draw.integer(1, 4)):
        shape[axis] = draw.choice(0, 1, 1, 2, 2, 3, 4)
        own = draw.quantization(dtype) if dtype != "int8" and draw.flag() else quantization
        parts.append(draw.input(tuple(shape), dtype, own))
    return draw.operator(kind, *parts, axis=either_end(draw, axis, len(shape)), quantization=quantization)


@case("PACK", *TYPES[:6], "uint32")
def pack(draw, kind, dtype):
    first = data(draw, any_shape(draw, 0, 4), dtype)
    parts = [first, *(like(draw, first, first.shape) for _ in range(draw.integer(0, 3)))]
    return draw.operator(kind, *parts, axis=draw.integer(-len(first.shape) - 1, len(first.shape)))


@case("UNPACK", *TYPES[:5], "bool", "float16")
def unpack(draw, kind, dtype):
    shape = draw.shape(1, 5, largest=4)
    return draw.operator(kind, data(draw, shape, dtype), axis=draw.integer(-len(shape), len(shape) - 1))


@case("SPLIT", *TYPES[:6])
def split(draw, kind, dtype):
    shape, count = list(any_shape(draw, 1)), draw.integer(1, 4)
    axis = draw.integer(-len(shape), len(shape) - 1)
    shape[axis] *= count
    return operator(draw, kind, draw.choice(axis, [axis]), data(draw, shape, dtype), num_splits=count)


@case("SPLIT_V", *TYPES[:6])
def split_v(draw, kind, dtype):
    shape, sizes = list(any_shape(draw, 1)), [draw.choice(0, 1, 1, 2, 3, 4) for _ in range(draw.integer(1, 4))]
    axis = draw.integer(-len(shape), len(shape) - 1)
    shape[axis] = sum(sizes)
    if draw.flag():
        sizes[draw.integer(0, len(sizes) - 1)] = -1
    return operator(draw, kind, data(draw, shape, dtype), ints(draw, sizes), axis)
