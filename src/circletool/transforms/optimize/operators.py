"""Makes the operators and tensors that passes put into a graph."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from circletool.builder.options import complete_options
from circletool.ir import Operator, Shape, Tensor
from circletool.ops import CIRCLE
from circletool.ops.versions import operator_version


def same_encoding(first: Tensor, *others: Tensor) -> bool:
    return all((other.dtype, other.quantization) == (first.dtype, first.quantization) for other in others)


def has_one_scale(tensor: Tensor) -> bool:
    """True also without quantization."""
    return not tensor.quantization or not (tensor.quantization.per_channel or tensor.quantization.details)


def data_of(operator: Operator) -> Tensor:
    """The data input of a plain operator."""
    tensor = CIRCLE.input(operator, "data")
    assert tensor
    return tensor


def new_operator(kind: str, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor], **options: Any) -> Operator:
    options = complete_options(kind, "circle", CIRCLE.definitions[kind], options, inputs, outputs[0].dtype)
    operator = Operator(kind, list(inputs), list(outputs), options)
    operator.version = operator_version(operator)
    return operator


def changed(operator: Operator, output: Tensor | None = None, **changes: Any) -> Operator:
    """A copy with another output, and with other inputs and options by their names in its definition."""
    inputs = list(operator.inputs)
    for position, entry in enumerate(CIRCLE.definitions[operator.kind].inputs):
        if entry.name in changes:
            inputs += [None] * (position + 1 - len(inputs))
            inputs[position] = changes.pop(entry.name)
    outputs = [output] if output else list(operator.outputs)
    copy = replace(operator, inputs=inputs, outputs=outputs, options=operator.options | changes)
    copy.version = max(operator.version, operator_version(copy))
    return copy


def temporary(like: Tensor, suffix: str, sizes: Sequence[int] | None = None) -> Tensor:
    """A tensor of the same type. A size of -1 is a dynamic dimension that `like` has too."""
    tensor = Tensor(f"{like.name}/{suffix}", like.dtype, like.shape, like.quantization)
    if sizes is None:
        tensor.shape_signature = like.shape_signature
    else:
        tensor.shape = tuple(like.shape[axis] if size < 0 else int(size) for axis, size in enumerate(sizes))
        tensor.shape_signature = tuple(sizes) if -1 in sizes else None
    return tensor


def integers(owner: Tensor, suffix: str, values: ArrayLike) -> Tensor:
    return Tensor.constant(f"{owner.name}/{suffix}", np.array(values, np.int32))


def reshape(x: Tensor, y: Tensor) -> Operator:
    """y may have one dynamic dimension."""
    sizes = tuple(-1 if axis in y.dynamic_axes else size for axis, size in enumerate(y.shape))
    # A scalar's shape would be an empty constant, which TFLite Micro takes for an input that nothing writes.
    return new_operator("RESHAPE", [x, integers(y, "shape", sizes)] if sizes else [x], [y], new_shape=sizes)


def pad(x: Tensor, sizes: Shape, margins: Sequence[Sequence[int]]) -> Operator:
    """Pads the axes that follow the batch. `sizes` are those of x, and may be -1 only where nothing is added."""
    rows = [(0, 0), *margins, (0, 0)]
    padded = temporary(x, "padded", [size + sum(row) for size, row in zip(sizes, rows, strict=True)])
    return new_operator("PAD", [x, integers(padded, "paddings", rows)], [padded])


def crop(x: Tensor, y: Tensor, corner: Sequence[int]) -> Operator:
    return new_operator("SLICE", [x, integers(y, "begin", corner), integers(y, "size", y.shape)], [y])
