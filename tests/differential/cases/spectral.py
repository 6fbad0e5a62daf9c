from tests.differential.draw import case


@case("RFFT2D", "float32")
def rfft2d(draw, kind, dtype):
    lengths = [2 ** draw.integer(0, 4), 2 ** draw.integer(1, 4)]
    return draw.operator(kind, draw.input(draw.shape(2, 4, largest=10), dtype), lengths)


@case("REAL IMAG COMPLEX_ABS", "complex64", "complex128")
def part(draw, kind, dtype):
    return draw.operator(kind, draw.input(draw.shape(0, 4), dtype))
