"""Where onert-micro runs an operator, but computes wrong results or departs from TFLite Micro's."""

from collections.abc import Callable

from circletool.ir import DType, Shape, Tensor
from circletool.primitives import TransposeConv
from circletool.targets import onert_micro_reductions as reductions
from circletool.targets.faults import fault, is_grouped
from circletool.targets.rules import COMPARISONS, CONVOLUTIONS, Rule, Use, scale, zero_points

REDUCTIONS = "MEAN SUM REDUCE_MAX REDUCE_PROD"
_IN_FLOAT = "run it in float32"


def _input_has_zero_point(use: Use) -> bool:
    return any(map(zero_points, use.operator.present_inputs))


def _batch_axes(matrices: Tensor) -> Shape:
    """The kernel extends each shape to rank 5."""
    return (1, 1, 1, *matrices.shape[:-2])[-3:]


def _pads_by_the_input(use: Use) -> bool:
    """It computes the padding of a convolution over the input, where it should take the output."""
    is_valid = use.option("padding") == "VALID"
    for axis in primitive.window if isinstance(primitive := use.primitive, TransposeConv) else ():
        windows = int((axis.size + axis.stride - (axis.kernel if is_valid else 1)) / axis.stride)
        if max((windows - 1) * axis.stride + axis.kernel - axis.size, 0) // 2 != axis.before:
            return True
    return False


def _wrong(name: str, kinds: str, what: str, workaround: str | None, applies: Callable[[Use], object]) -> Rule:
    """`what` is a whole predicate, such as "ignores the activation"."""
    verb, rest = what.split(maxsplit=1)
    return fault(f"onert-micro-{name}", kinds, "wrong results", rest, workaround, applies, verb)


def _departure(kinds: str, dtype: DType, what: str, applies: Callable[[Use], object] = lambda _: True) -> Rule:
    verb, rest = what.split(maxsplit=1)
    return Rule(kinds, "differs", rest, lambda u: u.x.dtype is dtype and applies(u), verb)


