"""What the tests of recurrent operators share."""

from math import prod

import numpy as np

import circletool


def pattern(shape, start, most, dtype=np.int64):
    """Whole numbers from -most to most that look random, and are the same everywhere."""
    index = np.arange(start, start + prod(shape), dtype=np.int64).reshape(shape)
    return ((index * index * 7919 + index * 104729) % (2 * most + 1) - most).astype(dtype)


def reals(shape, start):
    return pattern(shape, start, 50, np.float32) / np.float32(100)


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def run_steps(model, *steps, numerics="micro"):
    """The first output of each run, for a model with one input."""
    interpreter = circletool.Interpreter(model, numerics)
    return np.stack([interpreter.run(x)[0] for x in steps])


def warnings_of(model):
    return " ".join(finding.message for finding in circletool.verify(model) if finding.severity == "warning")
