"""Gives buffers their places in an arena, checks every access against them, and encodes the program."""

import struct
from bisect import insort
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, get_args

from circletool.backends.native import _kernels
from circletool.backends.native.instruction_sets import InstructionSet
from circletool.backends.native.instructions import Instruction
from circletool.backends.native.memory import SLACK, Address, Buffer
from circletool.backends.numpy.workspace import aligned_bytes
from circletool.ir import Array

MOST_ARRAYS = 64
"""The inputs and outputs of one call."""

_OPCODES = {kind: opcode for opcode, kind in enumerate(get_args(Instruction))}
_ALIGNMENT = 64


class Executable:
    """Copies its inputs into the arena, runs the instructions, and copies its outputs out, for each sample in turn."""

    def __init__(
        self,
        target: InstructionSet,
        instructions: Sequence[Instruction],
        inputs: Sequence[Address] = (),
        outputs: Sequence[Address] = (),
        allocate: Callable[[int], Array] = aligned_bytes,
    ) -> None:
        lifetimes = {address.buffer: [-1, -1] for address in inputs}
        for position, instruction in enumerate(instructions):
            for address, size in instruction.accesses(target):
                if address:
                    _check(instruction, address, size)
                    if address.buffer.data is None:
                        lifetimes.setdefault(address.buffer, [position, position])[1] = position
        for address in outputs:
            lifetimes[address.buffer][1] = len(instructions)
        self._memory, self._locations = place(lifetimes, allocate)
        self._instructions = instructions  # They keep the constants alive.
        code = b"".join(struct.pack("q", _OPCODES[type(entry)]) + self._encode(entry) for entry in instructions)
        ports = [word for port in (*inputs, *outputs) for word in (self._locate(port), port.buffer.capacity - SLACK)]
        header = [target.number, len(inputs), len(inputs) + len(outputs), len(code) // 8, *ports]
        self.run = partial(_kernels.run, struct.pack(f"{len(header)}q", *header) + code)
        """Takes the number of samples, and the contiguous inputs and outputs. False if a value was outside an
        operator's domain. It holds bare addresses, so keep the executable for as long as you keep it."""

    def _locate(self, address: Address) -> int:
        buffer = address.buffer
        if buffer not in self._locations:
            assert buffer.data is not None
            self._locations[buffer] = buffer.data.__array_interface__["data"][0]
        return self._locations[buffer] + address.offset

    def _encode(self, fields: tuple[Any, ...]) -> bytes:
        return _layout(type(fields)).pack(*map(self._word, fields))

    def _word(self, field: Any) -> Any:
        if type(field) is Address:
            return self._locate(field)
        return self._encode(field) if isinstance(field, tuple) else field or 0


def place(lifetimes: dict[Buffer, list[int]], allocate: Callable[[int], Array]) -> tuple[object, dict[Buffer, int]]:
    """The memory, and each buffer's address in it: the lowest that is free, which is likely to be in the cache."""
    offsets: dict[Buffer, int] = {}
    live: list[tuple[int, int, int]] = []
    size = 0
    for buffer, (first, last) in lifetimes.items():
        live = [block for block in live if block[2] >= first]
        length, start = -(-buffer.capacity // _ALIGNMENT) * _ALIGNMENT, 0
        for begin, end, _ in live:
            if start + length <= begin:
                break
            start = end
        insort(live, (start, start + length, last))
        offsets[buffer], size = start, max(size, start + length)
    arena = allocate(size)
    base = arena.__array_interface__["data"][0]
    return arena, {buffer: base + offset for buffer, offset in offsets.items()}


def _check(instruction: Instruction, address: Address, size: int) -> None:
    if not 0 <= address.offset <= address.offset + size <= address.buffer.capacity:
        touched = f"{size} bytes at {address.offset} of a buffer of {address.buffer.capacity}"
        raise AssertionError(f"{type(instruction).__name__} would touch {touched}")


@cache
def _layout(kind: Any) -> struct.Struct:
    def code(annotation: Any) -> str:
        if hasattr(annotation, "_fields"):
            return f"{8 * len(annotation._fields)}s"
        return "d" if annotation is float else "q"

    return struct.Struct("".join(map(code, kind.__annotations__.values())))
