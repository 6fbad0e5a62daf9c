from tests.differential.draw import case
from tests.differential.movement import data, operator


@case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "float32", "int8", "uint8", "int16")
def resize(draw, kind, dtype):
    largest = draw.choice(4, 12, 40)
    x = data(draw, (draw.integer(1, 2), *draw.shape(2, 2, largest), draw.integer(1, 3)), dtype)
    size = draw.choice([2 * side for side in x.shape[1:3]], *[list(draw.shape(2, 2, draw.choice(8, 40, 120)))] * 4)
    align_corners = draw.flag()
    half_pixel_centers = draw.flag() and not (align_corners and kind == "RESIZE_BILINEAR")
    if kind == "RESIZE_BILINEAR" and dtype in ("int8", "int16"):
        for old, new in zip(x.shape[1:3], size, strict=True):
            corners = align_corners and new > 1
            step = int(1024 * (old - corners) / (new - corners) + 0.5)
            if step * (new - 1) + (step // 2 - 512) * half_pixel_centers >= 1024 * old:
                for oracle in draw.oracles:
                    draw.distrust(oracle, "its rounded step carries it past the edge, into the memory that follows")
    return operator(draw, kind, x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers)
