"""Constant weights, packed once for a product."""

from dataclasses import dataclass

import numpy as np

from circletool.backends.native.instruction_sets import InstructionSet
from circletool.backends.native.instructions import Element, PackWeights, packed_size
from circletool.backends.native.linker import Executable
from circletool.backends.native.memory import Address, borrowed, contents, permanent
from circletool.ir import Array


@dataclass(frozen=True, slots=True)
class Packed:
    weights: Address
    sums: Array
    """For integers, the sum of each channel's weights as int8."""


def pack(target: InstructionSet, values: Array) -> Packed:
    """For int8, uint8 or float32 [channels, runs, length]. Each run of integers is padded to whole taps."""
    element = {"i": Element.INT8, "u": Element.UINT8, "f": Element.FLOAT32}[values.dtype.kind]
    channels, runs, length = values.shape
    if element is not Element.FLOAT32 and runs > 1 and length % target.dot_depth:
        padded = np.full(
            (channels, runs, length + -length % target.dot_depth), 128 * (element is Element.UINT8), values.dtype
        )
        padded[..., :length] = values
        values = padded
    depth, size = values[0].size, element.size
    weights, sums = permanent(packed_size(target, element, channels, depth)), permanent(4 * channels)
    packing = PackWeights(borrowed(values), weights, sums, element, channels, depth, depth * size, size, 0, -1)
    executable = Executable(target, [packing])
    executable.run(1)
    return Packed(weights, contents(sums, channels, np.int32).astype(np.int64))
