"""Removes operators that are unused, repeated or without effect, and repeated constants."""

from collections.abc import Callable, Hashable
from hashlib import sha256

from circletool.ir import Array, Network, Operator, Tensor
from circletool.transforms.optimize.activations import clamp_of, has_no_effect
from circletool.transforms.optimize.movement import RESHAPES
from circletool.transforms.optimize.operators import data_of, has_one_scale, same_encoding
from circletool.transforms.optimize.rewriter import Rewriter

PADS = ("PAD", "PADV2", "MIRROR_PAD")
_KEEP_ORDER = (
    *RESHAPES,
    *PADS,
    *("BROADCAST_TO", "CUSTOM:BroadcastTo", "DEPTH_TO_SPACE", "SLICE", "SPACE_TO_DEPTH", "SPLIT", "SPLIT_V", "TILE"),
)
"""If the result has the input's shape, these only copy."""
REDUCTIONS = ("MEAN", "SUM", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
_NEUTRAL = {"ADD": (0, (1, 0)), "SUB": (0, (1,)), "MUL": (1, (1, 0)), "DIV": (1, (1,))}
"""The neutral element, and the positions at which it may stand."""


def remove_dead(graph: Rewriter, operator: Operator) -> bool:
    """Remove operators whose results nothing uses."""
    graph.erase_dead([operator])
    return operator not in graph


def remove_identities(graph: Rewriter, operator: Operator) -> bool:
    """Remove operators that give their input back, such as a PAD by 0, a MUL by 1 or a CAST to the same type."""
    if not graph.is_plain(operator) or len(operator.outputs) != 1 or not operator.present_inputs:
        return False
    if operator.options.get("fused_activation_function", "NONE") != "NONE" or not has_one_scale(operator.outputs[0]):
        return False
    if operator.kind in _NEUTRAL:
        source = _beside_neutral(graph, operator)
        return source is not None and graph.bypass(operator, source)
    if clamp := clamp_of(graph, operator):
        return has_no_effect(graph, clamp) and graph.bypass(operator, clamp.x)
    test = _copies_if_shape_stays if operator.kind in _KEEP_ORDER else _IDENTITY_TESTS.get(operator.kind)
    return test is not None and test(graph, operator) and graph.bypass(operator, data_of(operator))


def _copies_if_shape_stays(graph: Rewriter, operator: Operator) -> bool:
    x, y = data_of(operator), operator.outputs[0]
    if operator.kind in PADS and (paddings := graph.values(operator.inputs[1])) is not None:
        return not paddings.any()
    if operator.kind in RESHAPES and (sizes := graph.new_shape(y)) is not None:
        return sizes == graph.sizes(x)
    return graph.is_static(x, y) and x.shape == y.shape


def _is_unquantized_copy(graph: Rewriter, operator: Operator) -> bool:
    return not operator.outputs[0].quantization and _copies_if_shape_stays(graph, operator)


def _is_whole_slice(graph: Rewriter, operator: Operator) -> bool:
    strides = graph.values(operator.inputs[3])
    return strides is not None and bool((strides > 0).all()) and _copies_if_shape_stays(graph, operator)


def _keeps_axes(graph: Rewriter, operator: Operator) -> bool:
    order = graph.values(operator.inputs[1])
    return order is not None and [axis % order.size for axis in order.tolist()] == list(range(order.size))


def _has_unit_window(_: Rewriter, operator: Operator) -> bool:
    return all(operator.options[name] == 1 for name in ("filter_height", "filter_width", "stride_h", "stride_w"))


_IDENTITY_TESTS: dict[str, Callable[[Rewriter, Operator], bool]] = {
    **dict.fromkeys(("CAST", "QUANTIZE"), lambda _, operator: same_encoding(data_of(operator), *operator.outputs)),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), _has_unit_window),
    **dict.fromkeys((*REDUCTIONS, "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), _is_unquantized_copy),
    "CONCATENATION": lambda _, operator: len(operator.inputs) == 1,
    "STRIDED_SLICE": _is_whole_slice,
    "TRANSPOSE": _keeps_axes,
}


def _beside_neutral(graph: Rewriter, operator: Operator) -> Tensor | None:
    (neutral, positions), operands, y = _NEUTRAL[operator.kind], operator.present_inputs, operator.outputs[0]
    for position in positions:
        values, other = graph.values(operands[position]), operands[1 - position]
        if values is None or any(x.quantization for x in (*operands, y)) or not (values == neutral).all():
            continue
        sizes = graph.sizes(other) or ()
        pairs = zip(values.shape[::-1], sizes[::-1], strict=False)
        if values.ndim <= len(sizes) and all(size in (1, kept) for size, kept in pairs):
            return other
    return None


def merge_common_subexpressions(graph: Rewriter, operator: Operator) -> bool:
    """Compute only once what several operators compute from the same inputs."""
    bound = graph.bounds.get(operator)
    # An operator that cannot be prepared before a run has not said whether it is pure.
    if not graph.is_plain(operator) or (bound and not bound.prepared) or operator.intermediates:
        return False
    inputs = tuple(graph.content_key(x) if x else None for x in operator.inputs)
    key = operator.kind, inputs, str(operator.options), operator.custom_options, *(y.type for y in operator.outputs)
    first = graph.expressions.get(key)
    if first is None or first is operator or first not in graph:
        graph.expressions[key] = operator
        return False
    return graph.bypass(operator, *first.outputs)


def merge_constants(graph: Rewriter) -> int:
    """Use one tensor for equal constants, and return how many are no longer used."""
    firsts: dict[Hashable, Tensor] = {}
    merged = set()
    for operator in graph.graph.operators:
        inputs = [x and firsts.setdefault(graph.content_key(x), x) for x in operator.inputs]
        if inputs != operator.inputs:
            merged.update(set(operator.inputs) - set(inputs))
            graph.set_inputs(operator, inputs)
    return len(merged)


def share_buffers(network: Network) -> int:
    """Store equal bytes once, whatever the types of their tensors, and return how many buffers that saves."""
    constants = [(x, x.data) for graph in network.graphs for x in graph.tensors if x.data is not None and x.is_constant]
    buffers = {id(data): data for _, data in constants}
    firsts: dict[bytes, Array] = {}
    shared = {key: firsts.setdefault(sha256(data.data).digest(), data) for key, data in buffers.items()}
    for tensor, data in constants:
        tensor.data = shared[id(data)]
    return len(buffers) - len(firsts)
