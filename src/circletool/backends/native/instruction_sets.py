"""Which back end an interpreter gets, and for the native one, which of the processor's instruction sets."""

import os
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from circletool.errors import InputError, UnsupportedError, warn

BACKENDS = ("auto", "native", "numpy")


class InstructionSet(NamedTuple):
    """The constants of one of the vector headers."""

    number: int
    name: str
    lanes: int
    dot_depth: int
    padded_size: int
    padded_offset: int

    @property
    def block(self) -> int:
        return 2 * self.lanes

    def packed_channels(self, channels: int) -> int:
        return -(-channels // self.lanes) * self.lanes


@cache
def available() -> dict[str, InstructionSet]:
    """The fastest comes first. There are none if the kernels were not built."""
    try:
        from circletool.backends.native._kernels import checksum, instruction_sets
    except ImportError:
        return {}
    sources = sorted(Path(__file__).with_name("c").glob("*.[ch]"))
    if checksum() not in (0, zlib.crc32(b"".join(map(Path.read_bytes, sources)))):
        # An editable install keeps its old kernels when their sources change.
        warn("the native kernels are older than their sources, so NumPy runs everything; install circletool again")
        return {}
    return {entry[1]: InstructionSet(*entry) for entry in instruction_sets()}


def choose(backend: str | None = None) -> InstructionSet | None:
    """None stands for NumPy."""
    source = "CIRCLETOOL_BACKEND" if backend is None else "backend"
    name = str(os.environ.get(source) or "auto" if backend is None else backend).lower()
    if name not in BACKENDS:
        raise InputError(f"{source} must be {' or '.join(BACKENDS)}, not {name!r}")
    if name == "numpy":
        return None
    if not (usable := available()):
        if name == "native":
            raise UnsupportedError("the native kernels were not built; install a C compiler, then circletool again")
        return None
    if not (forced := os.environ.get("CIRCLETOOL_INSTRUCTION_SET", "").lower()):
        fastest = next(iter(usable.values()))
        # Plain C is several times slower than NumPy's BLAS.
        return None if name == "auto" and fastest.name == "portable" else fastest
    if forced not in usable:
        raise InputError(f"CIRCLETOOL_INSTRUCTION_SET must be {' or '.join(usable)} on this processor, not {forced!r}")
    return usable[forced]


def describe(instruction_set: InstructionSet | None) -> str:
    return f"native ({instruction_set.name})" if instruction_set else "numpy"
