"""Finds the floats that stand for indices or sizes, which any rounding would ruin.

Keras gives an Embedding float32 ids and a CAST, and computes the size of an upsampled image in float32.
"""

from circletool.ir import DType, Graph, Operator, Tensor
from circletool.transforms.quantize.scale_rules import is_float32, weight_only_rule


def float_indices(graph: Graph) -> set[Tensor]:
    """The float tensors from which a CAST to int32 or int64 is computed, unless a layer with weights has a part."""
    learned: set[Tensor] = set()
    for operator in graph.operators:
        if weight_only_rule(operator) or not learned.isdisjoint(operator.present_inputs):
            learned.update(filter(is_float32, operator.outputs))
    found: set[Tensor] = set()
    for operator in reversed(graph.operators):
        is_cast = operator.kind == "CAST" and operator.outputs[0].dtype in (DType.INT32, DType.INT64)
        if (is_cast and operator.inputs[0] not in learned) or not found.isdisjoint(operator.outputs):
            found.update(x for x in operator.present_inputs if is_float32(x) and not x.is_constant)
    return found


def handles_indices(operator: Operator, indices: set[Tensor]) -> bool:
    """Whether it computes, compares or casts them."""
    has_real_result = any(map(is_float32, operator.outputs))
    return not indices.isdisjoint(operator.outputs if has_real_result else operator.present_inputs)
