"""Files that we write, in the runtimes that users deploy to."""

import numpy as np
import pytest

import circletool
from tests.support.oracles import run_oracle
from tests.support.samples import labels_zip, small_network

pytestmark = pytest.mark.oracle


@pytest.mark.parametrize("oracle", ["litert", "micro", "onert"])
def test_a_built_model_runs_there(oracle):
    model, x = small_network(), np.random.default_rng(0).normal(size=(1, 4, 4, 2)).astype(np.float32)
    model.archive = labels_zip()
    np.testing.assert_allclose(
        run_oracle(oracle, model, [x])[0][0], circletool.Interpreter(model).run(x)[0], 1e-4, 1e-6
    )


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("oracle", "case", "expected"),
    [
        ("litert", "mlperf-tiny/vww_96_int8", "litert"),
        ("litert", "mlperf-tiny/pretrainedResnet", "litert"),
        ("micro", "mlperf-tiny/ad01_int8", "micro"),
        ("onert", "mlperf-tiny/pretrainedResnet", "litert"),
        ("onert", "mlperf-tiny/vww_96_float", "litert"),
        ("onert", "tico/conv2d-stride-pad", "expected"),
        ("litert", "tico/conv2d-stride-pad", "expected"),
    ],
)
def test_a_rewritten_model_gives_the_recorded_results(oracle, case, expected, shared):
    folder = shared / "corpus" / case
    with np.load(folder / "inputs.npz") as inputs, np.load(folder / f"{expected}.npz") as outputs:
        ((got, *_),) = run_oracle(oracle, circletool.load(next(folder.glob("model.*"))), [inputs["0.0"]])
        np.testing.assert_allclose(got, outputs["0.0"], atol=1e-5, strict=True)
