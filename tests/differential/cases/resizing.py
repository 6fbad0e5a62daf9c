from tests.differential.draw import case
from tests.differential.movement import data, operator


@case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "float32", "int8", "uint8", "int16")
def resize(draw, kind, dtype):
    largest = draw.choice(4, 12, 40)
    x = data(draw, (draw.integer(1, 2), *draw.shape(2, 2, largest), draw.integer(1, 3)), dtype)
    size = draw.choice([2 * side for side in x.shape[1:3]], *[list(draw.shape(2, 2, draw.choice(8, 40, 120)))] * 4)
    align_corners = draw.flag()
    half_pixel_centers = draw.flag() and not (align_corners and kind == "RESIZE_BILINEAR")
    return operator(draw, kind, x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers)
