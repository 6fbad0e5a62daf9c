import numpy as np

from tests.differential.draw import case
from tests.differential.movement import TYPES, any_shape, data, ints, like, operator


@case("PAD PADV2", *TYPES)
def pad(draw, kind, dtype):
    x = data(draw, any_shape(draw), dtype)
    paddings = ints(draw, draw.rng.choice([0, 0, 1, 2, 3], (len(x.shape), 2)))
    if kind == "PADV2":
        return operator(draw, kind, x, paddings, like(draw, x, draw.choice((), (1,))))
    (y,) = operator(draw, kind, x, paddings)
    y.quantization = draw.choice(y.quantization, draw.quantization(dtype))
    return [y]


@case("MIRROR_PAD", *TYPES[:6])
def mirror_pad(draw, kind, dtype):
    shape, mode = draw.shape(1, 5, largest=4), draw.choice("REFLECT", "SYMMETRIC")
    paddings = draw.rng.integers(0, np.array(shape)[:, None] + (mode == "SYMMETRIC"), (len(shape), 2))
    return operator(draw, kind, data(draw, shape, dtype), ints(draw, paddings), mode=mode)


@case("DILATE", *TYPES, "uint32", "float64")
def dilate(draw, kind, dtype):
    x = data(draw, any_shape(draw, 1, 4), dtype)
    return operator(draw, kind, x, [draw.integer(1, 3) for _ in x.shape], like(draw, x, ()))
