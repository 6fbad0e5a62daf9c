"""How the known faults of vendors' kernels are written down."""

from collections.abc import Callable

from circletool.ir import DType
from circletool.primitives import Conv
from circletool.targets.rules import Consequence, Rule, Use, per_channel


def fault(
    code: str,
    kinds: str,
    consequence: Consequence,
    what: str,
    workaround: str | None,
    applies: Callable[[Use], object],
    verb: str | None = None,
) -> Rule:
    """A rule with a code of its own. Scripts and other commands look faults up by it, so it never changes."""
    return Rule(kinds, consequence, f"{what}; {workaround}" if workaround else what, applies, verb, code)


def has_bias(use: Use) -> bool:
    return use.input("bias") in use.tensors


def is_grouped(use: Use) -> bool:
    return use.x.shape[3:] != use.weights.shape[3:] and isinstance(use.primitive, Conv)


def has_types(use: Use, data: DType, weights: DType = DType.INT8) -> bool:
    return use.x.dtype is data and use.weights.dtype is weights


def shared_int16_faults(prefix: str, per_channel_consequence: Consequence) -> tuple[Rule, ...]:
    """CMSIS-NN's and ESP-NN's wrappers both predate these parts of the reference kernels for int16."""

    def lacks_bias(use: Use, accumulator: str) -> bool:
        is_int32 = use.option("quantized_bias_type") == "INT32"
        return use.x.dtype is DType.INT16 and not has_bias(use) and is_int32 == (accumulator == "int32")

    return (
        fault(
            f"{prefix}-fc-int16-per-channel",
            "FULLY_CONNECTED",
            per_channel_consequence,
            "an int16 input with per-channel weights",
            "quantize the weights per tensor, or use a 1x1 CONV_2D",
            lambda u: u.x.dtype is DType.INT16 and per_channel(u.weights),
        ),
        fault(
            f"{prefix}-fc-int16-bias",
            "FULLY_CONNECTED",
            "wrong results",
            "an int16 input with an int32 bias, which it reads as int64",
            "store the bias as int64",
            lambda u: u.x.dtype is DType.INT16 and u.input("bias").dtype is DType.INT32,
        ),
        fault(
            f"{prefix}-fc-int16-no-bias",
            "FULLY_CONNECTED",
            "differs",
            "an int16 input without a bias as for an int64 bias, which can differ by 1 LSB",
            "add an int64 bias of zeros",
            lambda u: lacks_bias(u, "int32"),
            verb="requantizes",
        ),
        fault(
            f"{prefix}-conv-int16-no-bias",
            "CONV_2D",
            "differs",
            "an int16 input without a bias as for an int32 bias, which can differ by 1 LSB",
            "add an int64 bias of zeros",
            lambda u: lacks_bias(u, "int64"),
            verb="requantizes",
        ),
    )
