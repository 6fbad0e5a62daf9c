from tests.differential.draw import case


@case("ROPE", "float32")
def rope(draw, kind, dtype):
    draw.oracles = ["onert"]
    shape = (*draw.shape(3, 3), 2 * draw.integer(1, 8))
    table = (1, 1, draw.choice(1, shape[2]), shape[3])
    return draw.operator(kind, draw.input(shape, dtype), *(draw.input(table, dtype, None, -1, 1) for _ in range(2)))
