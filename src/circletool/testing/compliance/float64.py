"""What TOSA measures a float result against: its operator's result in float64."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from circletool.errors import UnsupportedError
from circletool.ir import Array, Network, Operator, Tensor
from circletool.numerics import special
from circletool.ops.tosa.image import bilinear_in_float64
from circletool.runtime.interpreter import Interpreter
from circletool.testing.compliance import dot_products
from circletool.testing.compliance.bounds import Bound
from circletool.testing.compliance.formats import FORMATS

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": lambda a, b, *_: a * b,
    "POW": np.power,
    "CAST": lambda x: x,
    "COS": np.cos,
    "ERF": special.erf,
    "EXP": np.exp,
    "LOG": np.log,
    "RECIPROCAL": np.reciprocal,
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "SIGMOID": lambda x: 1 / (1 + np.exp(-x)),
    "SIN": np.sin,
    "TANH": np.tanh,
}
_ERROR_TERMS: dict[str, Callable[[Array], Any]] = {
    "COS": lambda x: 1 + np.abs(x),
    "EXP": lambda x: 2 * np.abs(x),
    "LOG": lambda x: np.full(x.shape, 5.0),
    "SIGMOID": lambda x: 2 * (1 + np.abs(x)),
    "SIN": np.abs,
    "TANH": lambda x: 8 * np.abs(x),
}
"""The part of an ABS_ERROR bound that depends on the input."""


@dataclass(frozen=True)
class Reference:
    values: Array
    mode: str | None = None
    """The mode that `terms` are for."""
    terms: Array | None = None
    """What Arm's model writes into its bounds file."""

    def terms_for(self, mode: str) -> Array:
        if self.terms is None or mode != self.mode:
            raise UnsupportedError(f"TOSA defines no {mode} bound for the operator that gives this output")
        return self.terms


def rounds(operator: Operator) -> bool:
    """Whether implementations may differ in its result."""
    kind = operator.kind
    inexact = kind in _FUNCTIONS or kind in dot_products.KINDS or kind == "REDUCE_PRODUCT"
    inexact = inexact or (kind == "RESIZE" and operator.options.get("mode") == "BILINEAR")
    return inexact and any(tensor.dtype.is_float for tensor in operator.outputs)


def references(model: Network, inputs: Sequence[Array], bounds: Mapping[int, Bound]) -> dict[int, Reference]:
    """For the outputs that have a bound, by position. Only the operator that gives one may round."""
    graph, layers = model.main, Interpreter(model).trace(*inputs)
    indices = graph.indices()
    producers = {tensor: operator for operator in graph.operators for tensor in operator.outputs}

    def of(tensor: Tensor, bound: Bound) -> Reference:
        operator = producers.get(tensor)
        loops = operator and operator.kind == "WHILE_LOOP" and bound.mode != "EXACT"
        if operator and (rounds_earlier(model, operator) or (loops and calls_rounding(model, operator))):
            raise UnsupportedError(f"TOSA bounds the error of one operator, but several round {tensor.name!r}")
        if operator is None or not (rounds(operator) or operator.kind == "COND_IF"):
            return Reference(layers[indices[tensor]].astype(np.float64))
        arrays, position = [layers[indices[x]] for x in operator.present_inputs], operator.outputs.index(tensor)
        if operator.kind == "COND_IF":
            branch = model.graph(operator.options["then_graph" if arrays[0].item() else "else_graph"])
            assert branch
            inner = replace(model, graphs=[branch, *(other for other in model.graphs if other is not branch)])
            return references(inner, arrays[1:], {position: bound})[position]
        shaped = [replace(x, shape=layers[indices[x]].shape) for x in (*operator.present_inputs, *operator.outputs)]
        ran = replace(operator, inputs=[*shaped[: len(arrays)]], outputs=shaped[len(arrays) :])
        return _rounding(ran, arrays, position, model.tosa_version)

    with np.errstate(all="ignore"):
        return {position: of(graph.outputs[position], bound) for position, bound in bounds.items()}


def rounds_earlier(model: Network, operator: Operator) -> bool:
    """Whether an operand of this operator of the main graph depends on a result that may be rounded."""
    needed = set(operator.present_inputs)
    for earlier in reversed(model.main.operators):
        if not needed.isdisjoint(earlier.outputs):
            if rounds(earlier) or calls_rounding(model, earlier):
                return True
            needed.update(earlier.present_inputs)
    return False


def calls_rounding(model: Network, operator: Operator) -> bool:
    callees = (graph for key in operator.callees if (graph := model.graph(key)))
    return any(rounds(inner) for callee in callees for graph in model.reachable(callee) for inner in graph.operators)


def _rounding(operator: Operator, arrays: list[Array], position: int, version: tuple[int, int]) -> Reference:
    kind, options = operator.kind, operator.options
    if options.get("input_unsigned"):
        arrays = [arrays[0].view(f"u{arrays[0].dtype}")]
    x, *others = operands = [array.astype(np.float64) for array in arrays]
    if kind in dot_products.KINDS:
        values, magnitudes = dot_products.sums_and_magnitudes(operator, operands, position)
        return Reference(values, "DOT_PRODUCT", magnitudes)
    if kind == "REDUCE_PRODUCT":
        # 1.1 allows for partial products, of which `largest` is the largest in any order.
        product, largest = (v.prod(options["axis"], keepdims=True) for v in (x, np.maximum(np.abs(x), 1)))
        return Reference(product, kind, largest) if version >= (1, 1) else Reference(product)
    if kind == "RESIZE":
        return Reference(bilinear_in_float64(x, arrays[1].tolist(), arrays[2].tolist(), arrays[3].tolist()))
    values = np.asarray(_FUNCTIONS[kind](*operands))
    if kind == "POW":
        return Reference(values, "PRECOMPUTED", _power_error(x, others[0], values, operator.outputs[0]))
    if kind in _ERROR_TERMS:
        return Reference(values, "ABS_ERROR", np.asarray(_ERROR_TERMS[kind](x)))
    return Reference(values)


def _power_error(base: Array, exponent: Array, values: Array, result: Tensor) -> Array:
    """It allows for exp(exponent * log(base))."""
    form, product = FORMATS[result.dtype], exponent * np.log(base)
    of_product = form.abs_error(product, 5.5, np.abs(0.55 * exponent))
    of_exp = form.abs_error(values, (3 if result.dtype.bits == 32 else 1) + 2 * np.abs(product + of_product))
    return np.where((base == 0) | (exponent == 0), 0, values * np.expm1(of_product) + of_exp)
