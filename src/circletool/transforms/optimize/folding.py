"""Computes operators whose results are known before a run."""

from circletool.errors import CircletoolError
from circletool.inference.operators import Bound, apply, context_of, operand_of
from circletool.ir import Array, DType, Operator, Tensor, storage
from circletool.numerics.runtimes import RUNTIMES
from circletool.ops import CIRCLE, Operand
from circletool.runtime.machine import Machine
from circletool.transforms.optimize.operators import reshape
from circletool.transforms.optimize.rewriter import GROWTH_BYTES, Rewriter, faults


def fold_constants(graph: Rewriter, operator: Operator) -> bool:
    """Compute operators on constants, and the shape arithmetic on known shapes."""
    if not graph.is_plain(operator):
        return False
    if operator.kind == "RESHAPE" and _fix_new_shape(graph, operator):
        return True
    bound = graph.bounds.get(operator)
    if bound and bound.prepared and not bound.prepared.needs_data:
        is_known = graph.is_static(*operator.present_inputs)
    else:
        is_known = all(map(graph.is_fixed, operator.present_inputs))
    if not is_known or any(map(graph.is_output, operator.outputs)) or _grows_too_much(graph, operator):
        return False
    results = evaluate(graph, operator, [operand_of(x) if x else None for x in operator.inputs])
    # A file cannot tell an empty constant from a tensor that has no data.
    if results is None or not all(values.size for values in results):
        return False
    graph.erase(operator)
    for tensor, values in zip(operator.outputs, results, strict=True):
        constant = Tensor.constant(tensor.name, values, tensor.dtype, tensor.quantization)
        graph.replace_uses(tensor, constant)
    graph.erase_dead(filter(None, map(graph.producer, operator.present_inputs)))
    return True


def evaluate(graph: Rewriter, operator: Operator, operands: list[Operand | None]) -> list[Array] | None:
    """Its results, or None if they cannot be computed now or the numerics profiles disagree on them."""
    definition, found = CIRCLE.definitions[operator.kind], []
    for numerics in RUNTIMES.values():
        op = context_of(Bound(operator, definition), Machine(graph.network, numerics))
        try:
            _, results = apply(operator, definition, op, operands)
            if not all(result.is_constant for result in results):
                return None
            arrays = [result.value for result in results]
            found.append([storage.pack(x, y.dtype).tobytes() for x, y in zip(arrays, results, strict=True)])
        except CircletoolError:
            return None
    return arrays if all(each == found[0] for each in found) else None


def _grows_too_much(graph: Rewriter, operator: Operator) -> bool:
    """Weights that are stored compactly stay so, unless the target cannot expand them."""
    if graph.target and faults([operator], graph.target)[0]:
        return False
    freed = sum(x.data.size for x in set(operator.present_inputs) if x.data is not None and graph.use_count(x) == 1)
    added = sum(storage.stored_size(y.dtype, y.shape) or 0 for y in operator.outputs if y.dtype is not DType.STRING)
    return added > freed + GROWTH_BYTES


def _fix_new_shape(graph: Rewriter, operator: Operator) -> bool:
    """A computed shape in which only one size varies is a constant with -1 for that size."""
    (y,), sizes, shape = operator.outputs, graph.new_shape(operator.outputs[0]), operator.inputs[1:]
    if not (shape and shape[0] and graph.producer(shape[0])) or not sizes or -1 not in sizes:
        return False
    bound = graph.bounds.get(operator)
    if not (bound and bound.prepared and bound.prepared.types[0].shape == y.shape):
        return False
    return graph.substitute([operator], [reshape(operator.present_inputs[0], y)])
