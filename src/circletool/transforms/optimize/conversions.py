"""Merges pairs of type conversions where that changes no value."""

import numpy as np

from circletool.inference.operators import known
from circletool.ir import Array, DType, Operator
from circletool.transforms.optimize.folding import evaluate
from circletool.transforms.optimize.operators import changed, data_of, has_one_scale, same_encoding
from circletool.transforms.optimize.rewriter import Rewriter

_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")
_FLOATS = (DType.FLOAT16, DType.FLOAT32, DType.FLOAT64)


def merge_casts(graph: Rewriter, operator: Operator) -> bool:
    """Make one CAST, or none, of two if the first loses nothing."""
    if operator.kind != "CAST" or not graph.is_plain(operator):
        return False
    if not (first := graph.source(data_of(operator), "CAST")):
        return False
    x, middle, y = data_of(first), data_of(operator), operator.outputs[0]
    if not _holds(middle.dtype, x.dtype):
        return False
    if graph.bypass(operator, x):
        return True
    # From a float a CAST saturates, and from an integer it wraps.
    if graph.use_count(middle) > 1 or (x.dtype.is_integer and middle.dtype.is_float and y.dtype.is_integer):
        return False
    return graph.substitute(
        [first, operator], [changed(operator, x=x, in_data_type=x.dtype.name, out_data_type=y.dtype.name)]
    )


def _holds(wide: DType, narrow: DType) -> bool:
    """Whether every value of the narrow type is exact in the wide one."""
    if narrow is DType.BOOL:
        return wide.is_integer or wide in _FLOATS
    if narrow.is_integer and wide.is_integer:
        return wide.bounds[0] <= narrow.bounds[0] and narrow.bounds[1] <= wide.bounds[1]
    if narrow.is_integer and wide in _FLOATS:
        return bool(narrow.bits <= np.finfo(wide.numpy).nmant + 1)
    return narrow in _FLOATS and wide in _FLOATS and narrow.bits <= wide.bits


def merge_quantize_pairs(graph: Rewriter, operator: Operator) -> bool:
    """Make one operator, or none, of two QUANTIZE or DEQUANTIZE, if every quantized value gives the same result."""
    if operator.kind not in _CONVERSIONS or not graph.is_plain(operator):
        return False
    if not (first := graph.source(middle := data_of(operator), *_CONVERSIONS)):
        return False
    x, y = data_of(first), operator.outputs[0]
    if not x.dtype.is_integer or x.dtype.bits > 16 or not all(map(has_one_scale, (x, middle, y))):
        return False
    every_value = np.arange(x.dtype.bounds[0], x.dtype.bounds[1] + 1).astype(x.dtype.numpy)
    if (wanted := _evaluate_chain(graph, [first, operator], every_value)) is None:
        return False
    if same_encoding(x, y) and np.array_equal(wanted, every_value) and graph.bypass(operator, x):
        return True
    merged = changed(operator, x=x)
    if graph.use_count(middle) > 1 or (got := _evaluate_chain(graph, [merged], every_value)) is None:
        return False
    return np.array_equal(got, wanted) and graph.substitute([first, operator], [merged])


def _evaluate_chain(graph: Rewriter, chain: list[Operator], values: Array) -> Array | None:
    for operator in chain:
        if (results := evaluate(graph, operator, [known(data_of(operator), values)])) is None:
            return None
        (values,) = results
    return values
