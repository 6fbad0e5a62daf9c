from math import prod

from tests.differential.draw import case


@case("BATCH_TO_SPACE_ND", "float32", "int8", "uint8", "int16", "int32", "int64")
def batch_to_space_nd(draw, kind, dtype):
    block = draw.shape(1, 2, largest=3)
    space = [draw.integer(1, 4) for _ in block]
    crops = []
    for size, factor in zip(space, block, strict=True):
        before = draw.integer(0, size * factor - 1)
        crops.append([before, draw.integer(0, size * factor - 1 - before)])
    x = draw.input((draw.integer(1, 2) * prod(block), *space, draw.integer(1, 3)), dtype, draw.quantization(dtype))
    return draw.operator(kind, x, list(block), crops)
