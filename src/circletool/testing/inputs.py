"""Random inputs that a model accepts, and that exercise its kernels without saturating them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from math import ceil, floor, inf, isfinite, prod
from numbers import Integral

import numpy as np

from circletool.errors import (
    InputError,
    InvalidModelError,
    UnsupportedError,
    located,
    within_memory,
)
from circletool.ir import Array, DType, Graph, Shape, Tensor
from circletool.limits import limits
from circletool.runtime.inputs import describe
from circletool.runtime.interpreter import Interpreter
from circletool.testing.arguments import require_type
from circletool.testing.input_constraints import Constraints, constraints_of

_TOLERATED_SATURATION = 0.03
_MAX_TRIAL_ELEMENTS = 2**26
_BYTES_PER_DRAW = 16
_UNQUANTIZED_BOUND = 100


@dataclass(frozen=True)
class _Attempt:
    spread: float
    """The fraction of each input's range that is used."""
    positive: bool = False


_ATTEMPTS = (
    *(_Attempt(spread) for spread in (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16)),
    *(_Attempt(spread, positive=True) for spread in (1, 1 / 8, 1 / 128)),
)


@within_memory
def seeded_inputs(interpreter: Interpreter, seed: int = 0) -> list[Array]:
    """One array for each input. They depend on the model and the seed alone, and leave the interpreter's state alone.

    Indices are in range, a logarithm or a divisor gets positive values, and a shape operand gives the declared shape.
    The range is narrowed until a trial run ends with finite values, of which few are saturated.
    """
    require_type(interpreter, Interpreter, "interpreter", "an Interpreter")
    require_type(seed, Integral, "the seed", "an integer")
    if seed < 0:
        raise InputError(f"the seed must not be negative, got {seed}")
    graph = interpreter.graph
    all_constraints = [constraints_of(tensor, graph, interpreter.model.format == "tosa") for tensor in graph.inputs]

    def draw(attempt: _Attempt) -> list[Array]:
        rng, arrays = np.random.default_rng(seed), []
        for position, (tensor, constraints) in enumerate(zip(graph.inputs, all_constraints, strict=True)):
            with located(describe(position, tensor)):
                arrays.append(
                    _draw(rng, tensor, replace(constraints, positive=constraints.positive or attempt.positive), attempt)
                )
        return arrays

    chosen, least = draw(_ATTEMPTS[0]), inf
    if trial := _trial_interpreter(interpreter):
        # Reaching a limit, as an endless loop does, is slow, so it ends the trials.
        with suppress(UnsupportedError):
            for attempt in _ATTEMPTS:
                arrays = draw(attempt)
                # A narrower range must be clearly better, since tensors such as probabilities saturate in any case.
                if (saturation := _saturation(trial, arrays)) < least - _TOLERATED_SATURATION:
                    chosen, least = arrays, saturation
                if least <= _TOLERATED_SATURATION or (least < 1 and attempt.positive):
                    break
    return [chosen[graph.inputs.index(tensor)] for tensor in interpreter.inputs]


def _trial_interpreter(interpreter: Interpreter) -> Interpreter | None:
    """None for a model that is too large to run twice, or that needs the user's kernels."""
    model, graph = interpreter.model, interpreter.graph
    if sum(abs(tensor.type.size) for tensor in graph.tensors) > _MAX_TRIAL_ELEMENTS:
        return None
    try:
        return Interpreter(model, subgraph=model.graphs.index(graph))
    except UnsupportedError:
        return None


def _saturation(trial: Interpreter, arrays: list[Array]) -> float:
    """The mean fraction of saturated values per layer; 1 if a value is not finite, and infinity if the run fails."""
    trial.reset()
    try:
        layers = trial.trace(*arrays)
    except (InputError, InvalidModelError):
        return inf
    results = _results(trial.graph, layers)
    # Inside a graph, an infinity may be a mask or a padding value.
    if any(
        np.isnan(values).any() or (tensor in trial.outputs and np.isinf(values).any())
        for tensor, values in results
        if tensor.dtype.is_float
    ):
        return 1.0
    return sum(_saturated_fraction(tensor, values) for tensor, values in results) / max(len(results), 1)


