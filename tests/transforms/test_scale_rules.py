"""Checks the quantization rules that the definitions declare against their kernels."""

import numpy as np
import pytest

from circletool import Builder, Interpreter, UnsupportedError, quantize
from circletool.ops import CIRCLE
from circletool.transforms.quantize.schemes import SCHEMES
from tests.differential.compare import all_cases, draw_case

SAME_SCALE = [
    (kind, name)
    for kind, variant in all_cases()
    for name, scheme in SCHEMES.items()
    if name in ("int8", "int16x8", "uint8")
    if variant == "float32" and kind in CIRCLE.definitions and kind not in scheme.lacking
    if CIRCLE.definitions[kind].scale_rule(scheme.activations) == "same"
]
# These round to a quantized value; the others only move or compare. RESIZE_BILINEAR also rounds its positions.
LSB_TOLERANCE = {"AVERAGE_POOL_2D": 1, "RELU6": 1}


@pytest.mark.filterwarnings("ignore::circletool.CircletoolWarning")
@pytest.mark.parametrize(("kind", "scheme"), [case for case in SAME_SCALE if case[0] != "RESIZE_BILINEAR"])
def test_a_same_scale_kernel_computes_what_the_float_kernel_does(kind, scheme):
    _, model, runs = draw_case(kind, "float32", 0)
    quantized = quantize(model, map(tuple, runs), scheme)
    # The float model gets the values that the quantized one really has, constants included.
    operator, twin = (next(op for op in each.main.operators if op.kind == kind) for each in (model, quantized))
    for x, q in zip(operator.present_inputs, twin.present_inputs, strict=True):
        if x.is_constant and x.dtype == "float32":
            x.data = Builder().constant(q.quantization.dequantize(q.values())).data
    pairs = list(zip(quantized.main.inputs, model.main.inputs, strict=True))
    inputs = [
        q.quantization.quantize(v, q.dtype) if q.dtype != x.dtype else v
        for (q, x), v in zip(pairs, runs[0], strict=True)
    ]
    reals = [q.quantization.dequantize(v) if q.dtype != x.dtype else v for (q, x), v in zip(pairs, inputs, strict=True)]
    results = zip(
        quantized.main.outputs, Interpreter(quantized).run(*inputs), Interpreter(model).run(*reals), strict=True
    )
    for y, got, want in results:
        if y.quantization:
            tolerance = (LSB_TOLERANCE.get(kind, 0) + 0.01) * y.quantization.scale
            np.testing.assert_allclose(y.quantization.dequantize(got), want, rtol=0, atol=tolerance)
        else:
            np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("shape", [(1,), (3,), (4, 5)])
@pytest.mark.parametrize("kind", ["WHERE", "MATRIX_DIAG", "NEG", "ZEROS_LIKE"])
def test_an_operator_that_ignores_the_zero_point_stays_float_at_every_shape(kind, shape):
    b = Builder()
    model = b.build(*b.operator(kind, b.input("x", shape)))
    with pytest.raises(UnsupportedError, match="no float32 operator"):
        quantize(model, [np.ones(shape, np.float32)], "uint8")


@pytest.mark.parametrize("scheme", ["int8", "int16x8"])
def test_operators_without_a_random_float_case_have_their_rule(scheme):
    b = Builder()
    x = b.input("x", (1, 2, 2))
    model = b.build(b.resize_bilinear(b.reshape(b.batch_matmul(b.rsqrt(x), x), [1, 2, 2, 1]), [4, 4]))
    sample = np.float32([[[1, 2], [3, 4]]])
    quantized = quantize(model, [sample], scheme, float_io=True)
    assert [x.dtype for x in quantized.main.tensors].count("float32") == 2
    np.testing.assert_allclose(Interpreter(quantized).run(sample)[0], Interpreter(model).run(sample)[0], rtol=0.05)
