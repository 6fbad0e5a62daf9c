"""Recurrent layers. Their kernels receive the state after x, and change it in place."""

from dataclasses import dataclass

from circletool.ir import TensorType
from circletool.numerics.curves import Sigmoid16
from circletool.numerics.fixed_point import Rescale
from circletool.primitives.base import Unary
from circletool.primitives.output_stages import Clamp, Requantization
from circletool.primitives.products import FullyConnected, Weighted


@dataclass(frozen=True, eq=False)
class Svdf(Unary):
    """The state is [batch, filters, memory]. Each run drops its oldest column, and appends the result of `features`.

    The state's zero point is `time.input_zero_point`. It is added after the clamp of `features`, and the sum wraps.
    For integers this is TFLite Micro's EvalIntegerSvdfReference.
    """

    state: TensorType
    memory: int
    features: FullyConnected
    time: Weighted
    """Output channel c reads only its own filters' memories: block c of `filter.depth` values in the state."""

    @property
    def inputs(self) -> tuple[TensorType, ...]:
        return self.x, self.state

    @property
    def macs(self) -> int:
        return self.features.macs + self.time.macs


@dataclass(frozen=True, eq=False)
class FloatCell:
    """cell = sigmoid(forget) * cell + sigmoid(input) * tanh(candidate), and hidden = sigmoid(output) * tanh(cell)."""


@dataclass(frozen=True, eq=False)
class TabulatedCell:
    """TFLite Micro's lstm_internal::LstmStep. Gates saturate to Q3.12, and `numerics.tables` takes them to Q0.15."""

    forget_rescale: Rescale
    update_rescale: Rescale
    """Of input * candidate, which then saturates to int16."""
    tanh: Sigmoid16
    """Of the cell state."""
    output_stage: Requantization


@dataclass(frozen=True, eq=False)
class FixedPointCell:
    """LiteRT's lstm_eval::EvalInteger8x8_16, with gemmlowp's 16-bit logistic and tanh and with rounding shifts."""

    integer_bits: int
    """Of the cell state."""
    output_stage: Requantization


@dataclass(frozen=True, eq=False)
class Lstm(Unary):
    """An LSTM without peepholes, projection or layer normalization. An x of rank 2 is one time step.

    The input, forget, cell and output gates are each the sum of two products, which describe one time step.
    """

    hidden: TensorType
    cell: TensorType
    from_input: tuple[FullyConnected, ...]
    from_hidden: tuple[FullyConnected, ...]
    update: FloatCell | TabulatedCell | FixedPointCell
    cell_clamp: Clamp
    time_major: bool

    @property
    def inputs(self) -> tuple[TensorType, ...]:
        return self.x, self.hidden, self.cell

    @property
    def steps(self) -> int:
        return 1 if self.x.rank == 2 else self.x.shape[0 if self.time_major else 1]

    @property
    def batch(self) -> int:
        return self.from_input[0].result.shape[0]

    @property
    def macs(self) -> int:
        return self.steps * sum(product.macs for product in (*self.from_input, *self.from_hidden))
