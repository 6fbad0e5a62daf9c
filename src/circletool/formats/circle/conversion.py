"""Finds the features that prevent a conversion between circle and tflite."""

from collections import defaultdict
from collections.abc import Iterator

from circletool.formats.flatbuffer import Schema, Tree, load_schema
from circletool.ir import DType, Network, Operator, Tensor


def inexpressible(network: Network, target: Schema) -> list[str]:
    """Each feature that `target` lacks, with the first place that uses it."""
    differences = _SchemaDifferences(load_schema(network.format), target)
    places = defaultdict(list)
    for what in differences.fields(network.extras, "Model"):
        places[what].append("the model")
    for number, graph in enumerate(network.graphs):
        implied = {"deprecated_data_format": "CHANNELS_LAST"}
        for what in differences.fields({k: v for k, v in graph.extras.items() if implied.get(k) != v}, "SubGraph"):
            places[what].append(f"subgraph {number}")
        for index, tensor in enumerate(graph.tensors):
            for what in differences.tensor(tensor):
                places[what].append(network.place(graph, f"tensor {index}"))
        for index, operator in enumerate(graph.operators):
            for what in differences.operator(operator):
                places[what].append(network.place(graph, f"operator {index}"))
    return [f"{what} ({first}{f' and {len(rest)} more' if rest else ''})" for what, (first, *rest) in places.items()]


class _SchemaDifferences:
    def __init__(self, source: Schema, target: Schema) -> None:
        self.source, self.target = source, target

    def fields(self, extras: Tree, table: str) -> Iterator[str]:
        if self.source is not self.target:
            for name in extras:
                if name.startswith("#") or (
                    name in self.source.fields(table) and name not in self.target.fields(table)
                ):
                    yield f"the field {table}.{name}"

    def tensor(self, tensor: Tensor) -> Iterator[str]:
        keeps_its_code = tensor.dtype is DType.UNKNOWN and self.source is self.target
        if tensor.dtype.name not in self.target.enums["TensorType"] and not keeps_its_code:
            yield f"the type {tensor.dtype}"
        details = tensor.quantization and tensor.quantization.details
        if details and self.source is not self.target and details.kind not in self.target.enums["QuantizationDetails"]:
            yield details.kind
        yield from self.fields(tensor.extras, "Tensor")

    def operator(self, operator: Operator) -> Iterator[str]:
        name = operator.kind.partition(":")[0]
        if name != "UNKNOWN" and name not in self.target.enums["BuiltinOperator"]:
            yield operator.kind
            return
        if self.source is not self.target and _has_ambiguous_weights(operator):
            yield "uint8 weights with zero point 0 for a float input, which only tflite reads as int8"
        fields = self.target.fields(self.target.option_tables.get(name, ""))
        for option, value in operator.options.items():
            enum = option in fields and fields[option].target
            if enum and isinstance(value, str) and value not in self.target.enums[enum]:
                yield f"{option} {value}"


def _has_ambiguous_weights(operator: Operator) -> bool:
    weights = next(iter(operator.inputs[1:]), None)
    if not (weights and weights.dtype is DType.UINT8 and weights.quantization and operator.outputs):
        return False
    has_weights = operator.kind in ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
    return has_weights and operator.outputs[0].dtype.is_float and not weights.quantization.zero_points.any()
