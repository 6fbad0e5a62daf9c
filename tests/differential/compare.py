"""Runs a drawn case here and on the outside runtimes."""

import os
import pkgutil
import zlib
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np

import circletool
from circletool.backends.native.instruction_sets import available
from tests.differential.coverage import must_answer
from tests.differential.draw import CASES, Draw
from tests.support.oracles import OracleRefusedError, run_oracle


@dataclass
class Outcome:
    required: list[str]
    """The oracles that must answer some draws of this operator and variant."""
    compared: list[str] = field(default_factory=list)
    """The oracles that computed the case."""
    refusals: list[str] = field(default_factory=list)
    mismatches: list[str] = field(default_factory=list)


def all_cases():
    for module in pkgutil.iter_modules([str(Path(__file__).parent / "cases")]):
        import_module(f"tests.differential.cases.{module.name}")
    return sorted(CASES)


def draw_case(kind, variant, seed):
    """The draw, its model, and the input arrays of each step."""
    draw = Draw(np.random.default_rng([zlib.crc32(f"{kind} {variant}".encode()), seed]), wants_ties=seed % 2 == 1)
    model = draw.builder.build(*CASES[kind, variant](draw, kind, variant))
    return draw, model, [[feed() for feed in draw.feeds] for _ in range(draw.steps)]


def compare(kind, variant, seed):
    draw, model, steps = draw_case(kind, variant, seed)
    outcome, answers = Outcome([oracle for oracle in draw.oracles if must_answer(oracle, kind, variant)]), {}
    for oracle in draw.oracles:
        try:
            if oracle in draw.distrusted:
                raise OracleRefusedError(f"{oracle}: distrusted: {draw.distrusted[oracle]}")
            answers[oracle] = run_oracle(oracle, model, *steps)
        except OracleRefusedError as refusal:
            outcome.refusals.append(str(refusal))
    outcome.compared = list(answers)
    for numerics in ("micro", "litert") if answers else ():
        # Where one runtime has no answer, its numerics must give the other's.
        oracle = numerics if numerics in answers else next(iter(answers))
        for back_end, interpreter in on_each_back_end(circletool.load(model.to_bytes()), numerics):
            where = f"{kind} {variant} seed {seed}, {numerics} on {back_end} against {oracle}"
            for step, (arrays, wanted) in enumerate(zip(steps, answers[oracle], strict=True)):
                for position, (got, want) in enumerate(zip(interpreter.run(*arrays), wanted, strict=True)):
                    if fault := difference(got, want, draw):
                        outcome.mismatches.append(f"{where}, step {step} output {position}: {fault}")
    return outcome


def on_each_back_end(model, numerics):
    """NumPy, and each instruction set that this processor has."""
    yield "numpy", circletool.Interpreter(model, numerics, backend="numpy")
    for name in available():
        with mock.patch.dict(os.environ, CIRCLETOOL_INSTRUCTION_SET=name):
            interpreter = circletool.Interpreter(model, numerics, backend="native")
        yield name, interpreter


def difference(got, want, draw):
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
    same = np.isclose(got, want, draw.rtol, draw.atol, equal_nan=True) if want.dtype.kind in "fc" else got == want
    if np.all(same):
        return None
    at = tuple(map(int, np.argwhere(~np.asarray(same))[0]))
    return f"{want.size - np.count_nonzero(same)} of {want.size} differ, at {at} {got[at]}, expected {want[at]}"
