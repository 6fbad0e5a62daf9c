"""Sliding windows, and the pools."""

from math import prod

from circletool.ir import Tensor
from circletool.primitives import AveragePool, L2Pool, MaxPool, Pool, Window
from circletool.transforms.to_tosa.emitter import Emitter
from circletool.transforms.to_tosa.floats import square, square_root
from circletool.transforms.to_tosa.layout import block
from circletool.transforms.to_tosa.rules import primitive_rule


def windowed(emit: Emitter, x: Tensor, window: Window) -> tuple[Tensor, dict[str, tuple[int, ...]]]:
    """The input and the options. TOSA's last window must end where the padding does, so unused elements are cut off."""
    x = block(emit, x, (0,) * len(x.shape), (x.shape[0], *(axis.used for axis in window), x.shape[-1]))
    pad = tuple(size for axis in window for size in (axis.before, axis.extent - axis.before - axis.used))
    return x, {"pad": pad, "stride": tuple(axis.stride for axis in window)}


def _pooled(emit: Emitter, kind: str, pool: Pool, x: Tensor) -> Tensor:
    x, options = windowed(emit, x, pool.window)
    return emit(kind, x, kernel=tuple(axis.kernel for axis in pool.window), dtype=x.dtype, **options)


@primitive_rule
def max_pool(emit: Emitter, pool: MaxPool, x: Tensor) -> Tensor:
    return emit.clamp(_pooled(emit, "MAX_POOL2D", pool, x), pool.clamp)


@primitive_rule
def average_pool(emit: Emitter, pool: AveragePool, x: Tensor) -> Tensor:
    """With zero points of 0, TOSA averages the quantized values themselves, as TFLite Micro does.

    Its reciprocal is too large, by at most one part in 2**30, which sends ties away from zero. A mean that is no tie is
    at least 1 / (2 * count) from one, so it rounds as it should while the sum is below 2**29.
    """
    if x.dtype.is_integer and prod(min(axis.kernel, axis.size) for axis in pool.window) << x.dtype.bits >= 2**30:
        emit.differences.add("by 1 LSB, as its window is too large for TOSA's reciprocal")
    return emit.clamp(_pooled(emit, "AVG_POOL2D", pool, x), pool.clamp)


@primitive_rule
def l2_pool(emit: Emitter, pool: L2Pool, x: Tensor) -> Tensor:
    return emit.clamp(square_root(emit, _pooled(emit, "AVG_POOL2D", pool, square(emit, x))), pool.clamp)
