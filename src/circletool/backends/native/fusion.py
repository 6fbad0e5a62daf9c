"""Fuses a float clamp into the instructions before it, because converters leave some RELUs unfused."""

from circletool.backends.native.instructions import FloatBinary, Instruction, PackWeights, PadInput, Product
from circletool.backends.native.memory import Address
from circletool.primitives import Clamp


def clamped(instructions: list[Instruction], result: Address, clamp: Clamp, to: Address) -> list[Instruction] | None:
    """The instructions with `result` clamped and written to `to`, or None if they cannot clamp."""
    fused: list[Instruction] = []
    for entry in instructions:
        if isinstance(entry, Product | FloatBinary):
            low, high = (min(max(end, clamp.low), clamp.high) for end in (entry.low, entry.high))
            if isinstance(entry, Product):
                entry = entry._replace(output=to + (entry.output.offset - result.offset), low=low, high=high)
            else:
                entry = FloatBinary(entry.operands._replace(output=to), low, high)
        elif not isinstance(entry, PadInput | PackWeights):
            return None
        fused.append(entry)
    return fused
