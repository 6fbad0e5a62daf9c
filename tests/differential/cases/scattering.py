import numpy as np

from tests.differential.draw import case
from tests.differential.movement import TYPES, data, ints, like, operator


@case("SCATTER_ND", "float32", "int8", "uint8", "int32", "int64", "bool")
def scatter_nd(draw, kind, dtype):
    shape, outer = draw.shape(1, 4, largest=4), draw.shape(1, 2, largest=3)
    depth = draw.integer(1, len(shape))
    indices = draw.rng.integers(0, shape[:depth], (*outer, depth)).tolist()
    return operator(draw, kind, indices, data(draw, (*outer, *shape[depth:]), dtype), list(shape))


@case("SPARSE_TO_DENSE", "float32", "int8", "uint8", "int32", "int64")
def sparse_to_dense(draw, kind, dtype):
    rank = draw.choice(0, 1, 2, 2)
    shape, count = draw.shape(1, 4 if rank == 2 else 1, largest=4), draw.integer(1, 6) if rank else 1
    indices = draw.rng.integers(0, shape, (count, len(shape))).reshape((count, len(shape))[:rank])
    values = data(draw, draw.choice((), (count,)), dtype)
    return operator(draw, kind, ints(draw, indices), ints(draw, shape), values, like(draw, values, ()))


@case("MATRIX_DIAG", *TYPES[:6])
def matrix_diag(draw, kind, dtype):
    return draw.operator(kind, data(draw, draw.shape(), dtype))


@case("MATRIX_SET_DIAG", *TYPES[:6])
def matrix_set_diag(draw, kind, dtype):
    x = data(draw, draw.shape(2), dtype)
    return draw.operator(kind, x, like(draw, x, (*x.shape[:-2], min(x.shape[-2:]))))


@case("SEGMENT_SUM", "float32", "int32")
def segment_sum(draw, kind, dtype):
    x = data(draw, draw.shape(), dtype)
    steps = [draw.choice(0, 0, 0, 1, 1, 1, 2) for _ in range(x.shape[0] - 1)]
    return operator(draw, kind, x, np.cumsum([0, *steps], dtype=np.int32))


@case("UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", "float32", "int32")
def unsorted_segment(draw, kind, dtype):
    x, count = data(draw, draw.shape(largest=4), dtype), draw.integer(1, 5)
    ids = draw.values(x.shape[: draw.integer(0, len(x.shape))], "int32", -1, count - 1)
    return operator(draw, kind, x, ids, draw.choice(count, [count]))
