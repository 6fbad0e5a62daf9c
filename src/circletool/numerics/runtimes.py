"""Every way in which the runtimes' results differ. Definitions ask `Arithmetic`, and never test a runtime's name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from circletool.errors import InputError
from circletool.ir import Array, DType
from circletool.numerics.fixed_point import Rounding


@dataclass(frozen=True, slots=True)
class Arithmetic:
    """How one operator computes. The defaults are those of TFLite Micro."""

    rounding: Rounding = Rounding.DOUBLE
    """Of every rescale. DOUBLE becomes WIDE where the accumulator has 64 bits."""
    ratio_precision: Literal["float64", "float32 products", "float32"] = "float64"
    """Of the effective scale that QuantizeMultiplier gets. With "float32 products", only the division is in float64."""
    constant_precision: str = "float64"
    """The float type of HARD_SWISH's ratios, of int16 SOFTMAX's tables, and of the root of RSQRT's input scale."""
    uses_table: bool = False
    """8-bit LOGISTIC and TANH and int16 RSQRT sample the real function, and do not use fixed-point arithmetic."""
    adds_by_shifting: bool = False
    """int16 ADD and SUB with `pot_scale_int16` and power-of-two scales shift instead of multiplying."""
    applies_activation: bool = True
    """ADD applies its fused activation."""
    relu6_rescales: bool = False
    """RELU6 respects the output's scale and zero point."""
    elu_uses_expm1: bool = False
    lstm_in_fixed_point: bool = False
    """Integer LSTMs use 16-bit fixed-point sigmoid and tanh and float32 ratios, not tables and float64 ratios."""
    packs_detections: bool = True
    """TFLite_Detection_PostProcess with one class gives each detection one slot, not `max_classes_per_detection`."""

    def ratio(self, scale: ArrayLike, to_scale: ArrayLike, *, per_channel: bool = False) -> Array:
        """The effective scale `scale / to_scale`. Every runtime computes per-channel ones in float64."""
        if self.ratio_precision == "float64" or per_channel:
            return np.asarray(np.divide(scale, to_scale, dtype=np.float64))
        with np.errstate(all="ignore"):
            scale, to_scale = (np.asarray(side).astype(np.float32) for side in (scale, to_scale))
            ratio = np.divide(scale, to_scale, dtype=np.float32 if self.ratio_precision == "float32" else np.float64)
        return np.asarray(ratio, np.float64)


@dataclass(frozen=True, slots=True)
class Override:
    """Changes to the arithmetic of some operators, if their first inputs have these types."""

    kinds: tuple[str, ...]
    dtypes: tuple[DType, ...]
    changes: Mapping[str, Any]


def override(kinds: str, *dtypes: DType, **changes: Any) -> Override:
    return Override(tuple(kinds.split()), dtypes, changes)


@dataclass(frozen=True, eq=False)
class Numerics:
    """A runtime's arithmetic, as a base and overrides, of which the later ones win."""

    name: str
    title: str
    """How prose names the runtime."""
    base: Arithmetic
    overrides: tuple[Override, ...] = ()

    def of(self, kind: str, dtypes: Sequence[DType | None]) -> Arithmetic:
        """For an operator of this kind whose inputs have these types."""
        arithmetic = self.base
        for entry in self.overrides:
            if kind in entry.kinds and tuple(dtypes[: len(entry.dtypes)]) == entry.dtypes:
                arithmetic = replace(arithmetic, **entry.changes)
        return arithmetic

    def with_rounding(self, rounding: Rounding) -> "Numerics":
        """The same runtime if every operator rounded like this, as a build with TFLITE_SINGLE_ROUNDING does."""
        overrides = [replace(entry, changes={**entry.changes, "rounding": rounding}) for entry in self.overrides]
        return replace(self, base=replace(self.base, rounding=rounding), overrides=tuple(overrides))


_LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
MICRO = Numerics(
    "micro",
    "TFLite Micro",
    Arithmetic(),
    (
        override("ADD", DType.INT32, applies_activation=False),
        override("SOFTMAX", DType.INT16, constant_precision="float32"),
        # Only LiteRT runs these types, so they have its arithmetic.
        override("HARD_SWISH", DType.UINT8, constant_precision="float32"),
        override("LOGISTIC TANH", DType.UINT8, uses_table=True),
    ),
)
MICRO_2026_08 = Numerics(
    "micro-2026.08",
    "TFLite Micro 2026.08",
    MICRO.base,
    (
        *MICRO.overrides,
        override("DIV", DType.INT8, ratio_precision="float32"),
        *(
            entry
            for dtype in (DType.INT8, DType.INT16)
            for entry in (
                override("ABS LEAKY_RELU RELU SUB SVDF", dtype, ratio_precision="float32"),
                # GetQuantizedConvolutionMultipler multiplies the input's and the weights' scales in float32.
                override(f"BATCH_MATMUL FULLY_CONNECTED {_LSTM}", dtype, ratio_precision="float32 products"),
                override("RSQRT", dtype, ratio_precision="float32 products", constant_precision="float32"),
                override("HARD_SWISH", dtype, constant_precision="float32"),
            )
        ),
    ),
)
LITERT = Numerics(
    "litert",
    "LiteRT",
    Arithmetic(
        uses_table=True,
        adds_by_shifting=True,
        relu6_rescales=True,
        elu_uses_expm1=True,
        lstm_in_fixed_point=True,
        packs_detections=False,
    ),
    (
        override("FULLY_CONNECTED", DType.INT8, rounding=Rounding.FLOAT),
        override("FULLY_CONNECTED", DType.INT16, DType.INT8, rounding=Rounding.FLOAT),
        override("HARD_SWISH", constant_precision="float32"),
    ),
)
RUNTIMES = {numerics.name: numerics for numerics in (MICRO, LITERT, MICRO_2026_08)}


def numerics_named(name: str | Numerics) -> Numerics:
    if isinstance(name, Numerics):
        return name
    if str(name).lower() not in RUNTIMES:
        raise InputError(f"numerics must be one of {', '.join(RUNTIMES)}, not {name!r}")
    return RUNTIMES[name.lower()]
