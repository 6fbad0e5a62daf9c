"""Finds the values behind a checksum that is not ours, by computing what the board may have computed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from circletool.analysis.compare.hypotheses import hypotheses
from circletool.analysis.compare.logged import checksum
from circletool.analysis.compare.references import Counterpart, Layers
from circletool.analysis.compare.trial import Trial
from circletool.errors import CircletoolError
from circletool.ir import Array, Network, Operator, Tensor
from circletool.numerics.runtimes import Numerics


class Recovery:
    def __init__(self, model: Network, numerics: Numerics) -> None:
        self.model, self.numerics, self.indices = model, numerics, model.main.indices()
        self._unexplained: set[Tensor] = set()
        """The search is slow, so it is not repeated where it has failed."""

    def recovered(self, theirs: Mapping[int, Counterpart], reruns: Sequence[Layers]) -> dict[int, Counterpart]:
        """`reruns` are runs that the board's may equal. The checksum of floats is dropped, as they may differ."""
        found, graph = dict(theirs), self.model.main
        results = ((operator, y) for operator in graph.operators for y in operator.outputs)
        for operator, tensor in (*((None, x) for x in graph.inputs), *results):
            index = self.indices[tensor]
            if (other := found.get(index)) is None or other.checksum is None:
                continue
            candidates = self._candidates(operator, tensor, found, reruns)
            if (values := next((x for x in candidates if checksum(x) == other.checksum), None)) is not None:
                found[index] = Counterpart(values, tensor)
            elif tensor.dtype.numpy.kind not in "biu":
                found[index] = Counterpart(other.values, tensor, other.seen)
        return {index: other for index, other in found.items() if other.count or other.differs_unseen or other.is_whole}

    def _candidates(
        self, operator: Operator | None, tensor: Tensor, known: Mapping[int, Counterpart], reruns: Sequence[Layers]
    ) -> Iterator[Array]:
        yield from (layers[self.indices[tensor]] for layers in reruns)
        if operator is None:
            return
        sources = {x: known.get(self.indices[x]) for x in operator.present_inputs if x.data is None}
        values = {x: other.values for x, other in sources.items() if other and other.is_whole}
        if len(values) < len(sources):
            return
        trial = Trial.of(self.model, operator, tensor, values, self.numerics)
        try:
            yield trial.result
            listed = list(hypotheses(trial)) if tensor.dtype.is_integer and tensor not in self._unexplained else []
        except CircletoolError:
            return
        for hypothesis in listed:
            with suppress(CircletoolError):
                if (result := hypothesis.compute()) is not None and result.shape == trial.result.shape:
                    yield result.astype(trial.result.dtype)
        self._unexplained.add(tensor)
