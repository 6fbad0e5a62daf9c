"""The other side's values are those that each wheel gave, from the record of ties."""

import numpy as np
import pytest

import circletool
from tests.support.older_release import OLDER_PROFILE
from tests.ties.record import read
from tests.ties.settings import CASES

RECORD = read()
FULLY_CONNECTED = "FULLY_CONNECTED int8,int8,int32"


def first_difference(case, theirs, ours):
    model, (inputs,) = CASES[case]()
    output = model.main.outputs[0]
    dump = {"output0": np.array(RECORD[theirs][case], output.dtype.numpy).reshape(output.shape)}
    return circletool.compare(model, dump, inputs, numerics=ours).first_difference


@pytest.mark.parametrize(
    "case", [f"{FULLY_CONNECTED} under-a-quarter", "LEAKY_RELU int16,float32-ratio halves", "SUB int16 full-range"]
)
def test_the_older_release_is_named_with_the_numerics_that_reproduce_it(case):
    first = first_difference(case, OLDER_PROFILE, "micro")
    assert first.cause_codes[0] == "older-release"
    assert first.explanations[0].description.endswith("use the numerics micro-2026.08")
    assert first_difference(case, OLDER_PROFILE, OLDER_PROFILE) is None


def test_it_is_not_named_where_both_releases_agree():
    assert first_difference(f"{FULLY_CONNECTED} eighths", OLDER_PROFILE, "litert").cause_codes == ["rounding"]


@pytest.mark.corpus
def test_it_is_named_from_the_output_of_ten_layers(shared):
    model = circletool.load(shared / "corpus/mlperf-tiny/ad01_int8/model.tflite")
    case = shared / "corpus-more/tflm-older/ad01_int8"
    with np.load(case / "inputs.npz") as inputs, np.load(case / "expected.npz") as outputs:
        first = circletool.compare(model, {"output0": outputs["0.0"]}, [inputs["0.0"]]).first_difference
    assert first.cause_codes[0] == "older-release"
