from math import prod

from tests.differential.draw import case
from tests.differential.movement import data, operator

TYPES = ("float32", "int8", "uint8", "int16", "int32", "int64")


@case("BATCH_TO_SPACE_ND", *TYPES)
def batch_to_space_nd(draw, kind, dtype):
    block = draw.shape(1, 2, largest=3)
    space = [draw.integer(1, 4) for _ in block]
    crops = []
    for size, factor in zip(space, block, strict=True):
        before = draw.integer(0, size * factor - 1)
        crops.append([before, draw.integer(0, size * factor - 1 - before)])
    x = data(draw, (draw.integer(1, 2) * prod(block), *space, draw.integer(1, 3)), dtype)
    return operator(draw, kind, x, list(block), crops)


@case("SPACE_TO_BATCH_ND", *TYPES)
def space_to_batch_nd(draw, kind, dtype):
    block = draw.shape(1, 2, largest=3)
    pads = draw.choice(True, True, False)
    space = [draw.integer(1, 6) if pads else factor * draw.integer(1, 3) for factor in block]
    paddings = []
    for size, factor in zip(space, block, strict=True):
        before = draw.integer(0, 3) * pads
        paddings.append([before, (-(size + before) % factor + draw.choice(0, factor)) * pads])
    if any(map(any, paddings)):
        draw.distrust("micro", "it pads with a value that it never sets")
    x = data(draw, (draw.integer(1, 2), *space, draw.integer(1, 3)), dtype)
    return operator(draw, kind, x, list(block), paddings)


@case("SPACE_TO_DEPTH DEPTH_TO_SPACE", "float32", "int8", "uint8", "int32", "int64")
def exchange(draw, kind, dtype):
    block = draw.integer(1, 3)
    factors = (1, block, block, 1) if kind == "SPACE_TO_DEPTH" else (1, 1, 1, block**2)
    return draw.operator(kind, data(draw, [draw.integer(1, 3) * f for f in factors], dtype), block_size=block)
