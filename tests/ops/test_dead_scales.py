import numpy as np
import pytest

import circletool
from circletool import CircletoolWarning, Quantization
from tests.support.models import const, one_operator, quantized
from tests.support.oracles import run_oracle

X = np.int8([[0, 1, -1, 3, 100, -128]])


def with_scales(kind, first, second, result, dtype="int8"):
    other = np.eye(6, dtype=np.int8) if kind == "FULLY_CONNECTED" else X.astype(dtype)
    operands = quantized(X.astype(dtype), 1), const(other, Quantization(1))
    model, arrays = one_operator(kind, *operands, format="tflite", quantization=Quantization(1, -5 * (dtype == "int8")))
    (operator,) = model.main.operators
    for tensor, scale in zip((*operator.present_inputs, *operator.outputs), (first, second, result), strict=True):
        tensor.quantization = Quantization(scale, tensor.quantization.zero_point)
    return model, arrays


@pytest.mark.parametrize("scales", [(0.5, 0, 0.5), (0.5, 3e-35, 0.5), (0, 0, 0), (0.5, 0.5, 0)])
def test_a_ratio_that_is_zero_or_undefined_gives_the_zero_point(scales):
    model, arrays = with_scales("MUL", *scales)
    with pytest.warns(CircletoolWarning, match=r"operator 0 \(MUL .* (scale|ratio) "):
        assert circletool.Interpreter(model).run(*arrays)[0].tolist() == [[-5] * 6]


@pytest.mark.oracle
@pytest.mark.filterwarnings("ignore::circletool.CircletoolWarning")
@pytest.mark.parametrize("runtime", ["micro", "litert"])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("kind", ["MUL", "FULLY_CONNECTED"])
def test_huge_ratios_give_the_results_of_the_wheels(kind, dtype, runtime):
    for scale in (3e-35, 7e-21, 2.0**-66, 2.0**-33, 4e-9):
        model, arrays = with_scales(kind, 0.5, 0.3, scale, dtype)
        ((want,),) = run_oracle(runtime, model, arrays)
        for backend in ("numpy", "auto"):
            (got,) = circletool.Interpreter(model, runtime, backend=backend).run(*arrays)
            np.testing.assert_array_equal(got, want, f"{scale} on {backend}")
