"""Where onert-micro's Reducer, which runs MEAN, SUM, REDUCE_MAX and REDUCE_PROD, goes wrong."""

from math import prod

from circletool.ir import DType
from circletool.targets.rules import Use


def is_spatial_mean(use: Use) -> bool:
    """These take SpecialCaseMeanImpl, and all others ReduceImpl."""
    return use.operator.kind == "MEAN" and len(use.x.shape) == 4 and sorted(_axes_as_read(use)) == [1, 2]


def _axes_as_read(use: Use) -> list[int]:
    """It adds the number of axes to a negative axis, not the rank."""
    axes = use.values(1)
    return [axis + len(axes) * (axis < 0) for axis in axes]


def _resolved_axes(use: Use) -> list[int]:
    """ResolveAxis looks for a repeated axis among the positions that it has filled, not among their values."""
    resolved: list[int] = []
    for axis in _axes_as_read(use):
        if not 0 <= axis < len(resolved):
            resolved.append(axis)
    return resolved


def is_refused(use: Use) -> bool:
    return len(_resolved_axes(use)) > 2


def reduces_other_axes(use: Use) -> bool:
    if not (shape := use.x.shape) or is_refused(use):
        return False
    longer = {axis for axis, size in enumerate(shape) if size > 1}
    wanted, resolved = {axis % len(shape) for axis in use.values(1)} & longer, _resolved_axes(use)
    if is_spatial_mean(use):
        return wanted != {1, 2} & longer
    sizes = dict(enumerate(shape))
    miscounts = prod(sizes.get(axis, 0) for axis in resolved) != prod(shape[axis] for axis in wanted)
    return wanted != set(_axes_as_read(use)[: len(resolved)]) & longer or (use.operator.kind == "MEAN" and miscounts)


def has_negative_axis(use: Use) -> bool:
    return min(use.values(1), default=0) < 0


def drops_the_batch(use: Use) -> bool:
    """SpecialCaseMeanImpl takes the batch from the output's shape, extended to rank 4 at the front."""
    return is_spatial_mean(use) and use.x.shape[0] > 1 and len(use.y.shape) < 4


def count_wraps(use: Use) -> bool:
    """ResolvedAxisLength counts in the tensor's own type."""
    is_long = prod(use.x.shape) >= 128 * max(prod(use.y.shape), 1)
    return use.x.dtype is DType.INT8 and not is_spatial_mean(use) and is_long
