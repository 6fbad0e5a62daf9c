"""Merges chains of operators that only move elements."""

from circletool.ir import Operator, Shape, Tensor
from circletool.transforms.optimize.operators import (
    changed,
    data_of,
    has_one_scale,
    integers,
    reshape,
    same_encoding,
    temporary,
)
from circletool.transforms.optimize.rewriter import Rewriter

RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")


def merge_reshapes(graph: Rewriter, operator: Operator) -> bool:
    """Make one RESHAPE, or none, of a chain of RESHAPE, SQUEEZE and EXPAND_DIMS."""
    if operator.kind not in RESHAPES or not graph.is_plain(operator):
        return False
    middle, y = data_of(operator), operator.outputs[0]
    if not (first := graph.source(middle, *RESHAPES)):
        return False
    if not same_encoding(x := data_of(first), middle, y) or not has_one_scale(x):
        return False
    sizes = graph.new_shape(y)
    if sizes is not None and sizes == graph.sizes(x) and graph.bypass(operator, x):
        return True
    if graph.use_count(middle) > 1:
        return False
    if operator.kind == "RESHAPE":
        return graph.substitute([first, operator], [changed(operator, x=x)])
    return sizes is not None and graph.substitute([first, operator], [reshape(x, y)])


def merge_transposes(graph: Rewriter, operator: Operator) -> bool:
    """Make one TRANSPOSE, or none, of two; and a RESHAPE of one that moves only axes of size 1."""
    if operator.kind != "TRANSPOSE" or (order := permutation(graph, operator)) is None:
        return False
    middle, y = data_of(operator), operator.outputs[0]
    if not same_encoding(middle, y) or not has_one_scale(y):
        return False
    first = graph.source(middle, "TRANSPOSE")
    if first and (earlier := permutation(graph, first)) and same_encoding(x := data_of(first), y):
        both = [earlier[axis] for axis in order]
        if both == sorted(both) and graph.bypass(operator, x):
            return True
        if graph.use_count(middle) == 1:
            return graph.substitute([first, operator], [changed(operator, x=x, perm=integers(y, "perm", both))])
    sizes = graph.new_shape(y)
    if sizes is None or not keeps_elements_in_order(order, sizes):
        return False
    return graph.substitute([operator], [reshape(middle, y)])


def keeps_elements_in_order(order: list[int], result_sizes: Shape) -> bool:
    """Whether a TRANSPOSE moves only axes of size 1."""
    moved = [axis for axis, size in zip(order, result_sizes, strict=False) if size != 1]
    return moved == sorted(moved)


def permutation(graph: Rewriter, transpose: Operator) -> list[int] | None:
    order = graph.values(transpose.inputs[1]) if graph.is_plain(transpose) else None
    return None if order is None else [axis % order.size for axis in order.tolist()]


def image_axes(graph: Rewriter, rows: Tensor, image: Tensor) -> set[int]:
    """The spatial axes at which one of size 1 would make `image` of `rows`, as a converter does for a Conv1D."""
    short, long = graph.new_shape(rows), graph.new_shape(image)
    return {axis for axis in (1, 2) if short and len(short) == 3 and long == (*short[:axis], 1, *short[axis:])}


def as_image(graph: Rewriter, rows: Tensor, axis: int) -> Tensor | None:
    """A tensor with such an axis added, unless more than its batch size is dynamic."""
    sizes = graph.new_shape(rows)
    return temporary(rows, "image", (*sizes[:axis], 1, *sizes[axis:])) if sizes and -1 not in sizes[1:] else None


def fusable_producer(graph: Rewriter, x: Tensor, *kinds: str) -> list[Operator]:
    """The producer that x's only consumer can be fused into, and any reshape between them, as a Conv1D has."""
    view = graph.exclusive_source(x, *RESHAPES)
    if view and not same_encoding(x, data_of(view)):
        return []
    producer = graph.exclusive_source(data_of(view) if view else x, *kinds)
    return [operator for operator in (producer, view) if operator] if producer else []


def fuse_into(graph: Rewriter, chain: list[Operator], operator: Operator, fused: Operator) -> bool:
    """Replace the operator and its producer, which is the first of `chain`, by `fused`."""
    y, views = operator.outputs[0], chain[1:]
    result = temporary(chain[0].outputs[0], "fused") if views else y
    new = [changed(fused, result), *(changed(view, y, x=result) for view in views)]
    return graph.substitute([*chain, operator], new)
