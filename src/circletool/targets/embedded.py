"""Rules for every runtime that allocates once, by the declared shapes, and reads constants in place from the file."""

import mmap
from collections.abc import Iterator

import numpy as np

from circletool.formats.circle.arena import ALIGNMENT
from circletool.inference.findings import Finding
from circletool.ir import Array, Network
from circletool.targets.rules import TensorRule
from circletool.targets.target import Target

TENSOR_RULES = (
    TensorRule(
        "warning", "target-shape", "has no dynamic dimensions, and takes only {t.type}", lambda t: t.free_axes, "inputs"
    ),
    TensorRule(
        "error", "target-wrong", "reads sparse data as if it were dense", lambda t: t.sparsity is not None, "used"
    ),
)


def misaligned_buffers(_: Target, model: Network) -> Iterator[Finding]:
    offsets = [_file_offset(data) for data in {id(t.data): t.data for g in model.graphs for t in g.tensors}.values()]
    if count := sum(bool(offset and offset % ALIGNMENT) for offset in offsets):
        buffers = f"{count} of its {sum(offset is not None for offset in offsets)} buffers"
        message = f"{buffers} are not aligned to {ALIGNMENT} bytes, as vector kernels need; converting it aligns them"
        yield Finding("warning", "target-alignment", "the model", message)


def _file_offset(data: Array | None) -> int | None:
    """Where a buffer lies in the file that it is a view of."""
    owner: object = data
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if data is None or not isinstance(owner, bytes | mmap.mmap):
        return None
    return int(data.ctypes.data - np.frombuffer(owner, np.uint8).ctypes.data)
