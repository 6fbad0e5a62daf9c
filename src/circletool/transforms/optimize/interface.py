"""Gives a quantized model integer inputs and outputs in place of float ones."""

from circletool.errors import InputError, warn
from circletool.ir import DType, Graph, Network, Tensor
from circletool.ir.edits import GraphIndex
from circletool.transforms.optimize.operators import same_encoding


def use_integer_io(network: Network, entries: list[Graph]) -> int:
    """Remove the QUANTIZE after each input and the DEQUANTIZE before each output, and count the tensors changed."""
    count, kept = 0, []
    for graph in entries:
        index = GraphIndex(network, graph)
        sides = (("input", graph.inputs, _quantize_input), ("output", graph.outputs, _quantize_output))
        for side, tensors, convert in sides:
            for tensor in dict.fromkeys(x for x in tensors if x.dtype is DType.FLOAT32):
                if convert(index, tensor):
                    count += 1
                else:
                    kept.append(f"{side} {tensor.name!r}")
    if kept and not count:
        raise InputError(f"no QUANTIZE or DEQUANTIZE gives {kept[0]} an integer form; `circletool quantize` makes one")
    for place in kept:
        warn(f"{place} stays float32, because the model does not convert it from or to one integer form")
    return count


def _quantize_input(index: GraphIndex, x: Tensor) -> bool:
    consumers = index.consumers(x)
    # Operators that read only the shape take any type.
    conversions = [operator for operator in consumers if operator.kind not in ("SHAPE", "RANK")]
    if not conversions or index.is_output(x) or any(operator.kind != "QUANTIZE" for operator in conversions):
        return False
    results = [operator.outputs[0] for operator in conversions]
    if not same_encoding(*results) or any(map(index.is_output, results)):
        return False
    x.dtype, x.quantization = results[0].dtype, results[0].quantization
    for operator, result in zip(conversions, results, strict=True):
        index.erase(operator)
        index.replace_uses(result, x)
    return True


def _quantize_output(index: GraphIndex, y: Tensor) -> bool:
    producer = index.producer(y)
    if not producer or producer.kind != "DEQUANTIZE":
        return False
    (source,) = producer.present_inputs
    if not source.dtype.is_integer or index.producer(source) is None or index.is_output(source):
        return False
    consumers = index.consumers(y)
    inputs = [operator.inputs for operator in consumers]
    index.replace_uses(y, source)
    # Operators that read the float output go on doing so.
    for operator, before in zip(consumers, inputs, strict=True):
        index.set_inputs(operator, before)
    index.erase_dead([producer])
    return True
