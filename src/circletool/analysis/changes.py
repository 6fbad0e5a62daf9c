"""Says how one value or tensor differs from another."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np

from circletool.analysis.pairing import canonical
from circletool.errors import CircletoolError
from circletool.ir import Quantization, Tensor

Aspect: TypeAlias = Literal["structure", "options", "quantization", "weights", "names", "metadata", "order"]
Change: TypeAlias = tuple[Aspect, str]
_LONGEST_VALUE = 60


def change(aspect: Aspect, what: str, one: Any, other: Any) -> Iterator[Change]:
    if one != other:
        shown = ["none" if value is None else str(value) for value in (one, other)]
        yield aspect, f"{what} {shown[0]} -> {shown[1]}" if max(map(len, shown)) <= _LONGEST_VALUE else f"other {what}"


def tensor_changes(what: str, one: Tensor, other: Tensor) -> Iterator[Change]:
    changes = [
        *change("names", "name", repr(one.name), repr(other.name)),
        *change("structure", "type", str(one.type), str(other.type)),
        *change("structure", "dynamic dimensions", list(one.dynamic_axes), list(other.dynamic_axes)),
        *change("structure", "variable", one.is_variable, other.is_variable),
        *change("structure", "sparse", one.sparsity is not None, other.sparsity is not None),
        *_quantization_changes(one.quantization, other.quantization),
        *_weight_changes(one, other),
    ]
    for name in one.extras | other.extras:
        aspect: Aspect = "metadata" if name in ("quantization", "has_rank") else "structure"
        changes += change(aspect, f"stored {name}", canonical(one.extras.get(name)), canonical(other.extras.get(name)))
    return ((aspect, f"{what}: {message}") for aspect, message in changes)


def _quantization_changes(one: Quantization | None, other: Quantization | None) -> Iterator[Change]:
    if one is None or other is None:
        yield from change("quantization", "quantized", one is not None, other is not None)
        return
    if one.scales.size != other.scales.size:
        yield "quantization", f"scales {one.scales.size} -> {other.scales.size}"
        return
    for name, ours, theirs in (("scale", one.scales, other.scales), ("zero point", one.zero_points, other.zero_points)):
        if ours.size != theirs.size:
            yield "quantization", f"{name}s {ours.size} -> {theirs.size}"
        elif (changed := np.flatnonzero(_unequal_bits(ours, theirs))).size:
            which = f"{changed.size} of {ours.size} {name}s differ; {name} {changed[0]}:" if ours.size > 1 else name
            yield "quantization", f"{which} {ours[changed[0]]!s} -> {theirs[changed[0]]!s}"
    if one.per_channel and other.per_channel:
        yield from change("quantization", "quantized axis", one.axis, other.axis)
    yield from change("quantization", "quantization details", _details(one), _details(other))


def _details(quantization: Quantization) -> Any:
    if (details := quantization.details) is None:
        return None
    return details.kind, {
        name: (str(value.type), value.data is not None and value.data.tobytes()) if isinstance(value, Tensor) else value
        for name, value in details.fields.items()
    }


def _weight_changes(one: Tensor, other: Tensor) -> Iterator[Change]:
    ours, theirs = (np.zeros(0, np.uint8) if tensor.data is None else tensor.data for tensor in (one, other))
    if np.array_equal(ours, theirs) and canonical(one.sparsity) == canonical(other.sparsity):
        return
    if (one.dtype, one.shape) != (other.dtype, other.shape):
        yield "weights", "other values"
        return
    try:
        values = one.values(), other.values()
    except CircletoolError:
        yield "weights", f"other bytes ({ours.size} -> {theirs.size})"
        return
    if (changed := np.flatnonzero(_unequal_bits(*values))).size:
        before, after = (array.reshape(-1)[changed] for array in values)
        first = f"at {list(map(int, np.unravel_index(changed[0], one.shape)))} {before[0]!s} -> {after[0]!s}"
        by = ""
        if changed.size > 1 and (one.dtype.is_integer or one.dtype.is_float):
            with np.errstate(all="ignore"):
                by = f", by at most {np.abs(before.astype(float) - after.astype(float)).max():g}"
        yield "weights", f"{changed.size:,} of {one.type.size:,} values differ{by}; {first}"


def _unequal_bits(one: Any, other: Any) -> Any:
    """Unlike `!=`, this finds a NaN equal to itself and distinguishes 0.0 from -0.0."""
    if one.dtype.hasobject:
        return one != other
    bits = f"V{one.itemsize}"
    return one.view(bits) != other.view(bits)
