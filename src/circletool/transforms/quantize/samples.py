"""The forms in which callers give samples."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from circletool.errors import InputError, located
from circletool.ir import Array, Tensor
from circletool.runtime.inputs import as_input, in_order

Sample: TypeAlias = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]
"""The one input's array, or all inputs in order or by name. A leading axis of size 1 may be left out."""


def input_arrays(samples: Iterable[Sample], inputs: Sequence[Tensor]) -> Iterator[list[Array]]:
    """Each sample's inputs, in order. They are copies, because a generator may reuse its buffer."""
    if isinstance(samples, Mapping) or not isinstance(samples, Iterable):
        raise InputError("samples must be a sequence with the inputs of one run in each item")
    for number, sample in enumerate(samples):
        with located(f"sample {number}"):
            given = in_order([x.name for x in inputs], _arguments(sample, inputs), {})
            arrays = [as_input(value, position, inputs[position]).copy() for position, value in enumerate(given)]
        yield arrays


def _arguments(sample: Any, inputs: Sequence[Tensor]) -> list[Any]:
    if isinstance(sample, Mapping):
        named = {tensor.name: tensor for tensor in inputs}
        return [{name: _batched(x, named[name]) if name in named else x for name, x in sample.items()}]
    # For one input, a list is its values, unless it holds an item that has all of the input's axes.
    is_listed = isinstance(sample, list) and (
        len(inputs) != 1 or (len(sample) == 1 and _rank(sample[0]) == len(inputs[0].shape))
    )
    values = list(sample) if is_listed or isinstance(sample, tuple) else [sample]
    return [*map(_batched, values, inputs), *values[len(inputs) :]]


def _batched(values: Any, tensor: Tensor) -> Any:
    if tensor.shape[:1] != (1,) or _rank(values) != len(tensor.shape) - 1:
        return values
    return np.expand_dims(values, 0) if hasattr(values, "dtype") else [values]


def _rank(values: Any) -> int | None:
    with suppress(ValueError):
        return np.ndim(values)
    return None
