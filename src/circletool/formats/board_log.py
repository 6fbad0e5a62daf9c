"""The lines that firmware prints for `compare`. Each has its own CRC, so it can be found amid any other output."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from circletool.errors import InputError, warn
from circletool.formats.files import Bytes
from circletool.ir import Array, Network

COMPILED = "compiled"
"""What the C of `circletool compile` prints in place of a target."""
_MARK = b"@ct1 "
_LINE = re.compile(
    rb"(?P<text>@ct1 (?P<model>[0-9a-f]{8}) (?P<run>\d{1,10}) (?:"
    rb"begin (?P<kernels>[\w.-]{1,32})"
    rb"|sum (?P<summed>\d{1,10}) (?P<size>\d{1,10}) (?P<checksum>[0-9a-f]{8})"
    rb"|hex (?P<tensor>\d{1,10}) (?P<offset>\d{1,10}) (?P<data>(?:[0-9a-f]{2}){1,256})"
    rb"|end (?P<status>-?\d{1,10})"
    rb")) \*(?P<check>[0-9a-f]{8})"
)
_ESCAPE_SEQUENCE = re.compile(rb"\x1b\[[0-9;?]{0,20}[A-Za-z]")
_CONTROL_BYTES = bytes(range(32)).replace(b"\x1b", b"")


@dataclass
class LoggedTensor:
    """The size and the checksum are None if their line is lost."""

    size: int | None = None
    checksum: int | None = None
    pieces: dict[int, bytes] = field(default_factory=dict)
    """By offset. Runs in which the tensor has the same checksum share them, and so fill each other's gaps."""

    def laid_over(self, data: Array) -> tuple[Array, Array]:
        """A copy of `data` overwritten with the logged pieces, and a mask of the bytes that they cover."""
        data, seen = data.copy(), np.zeros(data.size, bool)
        for offset, piece in self.pieces.items():
            if offset + len(piece) > data.size:
                raise InputError(f"it has {offset + len(piece)} bytes or more")
            data[offset : offset + len(piece)] = np.frombuffer(piece, np.uint8)
            seen[offset : offset + len(piece)] = True
        return data, seen


@dataclass
class LoggedRun:
    number: int
    """0 for the first run after a reset."""
    kernels: str | None = None
    status: int | None = None
    """None if the log does not have the run's end."""
    tensors: dict[int, LoggedTensor] = field(default_factory=dict)


def model_id(model: Network) -> int:
    """The CRC-32 of the main graph's connections and constants, as the firmware computes it from its own copy."""
    indices, crc = model.main.indices(), 0
    for operator in model.main.operators:
        for tensor in (*operator.inputs, *operator.outputs):
            if tensor is not None:
                crc = zlib.crc32(indices[tensor].to_bytes(4, "little"), crc)
                crc = crc if tensor.data is None else zlib.crc32(tensor.data.tobytes(), crc)
    return crc


def line(model: int, run: int, fields: str) -> str:
    text = f"{_MARK.decode()}{model:08x} {run} {fields}"
    return f"{text} *{zlib.crc32(text.encode()):08x}"


def is_board_log(data: Bytes) -> bool:
    return _MARK in _joined(data)


def read_runs(data: Bytes, model: int) -> list[LoggedRun]:
    """The runs of the model with this id, in order."""
    text = _joined(data)
    lines = [found for found in _LINE.finditer(text) if zlib.crc32(found["text"]) == int(found["check"], 16)]
    if not lines:
        raise InputError("every line of the board's log is damaged; check the baud rate, and that no line is cut short")
    models = dict.fromkeys(found["model"].decode() for found in lines)
    if f"{model:08x}" not in models:
        raise InputError(
            "the firmware holds another model, with other weights or operators: "
            f"its id is {' or '.join(list(models)[:4])}, and this model's is {model:08x}; "
            "make the C array again, or name the model that was flashed"
        )
    if damaged := text.count(_MARK) - len(lines):
        warn(f"{damaged:,} of the log's {damaged + len(lines):,} lines {'are' if damaged > 1 else 'is'} damaged")
    runs = [run for run in _runs([found for found in lines if int(found["model"], 16) == model]) if run.tensors]
    shared: dict[tuple[int, int], dict[int, bytes]] = {}
    for index, tensor in (entry for run in runs for entry in run.tensors.items()):
        if tensor.checksum is not None:
            pieces = shared.setdefault((index, tensor.checksum), {})
            pieces |= tensor.pieces
            tensor.pieces = pieces
    return runs


def _joined(data: Bytes) -> bytes:
    """Lines delimit themselves, so dropping control bytes undoes wrapping, UTF-16, flow control and a break's noise."""
    return _ESCAPE_SEQUENCE.sub(b"", bytes(data).translate(None, _CONTROL_BYTES))


def _runs(lines: list[re.Match[bytes]]) -> Iterator[LoggedRun]:
    run = LoggedRun(-1)
    for found in lines:
        if _starts_a_run(found, run):
            yield run
            run = LoggedRun(int(found["run"]))
        if found["kernels"]:
            run.kernels = found["kernels"].decode()
        elif found["status"]:
            run.status = int(found["status"])
        elif found["summed"]:
            tensor = run.tensors.setdefault(int(found["summed"]), LoggedTensor())
            tensor.size, tensor.checksum = int(found["size"]), int(found["checksum"], 16)
        else:
            tensor = run.tensors.setdefault(int(found["tensor"]), LoggedTensor())
            tensor.pieces[int(found["offset"])] = bytes.fromhex(found["data"].decode())
    yield run


def _starts_a_run(found: re.Match[bytes], run: LoggedRun) -> bool:
    """A run's first line may be lost, and a reboot may have cut the previous run short."""
    if found["kernels"] or run.status is not None or int(found["run"]) != run.number:
        return True
    earlier = run.tensors.get(int(found["summed"])) if found["summed"] else None
    return earlier is not None and earlier.checksum != int(found["checksum"], 16)
