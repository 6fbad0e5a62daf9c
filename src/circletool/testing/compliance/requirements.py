"""The bound that the specification sets on each operator, in the form that desc.json states it."""

from math import ceil, pi

import numpy as np

from circletool.formats.tosa.types import DTYPES, usual_accumulator
from circletool.ir import Array, DType, Network, Operator, Tensor
from circletool.testing.compliance import dot_products
from circletool.testing.compliance.bounds import Bound
from circletool.testing.compliance.float64 import calls_rounding, rounds, rounds_earlier
from circletool.testing.compliance.formats import FORMATS

_ULPS = {"ERF": 5, "RECIPROCAL": 1, "RSQRT": 2}


def required_bound(model: Network, output: Tensor, values: dict[Tensor, Array]) -> Bound | None:
    """None if it depends on several operators that round, because the specification bounds only one."""
    operator = next((operator for operator in model.main.operators if output in operator.outputs), None)
    if operator and (rounds_earlier(model, operator) or calls_rounding(model, operator)):
        return None
    if operator is None or not rounds(operator):
        return Bound("EXACT", output.dtype, {})
    mode, info = _requirement(operator, output.dtype, [values[x] for x in operator.present_inputs])
    return Bound(mode, output.dtype, info)


def _requirement(operator: Operator, dtype: DType, operands: list[Array]) -> tuple[str, dict[str, float]]:
    kind, of_exp = operator.kind, 3 if dtype is DType.FLOAT32 else 1
    by_input = {"bound_as_magnitude": True, "normal_divisor": 2}
    absolute: dict[str, dict[str, float]] = {
        "COS": {"base_bound": 1, **by_input},
        "EXP": {"base_bound": of_exp},
        "LOG": {"lower_bound": 0.5},
        "SIGMOID": {},
        "SIN": {"base_bound": 2, "max_compare": pi * FORMATS[dtype].normal_min, **by_input},
        "TANH": {"base_bound": 4 * of_exp, "lower_bound": 0.5},
    }
    if kind in absolute:
        return "ABS_ERROR", absolute[kind]
    if kind in dot_products.KINDS:
        return "DOT_PRODUCT", _dot_product(operator, dtype, operands)
    if kind == "POW":
        return "PRECOMPUTED", {}
    if kind == "REDUCE_PRODUCT":
        return kind, {"n": operands[0].shape[operator.options["axis"]]}
    if kind == "RESIZE":
        sizes = np.abs(operands[0].astype(np.float64))
        return "MAX_RELATIVE", {"max": float(sizes[np.isfinite(sizes)].max(initial=0)), "scale": 0.006, "ulp_bound": 20}
    if kind == "CAST":
        return "ULP", {"ulp": 0.5, "ulp_lower": 1} if operator.present_inputs[0].dtype.is_float else {"ulp": 0.5}
    return "ULP", {"ulp": _ULPS.get(kind, 1 if dtype is DType.BFLOAT16 else 0.5)}


def _dot_product(operator: Operator, dtype: DType, operands: list[Array]) -> dict[str, float]:
    kind, source = operator.kind, operator.present_inputs[0].dtype
    if kind == "AVG_POOL2D" or kind in dot_products.CONVOLUTIONS:
        accumulator = DTYPES[operator.options.get("acc_type") or usual_accumulator(kind, source)]
    else:
        accumulator = DType.FLOAT32 if dtype is DType.BFLOAT16 else dtype
    spare_bits = FORMATS[accumulator].normal_frac - FORMATS[dtype].normal_frac
    has_bias = kind in dot_products.CONVOLUTIONS and bool(operands[2].any())
    ksb = ceil(dot_products.length(operator) / 2 ** (spare_bits / 2)) + has_bias
    most, variance = (6 if source is DType.FLOAT32 else 2) * ksb, 4 * 0.4 * ksb
    if source.bits == 8 and accumulator is DType.FLOAT32:
        most, variance = 2 * max(ksb, min(ksb, 64) << 10), 4 * 0.4 * max(ksb, min(ksb, 64) << 20)
    # The data is none of the specification's numbered sets.
    return {"s": -1, "ksb": ksb, "abs_bound": most, "variance_error_bound": variance}
