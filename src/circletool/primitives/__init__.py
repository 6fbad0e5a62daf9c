"""What operators compute, as frozen data. Back ends, converters and diagnoses all read these, which hold no kernels."""

from circletool.primitives.base import Pairwise, Primitive, Unary
from circletool.primitives.elementwise import (
    Binary,
    Clip,
    Dequantize,
    Lookup,
    Prelu,
    Quantize,
    QuantizedBinary,
    Requantize,
    TosaRescale,
)
from circletool.primitives.float_functions import FloatFunction
from circletool.primitives.movement import Concatenate, Pad, Slice, Split, Stack, Transpose
from circletool.primitives.output_stages import Clamp, Hybrid, OutputStage, RawAccumulators, Requantization
from circletool.primitives.pools import AveragePool, L2Pool, MaxPool, Pool, TosaAveragePool
from circletool.primitives.products import Conv, Filter, FullyConnected, MatMul, TransposeConv, Weighted
from circletool.primitives.recurrent import FixedPointCell, FloatCell, Lstm, Svdf, TabulatedCell
from circletool.primitives.reductions import Reduce, Softmax, Softmax8, Softmax16
from circletool.primitives.resizing import BilinearResize, NearestResize, Resize, ResizeAxis
from circletool.primitives.windows import Axis, Window

__all__ = [
    "AveragePool",
    "Axis",
    "BilinearResize",
    "Binary",
    "Clamp",
    "Clip",
    "Concatenate",
    "Conv",
    "Dequantize",
    "Filter",
    "FixedPointCell",
    "FloatCell",
    "FloatFunction",
    "FullyConnected",
    "Hybrid",
    "L2Pool",
    "Lookup",
    "Lstm",
    "MatMul",
    "MaxPool",
    "NearestResize",
    "OutputStage",
    "Pad",
    "Pairwise",
    "Pool",
    "Prelu",
    "Primitive",
    "Quantize",
    "QuantizedBinary",
    "RawAccumulators",
    "Reduce",
    "Requantization",
    "Requantize",
    "Resize",
    "ResizeAxis",
    "Slice",
    "Softmax",
    "Softmax8",
    "Softmax16",
    "Split",
    "Stack",
    "Svdf",
    "TabulatedCell",
    "TosaAveragePool",
    "TosaRescale",
    "Transpose",
    "TransposeConv",
    "Unary",
    "Weighted",
    "Window",
]
