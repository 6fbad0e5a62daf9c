"""Loops over strided elements, as `kernels/walk.h` runs them."""

from collections.abc import Sequence
from math import prod

from circletool.backends.c.calls import Fields, Structs
from circletool.ir import Shape


def strides_of(shape: Shape) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]


def broadcast_strides(shape: Shape, to: Shape) -> list[int]:
    steps = [0 if size == 1 else stride for size, stride in zip(shape, strides_of(shape), strict=True)]
    return [0] * (len(to) - len(shape)) + steps


def walk(sizes: Sequence[int], steps: Sequence[int], step: int = 0, start: int = 0) -> Fields:
    """Each position of `sizes` is a row, whose elements lie `step` apart."""
    axes = [(size, stride) for size, stride in zip(sizes, steps, strict=True) if size != 1]
    while axes and not axes[0][1]:
        del axes[0]
    return {"start": start, "step": step, "rank": len(axes), "axes": Structs("stride", axes[::-1]) if axes else None}


def joint_walks(shape: Sequence[int], **operands: tuple[Sequence[int], int]) -> Fields:
    """One loop over `shape` for several operands, each given as its strides and start.

    The fields are `rows`, `length` and a walk for each operand. Axes that are contiguous in all operands are merged.
    """
    merged: list[tuple[int, list[int]]] = []
    for axis, size in enumerate(shape):
        steps = [strides[axis] for strides, _ in operands.values()]
        if merged and merged[-1][1] == [step * size for step in steps]:
            merged[-1] = merged[-1][0] * size, steps
        elif size != 1:
            merged.append((size, steps))
    length, row_steps = merged.pop() if merged else (1, [1] * len(operands))
    sizes = [size for size, _ in merged]
    walks = {
        name: walk(sizes, [steps[index] for _, steps in merged], row_steps[index], start)
        for index, (name, (_, start)) in enumerate(operands.items())
    }
    return {"rows": prod(sizes), "length": length, **walks}
