"""TFLite Micro's AllocateTensors, step by step: what it leaves in the arena, and what it needs on the way."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from circletool.formats.circle.arena import ALIGNMENT, NEVER, Block, Schedule, aligned, tensor_bytes
from circletool.formats.circle.compression import compressed_tensors
from circletool.formats.circle.offline_plan import variables_in_tail
from circletool.ir import Tensor
from circletool.targets.arena.memory_model import WORD, KernelMemory, MemoryModel, Struct, int_array
from circletool.targets.arena.placement import head_of, micro_offsets
from circletool.targets.arena.resource_variables import first_assignments, resource_variable_count
from circletool.targets.rules import Use

UNKNOWN_KERNEL = KernelMemory(Struct(64, 8), data=256)
"""An allowance for an operator whose kernel we do not know."""
_COMPRESSION_ALLOWANCE = 48
"""The most that a build with USE_TFLM_COMPRESSION adds for a compressed tensor, an operator or a subgraph."""
_SPARE_SCRATCH_REQUESTS = 12
_PLANNER_BYTES_PER_BUFFER = 40


@dataclass(frozen=True, slots=True)
class Usage:
    head: int
    """With the kernels' scratch."""
    tail: int
    arena: int
    """The smallest multiple of 16 in which the model loads."""


class _Stack:
    """One end of the arena."""

    def __init__(self, size: int = 0) -> None:
        self.size = size

    def take(self, sizes: Iterable[int], alignment: int = ALIGNMENT) -> None:
        for size in sizes:
            self.size += size + -(self.size + size) % alignment


class Loader:
    """The allocations of one model in one build. All but the last few are the same under every offline plan."""

    def __init__(self, schedule: Schedule, memory: MemoryModel) -> None:
        self.schedule, self._memory, self._pointer = schedule, memory, memory.abi.pointer
        self.scratch: list[Block] = []
        self.kinds_with_scratch: set[str] = set()
        self.compressed = compressed_tensors(schedule.network)
        self._tail, self._preparing = _Stack(), 0
        operators = [operator for graph in schedule.network.graphs for operator in graph.operators]
        kernels = [(Use(operator), memory.kernels.get(operator.kind, UNKNOWN_KERNEL)) for operator in operators]
        self._create_records()
        for _, kernel in kernels:
            if kernel.options:
                self._tail.take([kernel.options.size], kernel.options.alignment)
        for use, kernel in kernels:
            self._tail.take([kernel.data] * bool(kernel.data) + [*kernel.init_buffers(use)])
        self._prepare(kernels)

    def usage(self, offsets: Sequence[int], tensors: list[Block], placed: Sequence[int]) -> Usage:
        """With the offline plan `offsets`. `tensors` are those of the head, and lie at `placed` without scratch."""
        schedule, tail = self.schedule, _Stack(self._tail.size)
        tail.take(map(tensor_bytes, variables_in_tail(schedule.network, offsets)))
        blocks = tensors + self.scratch
        if self.scratch:
            placed = micro_offsets(blocks, [offsets[block.slot] for block in tensors])
        head = head_of(blocks, placed)
        records = self._pointer * len(schedule.network.graphs)
        records += self._memory.abi.size(24, 32) * (len(schedule.tensors) + len(self.scratch))
        planning = aligned(self._scratch_requests() + records) + _PLANNER_BYTES_PER_BUFFER * len(blocks)
        while_loading = max(self._preparing, aligned(planning) + tail.size)
        for tensors_of_interface in (schedule.network.main.inputs, schedule.network.main.outputs):
            tail.take([self._pointer * len(tensors_of_interface)])
            for part in (part for tensor in tensors_of_interface for part in self._tensor_parts(tensor)):
                tail.take([part.size], part.alignment)
        return Usage(head, tail.size, aligned(max(head + tail.size, while_loading)))

    def _create_records(self) -> None:
        network, memory, pointer = self.schedule.network, self._memory, self._pointer
        self._tail.take(memory.allocators, pointer)
        if count := resource_variable_count(network):
            self._tail.take([pointer + 2 * WORD, 5 * pointer * count])
        self._tail.take([2 * pointer, memory.subgraph * len(network.graphs)], pointer)
        if self.compressed:
            count = len(self.compressed) + sum(len(graph.operators) + 1 for graph in network.graphs)
            self._tail.take([_COMPRESSION_ALLOWANCE * count + pointer * len(self.schedule.tensors)])
        self._tail.take((memory.abi.eval_tensor * len(graph.tensors) for graph in network.graphs), pointer)
        self._tail.take((8 * pointer * len(graph.operators) for graph in network.graphs), pointer)

    def _prepare(self, kernels: Sequence[tuple[Use, KernelMemory]]) -> None:
        states = dict(first_assignments(self.schedule.network))
        lives = self.schedule.operator_lives()
        for use, kernel in kernels:
            operator = use.operator
            self._tail.take([*kernel.prepare_buffers(use), *([states[operator]] if operator in states else [])])
            # Temporaries are freed only when the operator is done. Nothing stops the tail from growing over them.
            temporaries = self._scratch_requests() + sum(
                part.size + -part.size % self._pointer
                for tensor in kernel.temporaries(use)
                for part in self._tensor_parts(tensor)
            )
            self._preparing = max(self._preparing, temporaries + self._tail.size)
            decompressed = (tensor_bytes(x) for x in operator.present_inputs if x in self.compressed)
            for size in (*kernel.scratch(use), *decompressed):
                self.scratch.append(Block(aligned(min(size, 2**31)), *lives.get(operator, (NEVER, NEVER))))
                self.kinds_with_scratch.add(operator.kind)
        if self.scratch:
            self._tail.take([self._pointer * len(self.scratch)], self._pointer)

    def _scratch_requests(self) -> int:
        """The list of requests that lies in the head until the plan is made."""
        return (self._pointer + 2 * WORD) * (_SPARE_SCRATCH_REQUESTS + len(self.scratch))

    def _tensor_parts(self, tensor: Tensor) -> Iterator[Struct]:
        """A TfLiteTensor, with its quantization parameters and zero points."""
        yield Struct(self._memory.abi.tensor, self._pointer)
        if (quantization := tensor.quantization) and quantization.scales.size and quantization.zero_points.size:
            yield Struct(3 * self._pointer, self._pointer)
            yield Struct(int_array(quantization.scales.size))
