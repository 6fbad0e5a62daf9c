import numpy as np
import pytest

import circletool
from circletool.ops.custom_options import encode_custom_options
from tests.support.models import one_operator
from tests.support.oracles import OracleRefusedError, run_oracle

FAULTS = [
    pytest.param({"fft_length": 8}, "target-wrong", id="no-type-option"),
    pytest.param({"T": 7, "author": 4, "fft_length": 8}, "target-wrong", id="extra-option"),
    pytest.param({"T": 7, "fft_length": 14}, "target-aborts", id="factor-of-7"),
    pytest.param({"T": 7, "fft_length": 2}, "target-aborts", id="no-stage"),
]


def fft_with(options):
    model, arrays = one_operator("CUSTOM:SignalRfft", np.int16([4000, -900]), fft_length=8, format="tflite")
    right = circletool.Interpreter(model).run(*arrays)[0]
    model.main.operators[0].custom_options = encode_custom_options(options)
    model.main.outputs[0].shape = (options["fft_length"] + 2,)
    return model, arrays, right


@pytest.mark.parametrize("target", ["micro", "cmsis-nn-dsp", "esp-nn"])
@pytest.mark.parametrize(("options", "code"), FAULTS)
def test_faults_are_found(options, code, target):
    assert code in {finding.code for finding in circletool.verify(fft_with(options)[0], target)}


def test_an_option_that_sorts_last_is_harmless():
    assert circletool.verify(fft_with({"T": 7, "fft_length": 8, "note": 1})[0], "micro") == []


@pytest.mark.oracle
@pytest.mark.parametrize(("options", "code"), FAULTS)
def test_the_wheel_has_these_faults(options, code):
    model, arrays, right = fft_with(options)
    try:
        ((got,),) = run_oracle("micro", model, arrays)
    except OracleRefusedError:
        return
    assert code == "target-wrong"
    assert not np.array_equal(got, right)