def _results(graph: Graph, layers: Mapping[int | str, Array]) -> list[tuple[Tensor, Array]]:
    indices = graph.indices()
    return [(tensor, layers[indices[tensor]]) for operator in graph.operators for tensor in operator.outputs]


def _saturated_fraction(tensor: Tensor, values: Array) -> float:
    if not (tensor.dtype.is_integer and tensor.quantization and values.size):
        return 0.0
    bounds = [bound for bound in tensor.dtype.bounds if bound != tensor.quantization.zero_point]
    return sum(int(np.count_nonzero(values == bound)) for bound in bounds) / values.size


def _draw(rng: np.random.Generator, tensor: Tensor, constraints: Constraints, attempt: _Attempt) -> Array:
    dtype, shape = tensor.dtype, tuple(1 if size < 0 else size for size in tensor.shape)
    tensor.type.with_shape(shape).check_size()
    limits.check("tensor_bytes", _BYTES_PER_DRAW * prod(shape), "bytes to draw random values in")
    values: Array
    if dtype is DType.BOOL:
        values = rng.integers(0, 2, shape)
    elif dtype is DType.STRING:
        values = np.array([b"word%d" % number for number in range(100)], object)[rng.integers(0, 100, shape), ...]
    elif constraints.exact is not None and constraints.exact.size == prod(shape):
        values = constraints.exact.reshape(shape)
    elif constraints.index_bound is not None:
        values = _indices(rng, dtype, shape, constraints.index_bound, constraints.distinct)
    elif dtype.is_integer:
        values = _integers(rng, tensor, shape, constraints, attempt.spread)
    elif dtype.is_float:
        values = _reals(rng, shape, constraints, attempt.spread)
    elif dtype.numpy.kind == "c":
        values = _reals(rng, shape, constraints, attempt.spread) + 1j * _reals(rng, shape, constraints, attempt.spread)
    else:
        raise UnsupportedError(f"there are no random values of type {dtype}")
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(dtype.numpy)


def _indices(rng: np.random.Generator, dtype: DType, shape: Shape, count: Array, distinct: bool) -> Array:
    if count.size and shape[-1:] != count.shape and count.ndim:
        count = count.min()
    count = np.clip(count, 1, min(dtype.bounds[1] + 1, 2**31) if dtype.is_integer else None)
    if distinct and shape and not count.ndim and 0 < shape[-1] <= count:
        return np.sort(rng.integers(0, count - shape[-1], shape, endpoint=True)) + np.arange(shape[-1])
    return rng.integers(0, count if count.size else 1, shape)


def _integers(rng: np.random.Generator, tensor: Tensor, shape: Shape, constraints: Constraints, spread: float) -> Array:
    least, greatest = tensor.dtype.bounds
    if not tensor.quantization and tensor.dtype.bits > 8:
        least, greatest = max(least, -_UNQUANTIZED_BOUND), _UNQUANTIZED_BOUND
    least, greatest = max(least, -(2**31)), min(greatest, 2**31 - 1)
    zero = min(max(tensor.quantization.zero_point if tensor.quantization else 0, least), greatest)
    low, high = zero + floor((least - zero) * spread), zero + ceil((greatest - zero) * spread)
    if constraints.few_values and not tensor.quantization:
        low, high = max(low, -2), min(high, 2)
    values = rng.integers(min(zero + 1, high) if constraints.positive else low, high, shape, endpoint=True)
    if constraints.integer_ranges:
        lows, highs = zip(*constraints.integer_ranges, strict=True)
        first, last = reduce(np.maximum, lows), reduce(np.minimum, highs)
        values = first + (values - first) % np.maximum(last - first + 1, 1)
    return values


def _reals(rng: np.random.Generator, shape: Shape, constraints: Constraints, spread: float) -> Array:
    low, high = constraints.real_range or (-1.0, 1.0)
    if not (low < high and isfinite(high - low)):
        low, high = -1.0, 1.0
    if constraints.positive and high > 0:
        low = high / 16
    fractions = rng.integers(0, 5, shape) / 4 if constraints.few_values else rng.random(shape)
    return np.asarray(spread * (low + (high - low) * fractions))
