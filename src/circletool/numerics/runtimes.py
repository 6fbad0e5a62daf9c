"""Every way in which the runtimes' results differ. Kernels ask this table and never test a runtime's name."""

from dataclasses import dataclass

from circletool.errors import InputError
from circletool.numerics.fixed_point import Rounding


@dataclass(frozen=True, slots=True)
class Numerics:
    name: str
    rounding: Rounding
    """How a kernel rescales its 32-bit result, unless a field below says otherwise."""
    fully_connected_rounding: Rounding
    """FULLY_CONNECTED. DOUBLE becomes WIDE where the sum has 64 bits."""
    adds_by_shifting: bool
    """int16 ADD and SUB with `pot_scale_int16` and power-of-two scales shift instead of multiplying."""
    int32_add_activates: bool
    """ADD of plain int32 applies its fused activation."""
    relu6_rescales: bool
    """RELU6 respects the output's scale and zero point."""
    sigmoid_from_table: bool
    """8-bit LOGISTIC and TANH come from a float32 table, not from fixed-point arithmetic."""
    elu_uses_expm1: bool
    hard_swish_ratios: str
    """The float type in which HARD_SWISH divides its scales."""
    softmax_tables: str
    """The float type in which int16 SOFTMAX builds its tables."""
    rsqrt_from_table: bool
    """int16 RSQRT interpolates in a table."""
    lstm_in_fixed_point: bool
    """Integer LSTMs use 16-bit fixed-point sigmoid and tanh and float32 ratios, not tables and float64 ratios."""
    packs_detections: bool
    """TFLite_Detection_PostProcess with one class gives each detection one slot, not `max_classes_per_detection`."""


MICRO = Numerics(
    name="micro",
    rounding=Rounding.DOUBLE,
    fully_connected_rounding=Rounding.DOUBLE,
    adds_by_shifting=False,
    int32_add_activates=False,
    relu6_rescales=False,
    sigmoid_from_table=False,
    elu_uses_expm1=False,
    hard_swish_ratios="float64",
    softmax_tables="float32",
    rsqrt_from_table=False,
    lstm_in_fixed_point=False,
    packs_detections=True,
)
LITERT = Numerics(
    name="litert",
    rounding=Rounding.DOUBLE,
    fully_connected_rounding=Rounding.FLOAT,
    adds_by_shifting=True,
    int32_add_activates=True,
    relu6_rescales=True,
    sigmoid_from_table=True,
    elu_uses_expm1=True,
    hard_swish_ratios="float32",
    softmax_tables="float64",
    rsqrt_from_table=True,
    lstm_in_fixed_point=True,
    packs_detections=False,
)
RUNTIMES = {numerics.name: numerics for numerics in (MICRO, LITERT)}


def numerics_named(name: str | Numerics) -> Numerics:
    if isinstance(name, Numerics):
        return name
    if str(name).lower() not in RUNTIMES:
        raise InputError(f"numerics must be {' or '.join(RUNTIMES)}, not {name!r}")
    return RUNTIMES[name.lower()]
