"""Every drawn case also checks that `run_batch` equals single runs, whichever way its operator is batched."""

import numpy as np
import pytest

import circletool
from tests.differential.compare import all_cases, draw_case

SAMPLES = 3


@pytest.mark.parametrize("kind", sorted({kind for kind, _ in all_cases()}))
def test_batches_equal_single_runs(kind):
    variants = [variant for other, variant in all_cases() if other == kind]
    for seed in range(max(6, len(variants))):
        draw, model, _ = draw_case(kind, variants[seed % len(variants)], seed)
        samples = [[feed() for feed in draw.feeds] for _ in range(SAMPLES)]
        interpreter, singles = circletool.Interpreter(model), []
        for arrays in samples:
            interpreter.reset()
            singles.append(interpreter.run(*arrays))
        if not draw.feeds or len({tuple(y.shape for y in outputs) for outputs in singles}) > 1:
            continue
        batched = interpreter.run_batch(*map(np.stack, zip(*samples, strict=True)))
        for got, want in zip(batched, map(np.stack, zip(*singles, strict=True)), strict=True):
            if want.dtype.kind in "fc":
                np.testing.assert_allclose(got, want, draw.rtol, draw.atol, strict=True)
            else:
                np.testing.assert_array_equal(got, want, strict=True)
