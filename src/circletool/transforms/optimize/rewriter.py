"""`Rewriter`: a graph's index, with what passes need to know of its tensors and the two edits that they make."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import TypeAlias

from circletool.errors import CircletoolError
from circletool.ir import Array, DType, Graph, Network, Operator, Shape, Tensor, storage
from circletool.ir.edits import GraphIndex
from circletool.ops import CIRCLE, State
from circletool.targets.kernels import kernel_verdicts
from circletool.targets.registry import TARGETS
from circletool.targets.target import Target
from circletool.transforms.optimize.operators import same_encoding
from circletool.transforms.optimize.shapes import infer_shapes

Pass: TypeAlias = Callable[["Rewriter", Operator], bool]
"""Looks at one operator and its producers, and says whether it changed the graph."""

GROWTH_BYTES = 4096
"""How many bytes of constants a rewrite may add in order to remove an operator."""


class Rewriter(GraphIndex):
    def __init__(self, network: Network, graph: Graph, target: Target | None, has_known_inputs: bool) -> None:
        inferred = infer_shapes(network, graph, has_known_inputs)
        super().__init__(network, graph)
        self.target, self.bounds, self._guessed = target, inferred.operators, inferred.guessed
        self.pending = graph.operators[::-1]
        """The operators that the passes have yet to see, with the next one last."""
        self.expressions: dict[Hashable, Operator] = {}
        self.tried_layouts: set[Hashable] = set()
        self._digests: dict[Tensor, bytes] = {}
        self._state = {tensor for tensor in graph.tensors if tensor.is_variable or tensor.dtype is DType.RESOURCE}
        for operator, bound in self.bounds.items():
            if bound.definition:
                roles = zip(operator.inputs, bound.definition.inputs, strict=False)
                self._state.update(x for x, entry in roles if x and entry.role is State)
        self.rounding_sensitive = _rounding_sensitive(graph)
        """Tensors in which a change of rounding could move a later result by a whole LSB."""

    def is_faulty(self, operator: Operator) -> bool:
        bound = self.bounds.get(operator)
        return bound is not None and (bound.definition is None or bound.error is not None)

    def is_plain(self, operator: Operator) -> bool:
        """Whether it is a valid, known operator that touches no state, so that it may be moved, merged or removed."""
        bound, tensors = self.bounds.get(operator), (*operator.present_inputs, *operator.outputs)
        if self.is_faulty(operator) or (bound and bound.prepared and not bound.prepared.pure):
            return False
        return bool(operator.outputs) and not operator.callees and self._state.isdisjoint(tensors)

    def is_dead(self, operator: Operator) -> bool:
        return operator.kind in CIRCLE.definitions and super().is_dead(operator)

    def is_fixed(self, tensor: Tensor) -> bool:
        """Whether it has the same values in every run."""
        return (
            tensor.is_constant and tensor not in self._state and not self.is_input(tensor) and not self.producer(tensor)
        )

    def values(self, tensor: Tensor | None) -> Array | None:
        return tensor.values() if tensor and self.is_fixed(tensor) else None

    def content_key(self, tensor: Tensor) -> Hashable:
        """Equal for two tensors only if either can stand for the other."""
        if tensor.data is None or not self.is_fixed(tensor) or tensor.sparsity is not None:
            return tensor
        if tensor not in self._digests:
            self._digests[tensor] = sha256(tensor.data.data).digest()
        return tensor.type, self._digests[tensor]

    def sizes(self, tensor: Tensor) -> Shape | None:
        """Its shape with -1 for each dynamic dimension, or None if nothing is known of it."""
        if tensor.dynamic_axes:
            return tensor.shape_signature
        return None if tensor in self._guessed else tensor.shape

    def is_static(self, *tensors: Tensor) -> bool:
        return not any(tensor.dynamic_axes or tensor in self._guessed for tensor in tensors)

    def new_shape(self, tensor: Tensor) -> Shape | None:
        """The constant by which a RESHAPE gives its shape in every run, if there is one."""
        sizes = self.sizes(tensor)
        return None if sizes is None or sizes.count(-1) > 1 or 0 in sizes else sizes

    def may_copy(self, constant: Tensor) -> bool:
        """Whether a changed copy of it would take its place, or be small."""
        size = storage.stored_size(constant.dtype, constant.shape) or 0
        return not constant.sparsity and (self.use_count(constant) == 1 or size <= GROWTH_BYTES)

    def source(self, tensor: Tensor | None, *kinds: str) -> Operator | None:
        """The tensor's producer, if that is a plain operator of one of these kinds."""
        producer = self.producer(tensor) if tensor else None
        return producer if producer and producer.kind in kinds and self.is_plain(producer) else None

    def exclusive_source(self, tensor: Tensor | None, *kinds: str) -> Operator | None:
        """The same, if only one operator uses the tensor."""
        return self.source(tensor, *kinds) if tensor and self.use_count(tensor) == 1 else None

    def substitute(self, old: Sequence[Operator], new: Sequence[Operator]) -> bool:
        """Put `new` in the place of the last of `old`, whose outputs it must write, unless that adds a fault."""
        if self.adds_fault([*(each for each in old[:-1] if self.use_count(each.outputs[0]) == 1), old[-1]], new):
            return False
        for operator in new:
            temporaries = set(operator.outputs) - self.tensors
            if not self.is_static(*operator.present_inputs):
                self._guessed |= temporaries
            if not self.rounding_sensitive.isdisjoint(old[-1].outputs):
                self.rounding_sensitive |= temporaries
            self.insert(operator, old[-1])
        self.erase(old[-1])
        self.erase_dead(filter(None, map(self.producer, old[-1].present_inputs)))
        self.pending += reversed(new)
        return True

    def adds_fault(self, removed: Sequence[Operator], new: Sequence[Operator]) -> bool:
        """Without a target the model may be meant for any, so a fault on any counts."""
        targets = [self.target] if self.target else TARGETS.values()
        return any(any(added := faults(new, target)) and added > faults(removed, target) for target in targets)

    def inherit(self, old: Tensor, new: Tensor) -> None:
        """`new` has the values of `old` in another arrangement."""
        for marked in (self._guessed, self.rounding_sensitive):
            if old in marked:
                marked.add(new)

    def can_forward(self, old: Tensor, new: Tensor) -> bool:
        """A graph's output must stay a tensor of its own that an operator writes."""
        return not self.is_output(old) or (self.producer(new) is not None and not self.is_output(new))

    def bypass(self, operator: Operator, *results: Tensor) -> bool:
        """Use these existing tensors, which have the same values, in place of the operator's outputs."""
        pairs = list(zip(operator.outputs, results, strict=True))
        if not all(same_encoding(old, new) and self.can_forward(old, new) for old, new in pairs):
            return False
        for old, new in pairs:
            self.replace_uses(old, new)
        self.erase_dead([operator])
        return True


def faults(operators: Iterable[Operator], target: Target) -> tuple[int, int]:
    """How many errors and how many warnings the target's rules give for these."""
    severities: list[str] = []
    for operator in operators:
        with suppress(CircletoolError):
            severities += (verdict[0] for verdict in kernel_verdicts(operator, target))
    return severities.count("error"), severities.count("warning")


def _rounding_sensitive(graph: Graph) -> set[Tensor]:
    found: set[Tensor] = set()
    for operator in reversed(graph.operators):
        if _quantizes(operator) or not found.isdisjoint(operator.outputs):
            # An integer, such as a shape, does not pass on a change of rounding.
            found.update(x for x in operator.present_inputs if x.dtype.is_float)
    return found


def _quantizes(operator: Operator) -> bool:
    if operator.kind == "CAST":
        return any(y.dtype is not DType.FLOAT32 for y in operator.outputs)
    rounding = ("QUANTIZE", "FAKE_QUANT", "ROUND", "FLOOR", "CEIL", "FLOOR_DIV", "FLOOR_MOD")
    is_hybrid = any(x.quantization and x.is_constant and x.dtype.is_integer for x in operator.present_inputs)
    return operator.kind in rounding or is_hybrid
