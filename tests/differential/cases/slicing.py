import numpy as np

from tests.differential.draw import case
from tests.differential.movement import TYPES, any_shape, data, ints, like, operator


@case("SLICE", *TYPES, "uint32")
def slice_(draw, kind, dtype):
    shape = any_shape(draw, 1)
    begin = [draw.integer(0, max(size - 1, 0)) for size in shape]
    sizes = [
        draw.choice(-1, draw.integer(min(size, 1), size - start)) for size, start in zip(shape, begin, strict=True)
    ]
    return operator(draw, kind, data(draw, shape, dtype), *ints(draw, [begin, sizes]))


@case("STRIDED_SLICE", *TYPES, "uint32")
def strided_slice(draw, kind, dtype):
    shape = draw.shape(1, 4, largest=5)
    entries = list(shape[: draw.choice(len(shape), len(shape), draw.integer(1, len(shape)))])
    if not draw.integer(0, 4):
        first = draw.integer(0, len(shape))
        entries = [*shape[:first], "ellipsis_mask", *shape[draw.integer(first, len(shape)) :]]
        if len(entries) > len(shape):
            draw.distrust("litert", "it lets an ellipsis that stands for no axis take one, and drops the last entry")
    if not draw.integer(0, 4):
        entries.insert(draw.integer(0, len(entries)), "new_axis_mask")
    masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
    rows = []
    for bit, size in enumerate(entries):
        if isinstance(size, str):
            chosen, row = [size], (0, 0, 1)
        elif not draw.integer(0, 5):
            index = draw.integer(-size, size - 1)
            chosen, row = ["shrink_axis_mask", *draw.choice([], [], ["begin_mask"])], (index, index + 1, 1)
        else:
            chosen, row = [mask for mask in ("begin_mask", "end_mask") if not draw.integer(0, 2)], _window(draw, size)
        rows.append(row)
        for mask in chosen:
            masks[mask] |= 1 << bit
    return operator(draw, kind, data(draw, shape, dtype), *np.int32(rows).T, **masks)


def _window(draw, size):
    """Seldom empty, and often past the ends."""
    low = draw.integer(0, size - 1)
    high, step = draw.integer(low, size + 1), draw.choice(1, 1, 2, 3, -1, -2)
    start, stop = (low, high + draw.choice(0, 1, 1, 1)) if step > 0 else (high, low - 1)
    return *(at - size if at < 0 or (at < size and draw.flag()) else at for at in (start, stop)), step


@case("STRIDED_SLICE", "offset")
def strided_slice_with_offset(draw, kind, _):
    shape, rows = draw.shape(1, 4), []
    for size in shape:
        start = draw.integer(0, size - 1)
        backwards = start > 0 and draw.flag()
        length = -draw.integer(1, start) if backwards else draw.integer(1, size - start)
        rows.append((draw.choice(start, start - size), length, draw.integer(1, 2) * np.sign(length)))
    return operator(draw, kind, data(draw, shape, "float32"), *np.int32(rows).T, offset=True)


@case("DYNAMIC_UPDATE_SLICE", *TYPES)
def dynamic_update_slice(draw, kind, dtype):
    x = data(draw, draw.shape(1, 5, largest=4), dtype)
    update = like(draw, x, [draw.integer(1, size) for size in x.shape])
    return operator(draw, kind, x, update, ints(draw, [draw.integer(-1, size) for size in x.shape]))
