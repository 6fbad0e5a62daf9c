"""TOSA refers to tensors by name, so each needs one of its own."""

from collections import Counter

from circletool.ir import Graph, Tensor


def tosa_names(graph: Graph) -> dict[Tensor, str]:
    """The name that each tensor has after conversion: its own, with its index added if that is empty or repeated."""
    counts = Counter(tensor.name for tensor in graph.tensors)
    names = {}
    for index, tensor in enumerate(graph.tensors):
        kept = tensor.name and counts[tensor.name] == 1
        names[tensor] = tensor.name if kept else unused(f"{tensor.name or 'tensor'}_{index}", counts)
    return names


def unused(name: str, taken: Counter[str]) -> str:
    while name in taken:
        name += "_"
    taken[name] += 1
    return name
