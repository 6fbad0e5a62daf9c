import numpy as np

from tests.differential.draw import case
from tests.differential.movement import TYPES, any_shape, data, like, operator


def _with_ties(draw, shape, dtype):
    values = draw.values(shape, dtype)
    common = draw.values((3,), dtype)
    common[0] = 0
    return draw.given(
        np.where(draw.values(shape, "bool"), values, draw.rng.choice(common, shape)), draw.quantization(dtype)
    )


@case("SELECT", *TYPES, "uint32")
def select(draw, kind, dtype):
    x = data(draw, any_shape(draw), dtype)
    return draw.operator(kind, draw.input(draw.choice(x.shape, x.shape[:1], ()), "bool"), x, like(draw, x, x.shape))


@case("SELECT_V2", *TYPES, "uint32")
def select_v2(draw, kind, dtype):
    shapes = draw.broadcast_shapes(3, most_rank=5)
    x = data(draw, shapes[1], dtype)
    return draw.operator(kind, draw.input(shapes[0], "bool"), x, like(draw, x, shapes[2]))


@case("WHERE", "bool", "float32", "int8", "uint8", "int32", "int64", "uint32")
def where(draw, kind, dtype):
    return draw.operator(kind, _with_ties(draw, any_shape(draw, 1), dtype))


@case("UNIQUE", *TYPES[:6])
def unique(draw, kind, dtype):
    return draw.operator(
        kind, _with_ties(draw, draw.shape(1, 1, 30), dtype), idx_out_type=draw.choice("INT32", "INT64")
    )


@case("TOPK_V2", *TYPES[:6])
def top_k(draw, kind, dtype):
    x = _with_ties(draw, (*draw.shape(0, 2, 3), draw.integer(1, 30)), dtype)
    k = np.array(draw.integer(0, x.shape[-1]), draw.choice("int32", "int16"))
    return operator(draw, kind, x, k, dtype=[None, draw.choice("int32", "int16")])


@case("BUCKETIZE", "float32", "float64", "int32", "int64")
def bucketize(draw, kind, dtype):
    base = draw.choice(0, 2**24)
    boundaries = np.sort(draw.rng.integers(-8, 8, draw.integer(1, 6))) / 2 + base
    values = (draw.rng.integers(-20, 20, draw.shape(0)) / 4 + base).astype(dtype)
    return draw.operator(kind, draw.given(np.asarray(values)), boundaries=np.float32(boundaries).tolist())
