"""Models as plain typed data, whatever file they came from."""

from circletool.ir.dtypes import MAX_RANK, Array, DType, Shape
from circletool.ir.graph import Format, Graph, Metadata, Network, Operator, Signature
from circletool.ir.quantization import Quantization, QuantizationDetails
from circletool.ir.tensor import Tensor, TensorType

__all__ = [
    "MAX_RANK",
    "Array",
    "DType",
    "Format",
    "Graph",
    "Metadata",
    "Network",
    "Operator",
    "Quantization",
    "QuantizationDetails",
    "Shape",
    "Signature",
    "Tensor",
    "TensorType",
]
