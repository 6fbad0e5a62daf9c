"""LiteRT's reference kernels, as its wheel behaves."""

from circletool.analysis.targets.rules import COMMON, Rule, zero_points
from circletool.ir import DType

RULES = (
    *COMMON,
    Rule(
        "CONV_2D",
        "refuses",
        "int8 weights with a zero point",
        lambda u: u.quantized and u[1].dtype is DType.INT8 and zero_points(u[1]),
    ),
)
