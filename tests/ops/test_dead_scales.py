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


def unary(kind, dtype, source, result, **options):
    """Every int8 value, or a spread of int16, with the given quantization of the input and the result."""
    values = np.linspace(source.zero_point if "SQRT" in kind else np.iinfo(dtype).min, np.iinfo(dtype).max, 256)
    operand = quantized(values.astype(dtype).reshape(1, 16, 16, 1), 1)
    model, arrays = one_operator(kind, operand, format="tflite", quantization=Quantization(1), **options)
    model.main.inputs[0].quantization, model.main.outputs[0].quantization = source, result
    return model, arrays


RUN = [
    *(
        (kind, runtime, Quantization(source, zero_point), Quantization(result, zero_point))
        for kind, runtime in [("ABS", "micro"), ("RELU", "micro"), ("RELU6", "micro"), ("RELU6", "litert")]
        for source, result, zero_point in [(0, 0, 7), (3e-35, 3e-35, -9), (1e-9, 1e-9, 9), (0.5, 0, -128)]
    ),
    ("RELU_N1_TO_1", "litert", Quantization(0.5, 3), Quantization(3e-35, 3)),
    ("SQRT", "litert", Quantization(0.5, -128), Quantization(3e-35, 3)),
    ("ELU", "micro", Quantization(3e-35, 3), Quantization(3e-35, 3)),
    ("LOGISTIC", "micro", Quantization(3e-35, 3), Quantization(1 / 256, -128)),
    ("TANH", "micro", Quantization(3e-9, 3), Quantization(1 / 128)),
    ("HARD_SWISH", "micro", Quantization(8e-9, 3), Quantization(8e-9, 3)),
    ("HARD_SWISH", "micro", Quantization(8e-9, 3), Quantization(0.01, 3)),
]


@pytest.mark.oracle
@pytest.mark.filterwarnings("ignore::circletool.CircletoolWarning")
@pytest.mark.parametrize(("kind", "runtime", "source", "result"), RUN)
def test_activations_give_the_results_of_the_wheels(kind, runtime, source, result):
    model, arrays = unary(kind, "int8", source, result)
    ((want,),) = run_oracle(runtime, model, arrays)
    for backend in ("numpy", "auto"):
        np.testing.assert_array_equal(circletool.Interpreter(model, runtime, backend=backend).run(*arrays)[0], want)
    if runtime == "micro":
        np.testing.assert_array_equal(circletool.Interpreter(model.to_tosa()).run(*arrays)[0], want)


@pytest.mark.filterwarnings("ignore::circletool.CircletoolWarning")
@pytest.mark.parametrize(
    ("kind", "dtype", "source", "result", "options"),
    [
        ("ELU", "int8", 0.5, 3e-35, {}),
        ("EXP", "int16", 1e-4, 0, {}),
        ("GELU", "int8", 0, 0, {}),
        ("LOGISTIC", "int16", 3e-35, 2**-15, {}),
        ("RSQRT", "int8", 3e-35, 0.5, {}),
        ("MAX_POOL_2D", "int8", 0, 0, {"filter_height": 1, "filter_width": 1, "fused_activation_function": "RELU"}),
    ],
)
def test_an_undefined_result_is_refused_everywhere(kind, dtype, source, result, options):
    model, arrays = unary(kind, dtype, Quantization(source), Quantization(result), **options)
    for use in (
        lambda: circletool.Interpreter(model).run(*arrays),
        lambda: circletool.compile_to_c(model),
        model.to_tosa,
    ):
        with pytest.raises(circletool.UnsupportedError, match=r"scale.*result is undefined"):
            use()
    assert any("result is undefined" in finding.message for finding in circletool.verify(model, "micro"))
