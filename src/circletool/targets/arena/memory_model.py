"""What one build of TFLite Micro takes from the arena: the sizes of its structures, and each kernel's requests."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from circletool.ir import Tensor
from circletool.targets.rules import Use

WORD = 4
Sizes: TypeAlias = Callable[[Use], Sequence[int]]


class Struct(NamedTuple):
    size: int
    alignment: int = WORD


@dataclass(frozen=True)
class Abi:
    """What decides the sizes of C structures."""

    pointer: int
    short_enums: bool
    """An enum takes one byte, as with arm-none-eabi-gcc."""

    def size(self, on_32_bits: int, on_64_bits: int) -> int:
        return on_32_bits if self.pointer == WORD else on_64_bits

    @property
    def eval_tensor(self) -> int:
        """The size of a TfLiteEvalTensor."""
        return 3 * self.pointer

    @property
    def tensor(self) -> int:
        """The size of a TfLiteTensor."""
        return self.size(32 if self.short_enums else 40, 64)


def no_buffers(_: Use) -> Sequence[int]:
    return ()


@dataclass(frozen=True)
class KernelMemory:
    """One kernel's requests, in bytes. Their order matters, because each is aligned in turn."""

    options: Struct | None = None
    """The operator's parsed options."""
    data: int = 0
    """The structure that Init allocates."""
    init_buffers: Sizes = no_buffers
    """The persistent buffers that Init allocates after that."""
    prepare_buffers: Sizes = no_buffers
    """The persistent buffers that Prepare allocates."""
    scratch: Sizes = no_buffers
    """The buffers in the head that last for the operator's step. A request for 0 bytes still takes a handle."""
    temporaries: Callable[[Use], Sequence[Tensor]] = lambda use: use.tensors
    """The tensors of which Prepare makes a temporary TfLiteTensor, once for each time that it does."""


@dataclass(frozen=True)
class MemoryModel:
    abi: Abi
    allocators: tuple[int, int, int]
    """The sizes of the arena allocator, the memory planner and the MicroAllocator."""
    subgraph: int
    """The size of a SubgraphAllocations."""
    kernels: Mapping[str, KernelMemory]
    """By operator kind."""
    chip: str = ""
    """Which chips it is for, if its target has a build for each."""


def dim(tensor: Tensor, axis: int) -> int:
    """One dimension, or 1 if a faulty model lacks it."""
    return max(tensor.shape[axis], 0) if -len(tensor.shape) <= axis < len(tensor.shape) else 1


def rounded_up(size: int, multiple: int) -> int:
    return size + -size % multiple


def int_array(length: int) -> int:
    """The size of a TfLiteIntArray."""
    return WORD * (1 + length)
