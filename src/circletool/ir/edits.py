"""A graph's use index, and the edits that keep it, the graph's outputs and the signatures up to date.

No edit visits operators that it does not affect. The graph's own lists are current after every edit, so that inference
can run between edits. The price is a bisection and a memmove in the list of operators for each insertion or erasure.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from circletool.ir.graph import LISTS_GRAPHS, NAMES_ONE_GRAPH, Graph, Network, Operator
from circletool.ir.tensor import Tensor

_LABEL_SPACING = 2**32


class UndoLog:
    """Reverts the edits of a transaction that fails. Outside a transaction it records nothing."""

    def __init__(self) -> None:
        self._actions: list[Callable[[], object]] | None = None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        actions: list[Callable[[], object]] = []
        outer, self._actions = self._actions, actions
        try:
            yield
            if outer is not None:
                outer += actions
        except BaseException:
            self._actions = None
            for action in reversed(actions):
                action()
            raise
        finally:
            self._actions = outer

    def on_failure(self, action: Callable[..., object], *arguments: object) -> None:
        if self._actions is not None:
            self._actions.append(partial(action, *arguments))

    def save(self, target: object, *fields: str) -> None:
        """Call this before assigning to these fields."""
        for name in fields:
            self.on_failure(setattr, target, name, getattr(target, name))


class GraphIndex:
    """The producer and the consumers of each tensor of one graph. While it is in use, rewire the graph only through it.

    Edits do not infer types, and tensors keep their indices until `drop_unused_tensors`.
    """

    def __init__(self, network: Network, graph: Graph, undo: UndoLog | None = None) -> None:
        self.network, self.graph, self.undo = network, graph, undo or UndoLog()
        self.tensors = set(graph.tensors)
        self._labels: dict[Operator, int] = {}
        """Numbers that rise in execution order, with gaps so that an insertion seldom renumbers other operators."""
        self._writers: defaultdict[Tensor, set[Operator]] = defaultdict(set)
        self._consumers: defaultdict[Tensor, set[Operator]] = defaultdict(set)
        self._outputs: list[Tensor] | None = None
        self._inputs: set[Tensor] = set()
        self.refresh()

    def refresh(self) -> list[Operator]:
        """Index what a builder has done since: appended operators or inputs, or new outputs. Returns the operators."""
        graph, count = self.graph, len(self._labels)
        appended = graph.operators[count:]
        label = self._labels[graph.operators[count - 1]] if count else 0
        for number, operator in enumerate(appended, 1):
            self._labels[operator] = label + number * _LABEL_SPACING
            self._link(operator, set.add)
        self._inputs.update(graph.inputs[len(self._inputs) :])
        if self._outputs is not graph.outputs:
            self._outputs = graph.outputs
            # Each place that names a tensor as an output, as a list or a dict with the key into it.
            self._output_slots: defaultdict[Tensor, list[tuple[Any, int | str]]] = defaultdict(list)
            for position, tensor in enumerate(graph.outputs):
                self._output_slots[tensor].append((graph.outputs, position))
            for signature in self.network.signatures:
                if self.network.graph(signature.graph) is graph:
                    for name, tensor in signature.outputs.items():
                        self._output_slots[tensor].append((signature.outputs, name))
        return appended

    def __contains__(self, operator: Operator) -> bool:
        return operator in self._labels

    def position(self, operator: Operator) -> int:
        """The operator's index in the graph."""
        return bisect_left(self.graph.operators, self._labels[operator], key=self._labels.__getitem__)

    def in_order(self, operators: Iterable[Operator]) -> list[Operator]:
        return sorted(operators, key=self._labels.__getitem__)

    def producer(self, tensor: Tensor) -> Operator | None:
        """None for a graph input, a constant, or a variable, which any number of operators may write."""
        return None if tensor.is_variable else max(self._writers[tensor], key=self._labels.__getitem__, default=None)

    def consumers(self, tensor: Tensor) -> list[Operator]:
        """The operators that read the tensor, each once, in execution order."""
        return self.in_order(self._consumers[tensor])

    def use_count(self, tensor: Tensor) -> int:
        """The number of its consumers, plus one if it is a graph output."""
        return len(self._consumers[tensor]) + self.is_output(tensor)

    def is_input(self, tensor: Tensor) -> bool:
        return tensor in self._inputs

    def is_output(self, tensor: Tensor) -> bool:
        return any(holder is self._outputs for holder, _ in self._output_slots.get(tensor, ()))

    def ancestors(self, tensors: Iterable[Tensor], since: Operator) -> set[Operator]:
        """The operators that the tensors depend on, directly or not, except those before `since`."""
        found, first = set(), self._labels[since]
        pending = [(tensor, float("inf")) for tensor in tensors]
        while pending:
            tensor, read_at = pending.pop()
            for writer in self._writers[tensor]:
                if first <= self._labels[writer] < read_at and writer not in found:
                    found.add(writer)
                    pending += [(x, self._labels[writer]) for x in writer.present_inputs]
        return found

    def called_graphs(self, operator: Operator) -> list[Graph]:
        """The graphs that the operator calls, directly or not."""
        callees = filter(None, map(self.network.graph, operator.callees))
        return [graph for callee in callees for graph in self.network.reachable(callee)]

    def writes_state(self, operator: Operator) -> bool:
        """Whether it, or an operator that it calls, exists only to write a variable, a resource or a table."""
        called = (inner for graph in self.called_graphs(operator) for inner in graph.operators)
        return any(all(y.is_variable for y in each.outputs) for each in (operator, *called))

    def is_dead(self, operator: Operator) -> bool:
        """Whether nothing uses its outputs and it has no side effect."""
        if any(map(self.use_count, operator.outputs)) or self.writes_state(operator):
            return False
        # The recurrent operators of circle and tflite update their state inputs in place.
        shares_state = any(x.is_variable and self.use_count(x) > 1 for x in operator.present_inputs)
        return self.network.format == "tosa" or not shares_state

    def insert(self, operator: Operator, before: Operator | None = None) -> None:
        """Add an operator, by default at the end, and any of its tensors that the graph lacks."""
        self._register([*operator.present_inputs, *operator.intermediates, *operator.outputs])
        self._insert_at(self.position(before) if before else len(self.graph.operators), operator)

    def erase(self, operator: Operator) -> None:
        """Remove an operator. The caller replaces the uses of its outputs, or gives them another producer."""
        position = self.position(operator)
        del self.graph.operators[position], self._labels[operator]
        self._link(operator, set.discard)
        self.undo.on_failure(self._insert_at, position, operator)

    def erase_dead(self, operators: Iterable[Operator]) -> None:
        """Erase those of the operators that are dead, and then the producers that this leaves dead."""
        pending = list(operators)
        while pending:
            if (operator := pending.pop()) in self and self.is_dead(operator):
                self.erase(operator)
                pending += filter(None, map(self.producer, operator.present_inputs))

    def set_inputs(self, operator: Operator, inputs: Sequence[Tensor | None]) -> None:
        """Their producers must already come before the operator."""
        self._register(filter(None, inputs))
        self.undo.on_failure(self.set_inputs, operator, operator.inputs)
        self._link(operator, set.discard)
        operator.inputs = list(inputs)
        self._link(operator, set.add)

    def replace_uses(self, old: Tensor, new: Tensor, *, keep_name: bool = True) -> list[Operator]:
        """Make the consumers, graph outputs and signatures that use `old` use `new`, and return those consumers.

        The operators that compute `new` go on reading `old`, and move ahead of the others. With `keep_name` a graph
        output keeps its name, unless `new` is itself an input or an output of the graph.
        """
        self._register([new])
        consumers = self.consumers(old)
        ancestors = self.ancestors([new], consumers[0]) if consumers else set()
        consumers = [operator for operator in consumers if operator not in ancestors]
        for consumer in consumers:
            self.set_inputs(consumer, [new if x is old else x for x in consumer.inputs])
        for ancestor in self.in_order(ancestors) if consumers else ():
            if self._labels[ancestor] > self._labels[consumers[0]]:
                self.erase(ancestor)
                self.insert(ancestor, consumers[0])
        if keep_name and self.is_output(old) and not (self.is_input(new) or self.is_output(new)):
            self.swap_names(old, new)
        if old is not new:
            self._move_output_slots(old, new, len(self._output_slots[old]))
        return consumers

    def swap_names(self, a: Tensor, b: Tensor) -> None:
        a.name, b.name = b.name, a.name
        self.undo.on_failure(self.swap_names, a, b)

    def _move_output_slots(self, old: Tensor, new: Tensor, count: int) -> None:
        for _ in range(count):
            holder, key = slot = self._output_slots[old].pop()
            holder[key] = new
            self._output_slots[new].append(slot)
        self.undo.on_failure(self._move_output_slots, new, old, count)

    def _register(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            if tensor not in self.tensors:
                self.tensors.add(tensor)
                self.graph.tensors.append(tensor)
                self.undo.on_failure(lambda: self.tensors.remove(self.graph.tensors.pop()))

    def _link(self, operator: Operator, change: Callable[[set[Operator], Operator], None]) -> None:
        for tensor in operator.present_inputs:
            change(self._consumers[tensor], operator)
        for tensor in operator.outputs:
            change(self._writers[tensor], operator)

    def _insert_at(self, position: int, operator: Operator) -> None:
        operators, labels = self.graph.operators, self._labels
        operators[position:position] = [operator]  # A memmove, which list.insert is not.
        self._link(operator, set.add)
        self.undo.on_failure(self.erase, operator)
        # Order maintenance: double a window of operators until its labels are sparse, then spread them evenly.
        low, count = labels[operators[position - 1]] if position else 0, 1
        while position + count < len(operators) and labels[operators[position + count]] - low <= count**2:
            count *= 2
        inside = position + count < len(operators)
        spacing = (labels[operators[position + count]] - low) // (count + 1) if inside else _LABEL_SPACING
        for number, each in enumerate(operators[position : position + count], 1):
            labels[each] = low + number * spacing


def drop_unused_tensors(graph: Graph) -> None:
    """This renumbers the tensors and visits the whole graph, so call it once, after the last use of an index."""
    used = set(graph.used_tensors())
    graph.tensors = [tensor for tensor in graph.tensors if tensor in used]


def keep_called_graphs(network: Network, main: Graph) -> None:
    """Make `main` the first graph, drop the graphs that it never calls, and renumber the calls."""
    called = network.reachable(main)
    kept = [main, *(graph for graph in network.graphs if graph in called and graph is not main)]
    numbers = {network.graphs.index(graph): new for new, graph in enumerate(kept)}
    network.graphs = kept
    for operator in (operator for graph in kept for operator in graph.operators):
        for name, value in operator.options.items():
            if name.endswith(NAMES_ONE_GRAPH) and isinstance(value, int):
                operator.options[name] = numbers.get(value, -1)
            elif name in LISTS_GRAPHS and value:
                operator.options[name] = tuple(numbers.get(index, -1) for index in value)
