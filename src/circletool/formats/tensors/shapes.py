"""Matches the shape of a user's data to a tensor's shape, where that is unambiguous."""

from math import prod

import numpy as np

from circletool.errors import InputError, advice
from circletool.formats.tensors.conversion import described
from circletool.ir import Array, Shape, Tensor

_DYNAMIC = -1


def pattern(tensor: Tensor) -> Shape:
    """The tensor's shape, with -1 for each dynamic dimension."""
    dynamic = tensor.dynamic_axes
    return tuple(_DYNAMIC if size < 0 or axis in dynamic else size for axis, size in enumerate(tensor.shape))


def resolve(shape: Shape, tensor: Tensor) -> Shape | None:
    """The tensor's shape for data of `shape`, which may differ in axes of size 1; or either may be flat."""
    wanted = pattern(tensor)
    if _matches(shape, wanted):
        return shape
    if squeezed(shape) == squeezed(tensor.shape):
        return tensor.shape
    if len(squeezed(tensor.shape)) == 1 and prod(shape) == prod(tensor.shape):
        return tensor.shape
    if len(shape) == 1:
        return for_count(shape[0], tensor)
    return (1, *shape) if wanted[:1] == (1,) and _matches((1, *shape), wanted) else None


def for_count(count: int, tensor: Tensor) -> Shape | None:
    """The declared shape if it has that many elements, or else the one that a single dynamic dimension gives."""
    if min(tensor.shape, default=0) >= 0 and count == prod(tensor.shape):
        return tensor.shape
    wanted = pattern(tensor)
    fixed = prod(size for size in wanted if size != _DYNAMIC)
    if wanted.count(_DYNAMIC) == 1 and count and fixed and count % fixed == 0:
        return tuple(count // fixed if size == _DYNAMIC else size for size in wanted)
    return None


def one_sample(shape: Shape, tensor: Tensor, hint: str = "") -> Shape:
    if (found := resolve(shape, tensor)) is None:
        if not hint and len(shape) > 1 and resolve(shape[1:], tensor) is not None:
            hint = advice("--batch", "; add --batch if these are several samples")
        held = f"{shape[0]} values" if len(shape) == 1 else f"shape {list(shape)}"
        count = f", which takes {prod(tensor.shape)}" * (len(shape) == 1 and not tensor.dynamic_axes)
        hint = hint or _order_hint(shape, tensor)
        raise InputError(f"it holds {held}, but the model has {described(tensor)}{count}{hint}")
    return found


def each_sample(stacked: Shape, tensor: Tensor) -> Shape:
    """The shape of one sample of a data set, whose first axis is the sample index."""
    if not stacked or (found := resolve(stacked[1:], tensor)) is None:
        hint = _order_hint(stacked[1:], tensor)
        if resolve(stacked, tensor) is not None:
            hint = "; this is one sample" + advice("--batch", ", so leave out --batch")
        elif len(stacked) == 2 and stacked[1] > prod(tensor.shape):
            hint = advice("--columns", "; --columns chooses some of a table's columns")
        elif len(stacked) == 2 and 0 < stacked[1] < prod(tensor.shape) <= prod(stacked) and not hint:
            hint = advice("--hop", "; if its rows are time steps, --hop N cuts them into windows")
        raise InputError(f"its samples have shape {list(stacked[1:])}, but the model has {described(tensor)}{hint}")
    return found


def windows(signal: Array, tensor: Tensor, hop: int) -> Array:
    """A view of the signal with a window in each row. Time steps after the last whole window are left out."""
    signal = np.atleast_1d(signal.squeeze())
    step, sizes, size = signal.shape[1:], squeezed(tensor.shape), prod(tensor.shape)
    if any(axis or len(tensor.shape) == 1 for axis in tensor.dynamic_axes) or (tensor.dynamic_axes and not sizes):
        raise InputError(f"{described(tensor)} has no fixed length to cut windows by")
    if not ((len(sizes) <= 1 or step in (sizes, sizes[1:])) and size > 0 < prod(step) and size % prod(step) == 0):
        raise InputError(f"its time steps have shape {list(step or (1,))}, which do not fill {described(tensor)}")
    if len(signal) < (length := size // prod(step)):
        raise InputError(f"it holds {len(signal)} time steps, but one window of {described(tensor)} takes {length}")
    return np.moveaxis(np.lib.stride_tricks.sliding_window_view(signal, length, axis=0), -1, 1)[::hop]


def _matches(shape: Shape, wanted: Shape) -> bool:
    return len(shape) == len(wanted) and all(size in (got, _DYNAMIC) for got, size in zip(shape, wanted, strict=True))


def squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _order_hint(shape: Shape, tensor: Tensor) -> str:
    got, wanted = squeezed(shape), squeezed(tensor.shape)
    if len(got) >= 3 and (*got[:-3], *got[-2:], got[-3]) == wanted:
        return "; this looks like NCHW for NHWC, so move the channels last"
    if len(got) >= 3 and (*got[:-3], got[-1], *got[-3:-1]) == wanted:
        return "; this looks like NHWC for NCHW, so move the channels first"
    return "; it looks transposed" * (sorted(got) == sorted(wanted))
