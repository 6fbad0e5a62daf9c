import numpy as np

from tests.differential.draw import case


def seeds(draw):
    draw.steps = 3
    bound = draw.choice(100, 2**31 - 1, 2**62)
    drawn = [draw.integer(1, bound) * draw.choice(1, -1), draw.choice(0, draw.integer(-bound, bound))]
    return dict(zip(draw.choice(("seed", "seed2"), ("seed2", "seed")), drawn, strict=True))


@case("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", "float32")
def random_numbers(draw, kind, dtype):
    if kind == "RANDOM_UNIFORM":
        draw.rtol = draw.atol = 0
    return draw.operator(kind, list(draw.shape()), **seeds(draw))


@case("MULTINOMIAL", "int32", "int64")
def multinomial(draw, kind, dtype):
    logits = draw.values(draw.shape(2, 2), "float32", -5, 5)
    logits[draw.rng.random(logits.shape) < 0.2] = draw.choice(0, -np.inf, np.inf, np.nan, 90)
    return draw.operator(kind, draw.given(logits), draw.integer(1, 9), dtype=dtype, **seeds(draw))
