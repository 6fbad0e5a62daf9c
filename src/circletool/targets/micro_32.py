"""TFLite Micro's reference kernels as firmware has them: an older release, on a 32-bit CPU."""

from dataclasses import replace

from circletool.ir import DType
from circletool.numerics.runtimes import MICRO_2026_08
from circletool.targets import micro
from circletool.targets.arena import builds
from circletool.targets.faults import fault, has_bias
from circletool.targets.rules import Use, zero_points


def _has_asymmetric_weights(use: Use) -> bool:
    """CalculateOpDataFullyConnected asserts that they are symmetric, for an LSTM's gates too."""
    weights = [use.weights] if use.operator.kind == "FULLY_CONNECTED" else [use[position] for position in range(1, 9)]
    return use.x.dtype in (DType.INT8, DType.INT16) and any(map(zero_points, weights))


_FAULTS = (
    fault(
        "micro-weights-zero-point",
        "FULLY_CONNECTED UNIDIRECTIONAL_SEQUENCE_LSTM",
        "aborts",
        "weights with a zero point",
        "quantize them symmetrically",
        _has_asymmetric_weights,
        verb="fails an assertion on",
    ),
    fault(
        "micro-depthwise-no-bias",
        "DEPTHWISE_CONV_2D",
        "aborts",
        "a missing bias",
        "add a bias of zeros",
        lambda u: not has_bias(u),
        verb="fails an assertion on",
    ),
    fault(
        "micro-div-shift",
        "DIV",
        "may abort",
        "an int8 quotient that is zero or far below 1 LSB",
        "build with NDEBUG, or run it in float32",
        lambda u: u.x.dtype is DType.INT8,
        verb="fails an assertion on",
    ),
    fault(
        "micro-cast-bool", "CAST", "refuses", "a bool output", "use NOT_EQUAL with 0", lambda u: u.y.dtype is DType.BOOL
    ),
    fault(
        "micro-strided-slice-bounds",
        "STRIDED_SLICE",
        "wrong results",
        "fewer bounds than the input has axes: it reads past them",
        "give begin, end and strides for every axis",
        lambda u: u[1].type.size < len(u.x.shape),
    ),
    fault(
        "micro-empty-constant",
        "FILL PAD PADV2 TRANSPOSE",
        "refuses",
        "a scalar output, whose empty shape operand it takes for non-constant",
        "use rank 1",
        lambda u: not u.y.shape,
    ),
)

TARGET = replace(
    micro.TARGET,
    name="micro-32",
    version="TFLite Micro 90b983c2 of 2026-08-20",
    numerics=MICRO_2026_08,
    rules=(*micro.TARGET.rules, *_FAULTS),
    drives_ethos_u=True,
    memory=(builds.MICRO_32,),
)
