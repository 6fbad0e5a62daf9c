"""Holds `verify --target` and the interpreter together to what a wheel does with a whole model."""

import warnings

import numpy as np

import circletool
from tests.support.oracles import OracleRefusedError, run_oracle

_FOREWARNED = ("target-aborts", "target-differs", "accumulator-overflow")
"""Warnings of what happens only with some data."""


def judge(model, steps, target):
    """What the wheel did ("agrees", "differs" or "refuses"), and our fault if there is one.

    If the wheel runs the model, so must we, unless its result is undefined. If it refuses the model or its results
    are not ours, `verify` must say so.
    A wrong kernel can be right by chance, and a branch that aborts need not be taken.
    """
    model = circletool.load(model.to_bytes("tflite"))
    findings = circletool.verify(model, target)
    errors = [finding for finding in findings if finding.severity == "error"]
    foreseen = errors or any(finding.code in _FOREWARNED for finding in findings)
    try:
        with warnings.catch_warnings(action="ignore", category=circletool.CircletoolWarning):
            interpreter = circletool.Interpreter(model, target)
            results = [interpreter.run(*arrays) for arrays in steps]
    except circletool.CircletoolError as error:
        results = error
    try:
        answers = run_oracle(target, model, *steps)
    except OracleRefusedError as refusal:
        foreseen = foreseen or isinstance(results, circletool.InputError)
        return "refuses", None if foreseen else f"verify misses the refusal {' '.join(str(refusal).split())}"
    if isinstance(results, Exception):
        is_wrong = any(finding.code == "target-wrong" for finding in errors) or "result is undefined" in str(results)
        return "differs", None if is_wrong else f"it runs, but we refuse it: {results}"
    if all(_is_same(*pair) for both in zip(results, answers, strict=True) for pair in zip(*both, strict=True)):
        lucky = ("target-wrong", "target-aborts") if len(model.graphs) > 1 else ("target-wrong",)
        certain = [finding for finding in errors if finding.code not in lucky]
        return "agrees", f"it runs, but verify says: {certain[0]}" if certain else None
    return "differs", None if foreseen else "its results differ, and verify misses that"


def _is_same(ours, theirs):
    if ours.shape != theirs.shape or ours.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    return np.allclose(ours, theirs, 1e-4, 1e-4, equal_nan=True)
