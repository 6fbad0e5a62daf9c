"""Matches the operators and tensors of two graphs, even if their indices and names differ."""

import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from typing import Any

import numpy as np

from circletool.formats.circle.operators import read_options
from circletool.formats.flatbuffer import load_schema
from circletool.ir import Graph, Operator, Tensor


def canonical(value: Any) -> Any:
    """A hashable form that is the same before and after saving and loading."""
    if isinstance(value, np.ndarray | np.generic):
        return canonical(value.tolist())
    if isinstance(value, Mapping):
        return tuple(sorted((key, canonical(item)) for key, item in value.items()))
    if isinstance(value, list | tuple):
        return tuple(map(canonical, value))
    if isinstance(value, float):
        with np.errstate(over="ignore"):
            return "nan" if np.isnan(value) else float(str(np.float32(value)))
    return value


def options_in_effect(operator: Operator) -> dict[str, Any]:
    given = {name: value for name, value in operator.options.items() if value is not None}
    options = _default_options(operator.kind) | given
    return {name: canonical(value) for name, value in options.items() if value is not None}


@cache
def _default_options(kind: str) -> dict[str, Any]:
    defaults: dict[str, Any] = {}
    for schema in map(load_schema, ("circle", "tflite")):
        if table := schema.option_tables.get(kind):
            stored = {"builtin_options_type": table, "builtin_options": schema.defaults(table)}
            defaults |= read_options(stored, kind, schema)[0]
    return defaults


class _MatchKeys:
    """The keys by which a graph's operators are matched."""

    def __init__(self, graph: Graph) -> None:
        self.content: dict[Operator, Hashable] = {}
        self.upstream_hash: dict[Operator, int] = {}
        """A hash of the operator's content and of all operators upstream of it."""
        origins: dict[Tensor | None, Hashable] = {tensor: position for position, tensor in enumerate(graph.inputs)}
        digest = cache(_digest)
        for operator in graph.operators:
            constants = tuple(digest(tensor) for tensor in operator.present_inputs if tensor.data is not None)
            options = canonical(options_in_effect(operator))
            self.content[operator] = _types(operator), options, operator.custom_options, constants
            self.upstream_hash[operator] = hash((self.content[operator], *map(origins.get, operator.inputs)))
            origins |= {
                tensor: (self.upstream_hash[operator], position) for position, tensor in enumerate(operator.outputs)
            }


def _digest(tensor: Tensor) -> bytes:
    assert tensor.data is not None
    return hashlib.blake2b(np.ascontiguousarray(tensor.data).data, digest_size=16).digest()


def _types(operator: Operator) -> Hashable:
    return operator.kind, *(tensor.type for tensor in operator.outputs)


def _names(operator: Operator) -> Hashable:
    return tuple(tensor.name for tensor in operator.outputs)


def pair_operators(first: Graph, second: Graph) -> dict[Operator, Operator]:
    """Map operators of `first` to their counterparts in `second`, trying the strictest criteria first."""
    keys = _MatchKeys(first), _MatchKeys(second)
    upstream_hash, content = keys[0].upstream_hash | keys[1].upstream_hash, keys[0].content | keys[1].content
    positions = {operator: index for graph in (first, second) for index, operator in enumerate(graph.operators)}
    criteria: list[tuple[Callable[[Operator], Hashable], bool]] = [
        (lambda operator: (upstream_hash[operator], _names(operator)), False),
        (upstream_hash.__getitem__, False),
        (content.__getitem__, True),
        (lambda operator: (operator.kind, _names(operator)), True),
        (content.__getitem__, False),
        (_types, False),
        (_names, True),
        (lambda operator: operator.kind, False),
        (positions.__getitem__, True),
    ]
    pairs: dict[Operator, Operator] = {}
    left, right = first.operators, second.operators
    for key, only_if_unique in criteria:
        waiting: defaultdict[Hashable, deque[Operator]] = defaultdict(deque)
        for operator in right:
            waiting[key(operator)].append(operator)
        counts = Counter(map(key, left))
        for operator in left:
            alike = waiting[key(operator)]
            if alike and not (only_if_unique and counts[key(operator)] + len(alike) > 2):
                pairs[operator] = alike.popleft()
        taken = set(pairs.values())
        left, right = [op for op in left if op not in pairs], [op for op in right if op not in taken]
    return pairs


def pair_tensors(first: Graph, second: Graph, operators: Mapping[Operator, Operator]) -> dict[Tensor, Tensor]:
    """The inputs by position, and the results of paired operators."""
    pairs = dict(zip(first.inputs, second.inputs, strict=False))
    for one, other in operators.items():
        pairs.update(zip(one.outputs, other.outputs, strict=False))
    return pairs


def paired_layers(graph: Graph, other: Graph) -> dict[Tensor, Tensor]:
    """Results of operators of one kind that have the same name or the same place; and the outputs, by position."""
    counts = [Counter(operator.kind for operator in each.operators) for each in (graph, other)]
    pairs: dict[Tensor, Tensor] = {}
    for one, match in pair_operators(graph, other).items():
        # Where one model has more of a kind, the order alone does not say which is which.
        certain = counts[0][one.kind] == counts[1][one.kind]
        if one.kind == match.kind:
            pairs |= {a: b for a, b in zip(one.outputs, match.outputs, strict=False) if certain or a.name == b.name}
    return pairs | dict(zip(graph.outputs, other.outputs, strict=True))
