"""Rules for every runtime that allocates once, by the declared shapes, and reads constants in place from the file."""

import mmap
from collections.abc import Iterator

import numpy as np

from circletool.formats.circle.appended import appended_to
from circletool.formats.circle.arena import ALIGNMENT
from circletool.formats.circle.offline_plan import ETHOS_U
from circletool.inference.findings import Finding, Places
from circletool.ir import Array, Network
from circletool.targets.rules import TensorRule, has_negative_size, is_blockwise
from circletool.targets.target import Target

_WORD = 4

TENSOR_RULES = (
    TensorRule("error", "target-shape", "cannot allocate {t.type}", has_negative_size, "inputs"),
    TensorRule(
        "warning",
        "target-shape",
        "has no dynamic dimensions, and takes only {t.type}",
        lambda t: t.dynamic_axes,
        "inputs",
    ),
    TensorRule(
        "error", "target-wrong", "reads sparse data as if it were dense", lambda t: t.sparsity is not None, "used"
    ),
    TensorRule("error", "target-wrong", "ignores the scales of blockwise quantization", is_blockwise, "used"),
)


def misaligned_buffers(_: Target, model: Network) -> Iterator[Finding]:
    """Kernels load whole elements, in words of up to 32 bits. Only the Ethos-U driver demands more."""
    for graph in model.graphs:
        for_npu = {x for operator in graph.operators if operator.kind == ETHOS_U for x in operator.present_inputs}
        used = set(graph.used_tensors())
        for index, tensor in enumerate(graph.tensors):
            needed = ALIGNMENT if tensor in for_npu else min(max(tensor.dtype.bits // 8, 1), _WORD)
            if tensor in used and tensor.is_constant and (_file_offset(tensor.data) or 0) % needed:
                who = "the Ethos-U driver refuses" if tensor in for_npu else "can fault on a microcontroller"
                message = f"its data is not aligned to {needed} bytes, which {who}; converting the model aligns it"
                yield Places(model, graph).tensor("warning", "target-alignment", index, message)


def buffers_outside(target: Target, model: Network) -> Iterator[Finding]:
    if count := appended_to(model).buffers_outside:
        message = (
            f"{target.title} does not read buffers that follow the FlatBuffer, and this file has {count:,}; "
            "converting the model moves them inside"
        )
        yield Finding("error", "target-wrong", "the model", message)


def _file_offset(data: Array | None) -> int | None:
    """Where a buffer lies in the file that it is a view of."""
    owner: object = data
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if data is None or not isinstance(owner, bytes | mmap.mmap):
        return None
    return int(data.ctypes.data - np.frombuffer(owner, np.uint8).ctypes.data)
