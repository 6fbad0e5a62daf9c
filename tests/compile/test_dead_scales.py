"""Converters give a tensor that was zero throughout calibration a scale such as 0 or 3e-35."""

from contextlib import suppress

import numpy as np
import pytest

import circletool
from circletool import Quantization
from tests.differential.compare import all_cases, draw_case
from tests.support.c_programs import Case, check_cases, needs_gcc
from tests.support.models import one_operator, quantized

KINDS = "ADD CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED LEAKY_RELU LOGISTIC MEAN MUL RELU RELU6 SOFTMAX SVDF"


def dead_cases(kind, variant, seed):
    """The first input or the output has such a scale. What the compiler refuses is left out."""
    _, model, runs = draw_case(kind, variant, seed)
    tensor = (model.main.inputs, model.main.outputs)[seed % 2][0]
    if tensor.quantization:
        tensor.quantization = Quantization((3e-35, 0, 1e-9)[seed % 3], tensor.quantization.zero_point)
        numerics = ("micro", "litert")[seed // 2 % 2]
        with suppress(circletool.CircletoolError):
            circletool.compile_to_c(model, numerics=numerics)
            yield Case(f"{kind} {variant} seed {seed}", model, runs, numerics)


@pytest.mark.corpus
@pytest.mark.filterwarnings("ignore::circletool.CircletoolWarning")
@needs_gcc
@pytest.mark.parametrize("kind", KINDS.split())
def test_results_stay_exact(kind, tmp_path):
    variants = [variant for other, variant in all_cases() if other == kind and variant.startswith(("int8", "int16"))]
    cases = [case for seed in range(8) for case in dead_cases(kind, variants[seed % len(variants)], seed)]
    assert cases
    check_cases(cases, tmp_path)


def test_compile_warns_of_them():
    model, _ = one_operator("RELU", quantized(np.int8([1]), 1.0), quantization=Quantization(1.0))
    model.main.inputs[0].quantization = Quantization(3e-35)
    with pytest.warns(circletool.CircletoolWarning, match="has the scale 3e-35"):
        circletool.compile_to_c(model)
