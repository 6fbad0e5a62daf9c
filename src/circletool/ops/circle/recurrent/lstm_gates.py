"""An LSTM's many inputs, sorted into gates and checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from circletool import primitives
from circletool.ir import TensorType
from circletool.ops import Op, Operand, Prepared, State, Weights
from circletool.ops.circle.common.fused import Activation
from circletool.ops.circle.recurrent import recurrence
from circletool.ops.context import TypeMismatchError
from circletool.primitives import Clamp, FixedPointCell, FloatCell, Requantization, TabulatedCell

PerGate: TypeAlias = Sequence[Weights | None]
"""For the input, forget, cell and output gates."""
ABSENT: PerGate = (None,) * 4


class Gate(NamedTuple):
    weights: Weights
    recurrent_weights: Weights
    bias: Weights
    peephole: Weights | None
    norm: Weights | None
    aux_weights: Weights | None


class Options(NamedTuple):
    activation: Activation
    cell_clip: float
    proj_clip: float
    asymmetric: bool
    time_major: bool = True


@dataclass(frozen=True)
class Lstm:
    x: Operand
    batch: int
    gates: Sequence[Gate]
    """Input, forget, cell and output. With CIFG the input gate is absent, and equals one minus the forget gate."""
    projection: Weights | None
    projection_bias: Weights | None
    hidden: State
    cell: State
    options: Options
    aux_input: Operand | None = None

    @property
    def cells(self) -> int:
        return self.gates[0].bias.size

    @property
    def width(self) -> int:
        return self.projection.shape[0] if self.projection else self.cells

    @property
    def is_diagonal(self) -> bool:
        """Each cell sees only its own last output."""
        return self.gates[0].recurrent_weights.rank == 1

    @property
    def is_plain(self) -> bool:
        last = self.gates[-1]
        return len(self.gates) == 4 and not (last.peephole or last.norm or self.projection)

    def plain(
        self,
        output: TensorType,
        from_input: Sequence[Clamp | Requantization],
        from_hidden: Sequence[Clamp | Requantization],
        update: FloatCell | TabulatedCell | FixedPointCell,
        cell_clamp: Clamp,
        zero_point_of: Callable[[Weights], int] = lambda _: 0,
    ) -> Prepared:
        """For an LSTM that `is_plain`. `output` is that of one time step, and each product has an output stage."""
        x, hidden = self.x.type, self.hidden.type
        rows, last = x.with_shape((self.batch, x.shape[-1])), hidden.with_shape(output.shape)
        projections = tuple(
            recurrence.product(gate.weights, gate.bias, rows, stage, zero_point_of(gate.weights))
            for gate, stage in zip(self.gates, from_input, strict=True)
        )
        recurrences = tuple(
            recurrence.product(gate.recurrent_weights, None, last, stage, zero_point_of(gate.recurrent_weights))
            for gate, stage in zip(self.gates, from_hidden, strict=True)
        )
        result = output.with_shape((*x.shape[:-1], self.width))
        primitive = primitives.Lstm(
            x, result, hidden, self.cell.type, projections, recurrences, update, cell_clamp, self.options.time_major
        )
        return Prepared(result, primitive, pure=False)

    def scanned(self, layer: recurrence.Layer) -> Prepared:
        """For an LSTM that has no primitive."""
        return (
            recurrence.one_step(layer)
            if self.x.rank == 2
            else recurrence.one_way(self.x, layer, self.options.time_major)
        )

    def check(self, op: Op) -> None:
        """Shapes and options; the types are for the float and the integer kernel to check."""
        clips = self.options.cell_clip, self.options.proj_clip
        op.require_type(all(clip >= 0 for clip in clips), f"cell_clip and proj_clip must not be negative, got {clips}")
        op.require_type(self.projection or not self.projection_bias, "it has a projection bias, but no projection")
        if self.projection:
            op.require_rank(self.projection, 2)
            op.require_shape(self.projection, (self.width, self.cells))
        if self.projection_bias:
            op.require_shape(self.projection_bias, (self.width,))
        op.require(self.cells and self.width, "it has no cells or no outputs")
        diagonal = self.is_diagonal and self.width == self.cells
        for gate in self.gates:
            for vector in filter(None, (gate.bias, gate.peephole, gate.norm)):
                op.require_shape(vector, (self.cells,))
            op.require_shape(gate.weights, (self.cells, self.x.shape[-1]))
            op.require_shape(gate.recurrent_weights, (self.cells,) if diagonal else (self.cells, self.width))
            if gate.aux_weights and self.aux_input:
                op.require_shape(gate.aux_weights, (self.cells, self.aux_input.shape[-1]))
        recurrence.require_state(op, self.hidden, self.batch, self.width)
        recurrence.require_state(op, self.cell, self.batch, self.cells)


def sort_gates(
    op: Op,
    weights: PerGate,
    recurrent_weights: PerGate,
    peepholes: Sequence[Weights | None],
    biases: PerGate,
    norms: PerGate = ABSENT,
    aux_weights: PerGate = ABSENT,
) -> list[Gate]:
    """There are three peepholes, since the cell gate has none."""
    first = 0 if weights[0] or recurrent_weights[0] else 1
    for what, group in (("peepholes", peepholes), ("norms", norms), ("auxiliary weights", aux_weights)):
        op.require_type(all(group[first:]) or not any(group[first:]), f"only some of its gates have {what}")
    names = ("input", "forget", "cell", "output")
    rows = zip(names, weights, recurrent_weights, biases, (*peepholes[:2], None, peepholes[2]), strict=True)
    gates = []
    for index, (name, matrix, recurrent, bias, peephole) in list(enumerate(rows))[first:]:
        if not (matrix and recurrent and bias):
            raise TypeMismatchError(f"its {name} gate needs weights, recurrent weights and a bias")
        gates.append(Gate(matrix, recurrent, bias, peephole, norms[index], aux_weights[index]))
    return gates
