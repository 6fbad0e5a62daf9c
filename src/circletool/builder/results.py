"""Works out an operator's results for the builder: their types, their dynamic dimensions, and constant values."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from circletool.errors import CircletoolError, InputError, InvalidModelError
from circletool.inference.dimensions import Dimensions, UndecidedError
from circletool.inference.operators import apply
from circletool.ir import DType, Network, Operator, Quantization, Shape, Tensor, TensorType
from circletool.numerics.runtimes import MICRO
from circletool.ops import Definition, Op, operator_set
from circletool.ops.context import Declared
from circletool.ops.dimensions.symbols import Symbolic
from circletool.ops.operands import ValueNeededError
from circletool.runtime.machine import Machine


@dataclass(frozen=True, slots=True)
class Result:
    type: TensorType
    dynamic_axes: frozenset[int] = frozenset()
    known: Symbolic | None = None
    """Which of its dynamic dimensions equal others, and its values if it is constant."""

    @classmethod
    def stated(cls, dtype: DType, shape: Shape, quantization: Quantization | None) -> "Result":
        stored = tuple(1 if size < 0 else size for size in shape)
        return cls(TensorType(dtype, stored, quantization), frozenset(i for i, size in enumerate(shape) if size < 0))

    @property
    def signature(self) -> Shape:
        return tuple(-1 if axis in self.dynamic_axes else size for axis, size in enumerate(self.type.shape))

    def is_interchangeable(self, other: "Result") -> bool:
        """Whether inference cannot tell them apart. Constants count as different, without being compared."""
        if self.known and other.known:
            constant = self.known.operand.is_constant or other.known.operand.is_constant
            return not constant and (self.type, self.known.symbols) == (other.type, other.known.symbols)
        return self.known is other.known and self.signature == other.signature


class ShapeNeededError(InputError):
    """The types are right, but the shape depends on non-constant values."""


class Results:
    """Infers the operators of one network, and remembers what it learnt of their outputs."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._machine = Machine(network, MICRO)
        self.definitions = self._machine.definitions
        self._dimensions = Dimensions(network)

    def infer(self, operator: Operator, wanted: Sequence[Declared]) -> list[Result]:
        """The results of `operator`, whose own outputs are ignored."""
        definition = self.definitions[operator.kind]
        try:
            prepared, outputs, _ = self._dimensions.infer(operator, definition, self._context(operator, wanted))
        except ValueNeededError as needed:
            if not _has_shapes(wanted):
                raise ShapeNeededError(f"{needed} is not constant, so give the result's shape") from None
            return self.assume(operator, self._typed(operator, definition, wanted))
        except UndecidedError as undecided:
            if not _has_shapes(wanted):
                advice = "if other sizes of the dynamic dimensions fit, give the result's shape"
                raise type(undecided.cause)(f"{undecided.cause}; {advice}") from None
            return self.assume(operator, wanted)
        results = (Result(y.operand.type, frozenset(np.flatnonzero(y.symbols).tolist()), y) for y in outputs)
        stated = [*wanted, *[Declared()] * len(outputs)]
        return [_as_wanted(result, each, prepared.dynamic) for result, each in zip(results, stated, strict=False)]

    def assume(self, operator: Operator, wanted: Sequence[Declared]) -> list[Result]:
        """Results that cannot be inferred: as the user says, and otherwise like the main input."""
        like = operator_set(self._network.format).input(operator, "data") or next(iter(operator.present_inputs), None)
        results = []
        for stated in wanted:
            dtype = stated.dtype or (like.dtype if like else DType.FLOAT32)
            inherited = like.quantization if like and like.dtype is dtype else None
            shape = stated.shape if stated.shape is not None else (like.shape_signature or like.shape) if like else ()
            results.append(Result.stated(dtype, shape, stated.quantization or inherited))
        return results

    def assign(self, tensor: Tensor, result: Result) -> Tensor:
        tensor.dtype, tensor.shape, tensor.quantization = result.type.dtype, result.type.shape, result.type.quantization
        tensor.shape_signature = result.signature if result.dynamic_axes else None
        self.note(tensor, result)
        return tensor

    def note(self, tensor: Tensor, result: Result) -> None:
        """Remember what was learnt of a tensor that already has its type."""
        if result.type.shape == tensor.shape:
            self._dimensions.known[tensor] = result.known

    def forget_subgraphs(self) -> None:
        self._machine = Machine(self._network, MICRO)

    def _context(self, operator: Operator, wanted: Sequence[Declared]) -> Op:
        return Op(self._machine, wanted, building=True, intermediates=[x.type for x in operator.intermediates])

    def _typed(self, operator: Operator, definition: Definition, wanted: Sequence[Declared]) -> Sequence[Declared]:
        """`wanted` with the results' element types, inferred with placeholders for the non-constant inputs."""
        operands = [self._dimensions.symbolic(x).operand if x else None for x in operator.inputs]
        op = self._context(operator, [replace(w, shape=None) for w in wanted])
        for value in (1, 0):
            placeholders = [
                x if x is None or x.read else replace(x, read=partial(np.full, x.shape, value, x.dtype.numpy))
                for x in operands
            ]
            with suppress(CircletoolError):
                types = apply(operator, definition, op, placeholders)[0].types
                stated = [*wanted, *[Declared(shape=wanted[-1].shape)] * len(types)]
                pairs = zip(stated, types, strict=False)
                return [Declared(t.dtype, w.shape, w.quantization or t.quantization) for w, t in pairs]
        if not (definition.keeps_type or wanted[0].dtype):
            raise ShapeNeededError("the result's type depends on non-constant values, so give its dtype")
        return wanted


def _has_shapes(wanted: Sequence[Declared]) -> bool:
    return bool(wanted) and all(stated.shape is not None for stated in wanted)


def _as_wanted(result: Result, wanted: Declared, dynamic: bool) -> Result:
    quantization = wanted.quantization or result.type.quantization
    if wanted.shape is not None and dynamic:
        return Result.stated(result.type.dtype, wanted.shape, quantization)
    if wanted.shape is not None:
        pairs = zip(wanted.shape, result.signature, strict=False)
        if len(wanted.shape) != result.type.rank or any(min(pair) >= 0 and pair[0] != pair[1] for pair in pairs):
            raise InvalidModelError(f"the result has shape {list(result.signature)}, not {list(wanted.shape)}")
    return replace(result, type=replace(result.type, quantization=quantization))
