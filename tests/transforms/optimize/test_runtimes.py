"""`optimize` checks itself with our interpreter. Here the wheels run the original and the result."""

import json
import tarfile

import numpy as np
import pytest

import circletool
from circletool import CircletoolError, Interpreter, optimize, verify
from circletool.targets.registry import TARGETS
from circletool.testing import seeded_inputs
from tests.differential.compare import all_cases, draw_case
from tests.support.oracles import OracleRefusedError, run_oracle
from tests.transforms.optimize.graphs import WastefulGraph

pytestmark = pytest.mark.filterwarnings("ignore::circletool.CircletoolWarning")


def errors(model, target=None):
    return [finding for finding in verify(model, target) if finding.severity == "error"]


def assert_same(got, want, name):
    for ours, theirs in zip(got, want, strict=True):
        if ours.dtype.kind == "f":
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * largest, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=name, strict=True)


def compare_on_wheel(wheel, model, optimized, inputs, name):
    """The wheel must give our results for the original, or else its own. False if it cannot run the original."""
    try:
        if errors(circletool.load(model.to_bytes("tflite")), wheel):
            return False
    except CircletoolError:
        return False
    try:
        assert_same(*run_oracle(wheel, optimized, inputs), Interpreter(model, wheel).run(*inputs), name)
    except (AssertionError, OracleRefusedError):
        try:
            (want,) = run_oracle(wheel, model, inputs)
        except OracleRefusedError:
            return False
        assert_same(*run_oracle(wheel, optimized, inputs), want, f"{name} on {wheel}")
    return True


def compare_whole_models(sources):
    optimized_count, compared = 0, 0
    for name, source in sources:
        model = circletool.load(source)
        try:
            inputs = seeded_inputs(interpreter := Interpreter(model), 7)
            interpreter.run(*inputs)
        except CircletoolError:
            continue
        optimized_count += 1
        compared += compare_on_wheel("litert", model, optimize(model, strip=True), inputs, name)
        compared += compare_on_wheel("micro", model, optimize(model, "micro", strip=True, check=False), inputs, name)
    return optimized_count, compared


def random_graph(seed, dtype):
    graph = WastefulGraph(seed, dtype)
    return graph.model, [graph.values(graph.model.main.inputs[0].shape)]


@pytest.mark.parametrize("dtype", ["float32", "int8", "int16"])
def test_random_graphs_keep_their_results_and_gain_no_faults(dtype):
    for seed in range(14):
        model, inputs = random_graph(seed, dtype)
        target = [None, *TARGETS][seed % (len(TARGETS) + 1)]
        optimized = circletool.load(optimize(model, target, check=False).to_bytes())
        assert len(verify(optimized)) <= len(verify(model))
        assert len(errors(optimized, target)) <= len(errors(model, target))
        assert_same(Interpreter(optimized).run(*inputs), Interpreter(model).run(*inputs), f"seed {seed}")


@pytest.mark.oracle
@pytest.mark.parametrize("dtype", ["float32", "int8", "int16"])
def test_the_wheels_agree_on_random_graphs(dtype):
    compared = 0
    for seed in range(100, 120):
        model, inputs = random_graph(seed, dtype)
        optimized = optimize(model)
        compared += sum(compare_on_wheel(w, model, optimized, inputs, f"seed {seed}") for w in ("micro", "litert"))
    assert compared >= 12


def compare_workarounds(kind, variant, seed):
    """How many results of a rewrite for some target a wheel has run, and found equal to ours for the original."""
    _, model, steps = draw_case(kind, variant, seed)
    compared = 0
    for target in TARGETS:
        if not errors(model, target) or errors(optimized := optimize(model, target, check=False), target):
            continue
        for wheel in ("micro", "litert"):
            if not errors(circletool.load(optimized.to_bytes("tflite")), wheel):
                interpreter = Interpreter(model, wheel)
                for arrays, got in zip(steps, run_oracle(wheel, optimized, *steps), strict=True):
                    assert_same(got, interpreter.run(*arrays), f"{kind} {variant} {seed} for {target} on {wheel}")
                compared += 1
    return compared


@pytest.mark.oracle
def test_the_wheels_run_the_workarounds():
    kinds = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "STRIDED_SLICE", "TRANSPOSE", "PAD", "MEAN", "SPLIT_V")
    cases = [(kind, variant) for kind, variant in all_cases() if kind in kinds and variant.startswith("int8")]
    assert sum(compare_workarounds(*case, seed) for case in cases for seed in range(6)) >= 50


@pytest.mark.corpus
@pytest.mark.oracle
def test_the_corpus(shared):
    cases = {path.parent: json.loads(path.read_text()) for path in sorted(shared.glob("corpus/*/*/case.json"))}
    valid = {
        folder: case for folder, case in cases.items() if "reject" not in case and "tosa" not in folder.parent.name
    }
    optimized, compared = compare_whole_models((folder.name, folder / case["model"]) for folder, case in valid.items())
    assert optimized == len(valid)
    assert compared >= len(valid)


@pytest.mark.corpus
@pytest.mark.oracle
def test_the_recipes(shared):
    with tarfile.open(shared / "recipes.tar.xz") as archive:
        texts = {entry.name: archive.extractfile(entry).read() for entry in archive if entry.name.endswith(".recipe")}
    optimized, compared = compare_whole_models(texts.items())
    assert optimized >= 0.94 * len(texts)
    assert compared >= len(texts)


@pytest.mark.corpus
def test_stripping_shrinks_the_keyword_spotter_by_a_tenth(shared):
    path = shared / "corpus/mlperf-tiny/kws_ref_model/model.tflite"
    assert len(optimize(circletool.load(path), strip=True).to_bytes()) <= 0.9 * path.stat().st_size
