"""The corpus's models, against the outputs that it records from TFLite Micro and LiteRT."""

import json
from collections import defaultdict

import numpy as np
import pytest

import circletool
from tests.support.c_programs import Case, check_cases, needs_emulator, needs_gcc

pytestmark = pytest.mark.corpus


def recorded_cases(shared, suite, numerics):
    cases = []
    for path in sorted((shared / "corpus" / suite).glob("*/case.json")):
        folder, facts = path.parent, json.loads(path.read_text())
        if numerics in facts["expect"]:
            model, inputs = circletool.load(folder / facts["model"]), runs_in(folder / facts["inputs"])
            outputs = runs_in(folder / facts["expect"][numerics])
            cases.append(Case(folder.name, model, inputs, numerics, outputs, facts["atol"], facts["rtol"]))
    assert cases
    return cases


def runs_in(path):
    runs = defaultdict(list)
    with np.load(path) as arrays:
        for run, position in sorted(tuple(map(int, key.split("."))) for key in arrays.files):
            runs[run].append(arrays[f"{run}.{position}"])
    return list(runs.values())


@needs_gcc
@pytest.mark.parametrize("numerics", ["micro", "litert"])
@pytest.mark.parametrize("suite", ["mlperf-tiny", "tflm-models"])
def test_under_the_sanitizers(suite, numerics, shared, tmp_path):
    check_cases(recorded_cases(shared, suite, numerics), tmp_path)


@needs_emulator
@pytest.mark.parametrize("suite", ["mlperf-tiny", "tflm-models"])
def test_on_a_cortex_m4(suite, shared, tmp_path):
    # TFLite Micro has no kernels for dynamic-range models.
    cases = {case.title: case for runtime in ("litert", "micro") for case in recorded_cases(shared, suite, runtime)}
    check_cases(list(cases.values()), tmp_path, "cortex-m4", shared / "cortex-m")