OVERRUNS = (
    _wrong(
        "while-types",
        "WHILE",
        "copies four bytes for each element that a loop carries, whatever its type",
        "carry only float32 and int32 tensors",
        lambda u: any(x.dtype.bits != 32 for x in u.tensors),
    ),
)
"""The wrong results that also corrupt the heap."""
WRONG_RESULTS = (
    _wrong(
        "logistic-int8",
        "LOGISTIC",
        "quantizes the output with the input's scale and zero point",
        _IN_FLOAT,
        lambda u: u.rescales,
    ),
    _wrong(
        "mul-zero-point",
        "MUL",
        "adds the inputs' zero points where it should subtract them",
        "quantize the inputs symmetrically",
        lambda u: u.quantized and _input_has_zero_point(u),
    ),
    _wrong(
        "relu-int8",
        "RELU LEAKY_RELU",
        "works on the quantized values, ignoring scale and zero point",
        "fuse the activation into the operator before it, or " + _IN_FLOAT,
        lambda u: u.quantized and (_input_has_zero_point(u) or u.rescales),
    ),
    _wrong(
        "relu-int8",
        "RELU6",
        "works on the quantized values, and caps them at the integer 6",
        "fuse the activation into the operator before it",
        lambda u: u.quantized and (_input_has_zero_point(u) or u.rescales or scale(u.x) != 1),
    ),
    _wrong(
        "mean-int8",
        "MEAN",
        "averages the quantized values over axes 1 and 2, and never rescales",
        "quantize the output like the input",
        lambda u: u.rescales and reductions.is_spatial_mean(u),
    ),
    _wrong(
        "mean-count",
        "MEAN",
        "counts the averaged values in an int8, which wraps at 128",
        _IN_FLOAT,
        reductions.count_wraps,
    ),
    _wrong(
        "mean-batch",
        "MEAN",
        "computes only the first sample of a mean over axes 1 and 2",
        "set keep_dims",
        reductions.drops_the_batch,
    ),
    _wrong(
        "negative-axis",
        REDUCTIONS,
        "adds the number of axes to a negative axis, not the rank",
        "count the axes from the front",
        lambda u: reductions.has_negative_axis(u) and reductions.reduces_other_axes(u),
    ),
    _wrong(
        "reduce-axes",
        REDUCTIONS,
        "mistakes which of these axes are repeated",
        "list at most two axes, once each and in ascending order",
        lambda u: not reductions.has_negative_axis(u) and reductions.reduces_other_axes(u),
    ),
    _wrong(
        "conv-dilation",
        CONVOLUTIONS,
        "uses the height's dilation for the width too",
        _IN_FLOAT,
        lambda u: u.quantized and u.option("dilation_h_factor", 1) != u.option("dilation_w_factor", 1),
    ),
    _wrong(
        "conv-groups",
        "CONV_2D",
        "ignores the groups in float32",
        "use one CONV_2D for each group",
        lambda u: not u.quantized and is_grouped(u),
    ),
    _wrong(
        "fc-int16",
        "FULLY_CONNECTED",
        "reads int16 weights as int8, and accumulates in 32 bits",
        None,
        lambda u: u.x.dtype is u.weights.dtype is DType.INT16,
    ),
    _wrong(
        "split-v-sizes",
        "SPLIT_V",
        "gives every output the size of the first",
        "use one SLICE for each output",
        lambda u: any(y.shape != u.y.shape for y in u.operator.outputs),
    ),
    _wrong(
        "select-broadcast",
        "SELECT_V2",
        "does not broadcast",
        None,
        lambda u: any(x.type.size != u.y.type.size for x in u.tensors),
    ),
    _wrong(
        "comparison-broadcast",
        COMPARISONS,
        "does not broadcast operands that have equally many elements",
        "give both operands the output's shape",
        lambda u: u[0].type.size == u[1].type.size != u.y.type.size,
    ),
    _wrong(
        "transpose-conv-padding",
        "TRANSPOSE_CONV",
        "computes the padding from the input's size, not the output's",
        "use VALID padding on an input no smaller than the kernel, and crop the output with SLICE",
        _pads_by_the_input,
    ),
    _wrong(
        "matmul-adjoint",
        "BATCH_MATMUL",
        "ignores adjoint_lhs and adjoint_rhs",
        "use a TRANSPOSE before it",
        lambda u: u.option("adjoint_lhs") or u.option("adjoint_rhs"),
    ),
    _wrong(
        "matmul-broadcast",
        "BATCH_MATMUL",
        "does not broadcast the batch axes",
        "give both operands the same batch axes, or use FULLY_CONNECTED",
        lambda u: _batch_axes(u[0]) != _batch_axes(u[1]),
    ),
    _wrong(
        "strided-slice-masks",
        "STRIDED_SLICE",
        "ignores new_axis_mask and ellipsis_mask, and reads a bound for every axis",
        "give one bound for each axis, and add new axes with RESHAPE",
        lambda u: u.option("new_axis_mask") or u.option("ellipsis_mask") or u[1].type.size < len(u.x.shape),
    ),
    *OVERRUNS,
    fault(
        "onert-micro-l2-epsilon",
        "L2_NORMALIZATION",
        "differs",
        "its epsilon to 0, so a row of zeros gives NaN, and one whose norm is below 1e-6 is scaled up",
        None,
        lambda _: True,
        verb="truncates",
    ),
    _wrong("svdf-state", "SVDF", "zeroes the state before every run", None, lambda _: True),
)
DEPARTURES = (
    _departure(
        "TANH RSQRT SQUARED_DIFFERENCE", DType.INT8, "computes in float and truncates, which can differ by 1 LSB"
    ),
    _departure("PAD", DType.INT8, "requantizes the copied values and truncates, which can differ by 1 LSB"),
    _departure(
        REDUCTIONS,
        DType.INT8,
        "reduces in float, which can differ by 1 LSB",
        lambda u: not (u.rescales and reductions.is_spatial_mean(u)),
    ),
    _departure(
        "LEAKY_RELU",
        DType.INT8,
        "truncates the negative values, which can differ by 1 LSB",
        lambda u: not (_input_has_zero_point(u) or u.rescales),
    ),
    _departure(
        "ADD",
        DType.INT32,
        "applies the fused activation, which TFLite Micro and its numerics ignore",
        lambda u: u.option("fused_activation_function", "NONE") != "NONE",
    ),
    _departure(
        "FULLY_CONNECTED",
        DType.FLOAT32,
        "multiplies dequantized weights in float, where other runtimes quantize the input",
        lambda u: u.weights.dtype is DType.INT8,
    ),
)
