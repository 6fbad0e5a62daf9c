"""Works out an operator's results from its definition: their types, their free axes, and values known in advance.

A free axis is followed by preparing each operator in several trials, which give the free axes different sizes. An axis
of a result is free if the trials disagree on it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from circletool.errors import CircletoolError, InputError, InvalidModelError, UnsupportedError
from circletool.inference.operators import apply
from circletool.inference.operators import folder as folder
from circletool.ir import DType, Network, Operator, Quantization, Shape, Tensor, TensorType
from circletool.numerics.runtimes import MICRO
from circletool.ops import Definition, Op, Operand, Prepared
from circletool.ops.context import Declared, TypeMismatchError
from circletool.ops.operands import ValueNeededError
from circletool.runtime.machine import Machine

# The first trial takes the stored sizes. The others suit the usual strides, blocks and splits.
_TRIAL_SIZES = (None, 2880, 5760)


@dataclass(frozen=True, slots=True)
class Result:
    type: TensorType
    free_axes: frozenset[int] = frozenset()
    trials: tuple[Operand, ...] = ()
    """Its shape, and its value if that is known, in each trial; empty if `type` and `free_axes` say it all."""

    @classmethod
    def stated(cls, dtype: DType, shape: Shape, quantization: Quantization | None) -> "Result":
        stored = tuple(1 if size < 0 else size for size in shape)
        return cls(TensorType(dtype, stored, quantization), frozenset(i for i, size in enumerate(shape) if size < 0))

    @property
    def signature(self) -> Shape:
        return tuple(-1 if axis in self.free_axes else size for axis, size in enumerate(self.type.shape))


class ShapeNeededError(InputError):
    """The types are right, but only a run brings the values that decide the shape."""


class Results:
    """Infers the operators of one network, and remembers what it learnt of their outputs."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._machine = Machine(network, MICRO)
        self.definitions = self._machine.definitions
        self._trials: dict[Tensor, tuple[Operand, ...]] = {}

    def infer(self, operator: Operator, wanted: Sequence[Declared]) -> list[Result]:
        """The results of `operator`, whose own outputs are ignored."""
        definition = self.definitions[operator.kind]
        inputs = [
            [self._operand(x, trial) if x else None for x in operator.inputs] for trial in range(len(_TRIAL_SIZES))
        ]
        varies = any(x and (x.free_axes or len(set(self._trials.get(x, ()))) > 1) for x in operator.inputs)
        outcomes: list[tuple[Prepared, list[Operand]] | None] = []
        errors: list[CircletoolError] = []
        try:
            for operands in inputs if varies else inputs[:1]:
                try:
                    outcomes.append(self._prepare(operator, definition, operands, wanted))
                except (InvalidModelError, UnsupportedError) as error:
                    if not varies or isinstance(error, TypeMismatchError):
                        raise
                    outcomes.append(None)
                    errors.append(error)
        except ValueNeededError as needed:
            if not _has_shapes(wanted):
                raise ShapeNeededError(f"{needed} is known only in a run, so give the result's shape") from None
            return self.assume(operator, self._typed(operator, definition, inputs[0], wanted))
        # One made-up size alone cannot tell which axes follow it.
        if not (outcomes[0] or all(outcomes[1:])):
            if not _has_shapes(wanted):
                raise type(errors[0])(f"{errors[0]}; if other sizes of the free axes fit, give the result's shape")
            return self.assume(operator, wanted)
        return self._merged(operator, outcomes, wanted)

    def assume(self, operator: Operator, wanted: Sequence[Declared]) -> list[Result]:
        """Results that cannot be inferred: as the user says, and otherwise like the main input."""
        like = self._main_input(operator)
        results = []
        for stated in wanted:
            dtype = stated.dtype or (like.dtype if like else DType.FLOAT32)
            inherited = like.quantization if like and like.dtype is dtype else None
            shape = stated.shape if stated.shape is not None else (like.shape_signature or like.shape) if like else ()
            results.append(Result.stated(dtype, shape, stated.quantization or inherited))
        return results

    def assign(self, tensor: Tensor, result: Result) -> Tensor:
        tensor.dtype, tensor.shape, tensor.quantization = result.type.dtype, result.type.shape, result.type.quantization
        tensor.shape_signature = result.signature if result.free_axes else None
        self._trials[tensor] = result.trials
        return tensor

    def note(self, tensor: Tensor, result: Result) -> None:
        """Remember what was learnt of a tensor that already has its type."""
        if result.type.shape == tensor.shape:
            self._trials[tensor] = result.trials

    def forget_subgraphs(self) -> None:
        self._machine = Machine(self._network, MICRO)

    def forget(self) -> None:
        self._trials.clear()
        self.forget_subgraphs()

    def _operand(self, tensor: Tensor, trial: int) -> Operand:
        if trials := self._trials.get(tensor):
            return Operand(tensor.dtype, trials[trial].shape, tensor.quantization, read=trials[trial].read)
        free, size = tensor.free_axes, _TRIAL_SIZES[trial]
        shape = tuple(size if size and axis in free else stored for axis, stored in enumerate(tensor.shape))
        return Operand(
            tensor.dtype, shape, tensor.quantization, read=cache(tensor.values) if tensor.is_constant else None
        )

    def _typed(
        self, operator: Operator, definition: Definition, operands: list[Operand | None], wanted: Sequence[Declared]
    ) -> Sequence[Declared]:
        """`wanted` with the results' element types, which made-up values in place of the missing ones may tell."""
        for value in (1, 0):
            made_up = [
                x if x is None or x.read else replace(x, read=partial(np.full, x.shape, value, x.dtype.numpy))
                for x in operands
            ]
            with suppress(CircletoolError):
                types = self._prepare(operator, definition, made_up, [replace(w, shape=None) for w in wanted])[0].types
                stated = [*wanted, *[Declared(shape=wanted[-1].shape)] * len(types)]
                pairs = zip(stated, types, strict=False)
                return [Declared(t.dtype, w.shape, w.quantization or t.quantization) for w, t in pairs]
        if not (definition.keeps_type or wanted[0].dtype):
            raise ShapeNeededError("the result's type cannot be inferred before a run, so give its dtype")
        return wanted

    def _main_input(self, operator: Operator) -> Tensor | None:
        if definition := self.definitions.get(operator.kind):
            named = {entry.name: (entry, x) for entry, x in zip(definition.inputs, operator.inputs, strict=False) if x}
            bound = (entry.role(x.dtype, x.shape, name=name) for name, (entry, x) in named.items())
            if main := definition.main_input(bound):
                return named[main.name][1]
        return next(iter(operator.present_inputs), None)

    def _prepare(
        self, operator: Operator, definition: Definition, operands: list[Operand | None], wanted: Sequence[Declared]
    ) -> tuple[Prepared, list[Operand]]:
        intermediates = [tensor.type for tensor in operator.intermediates]
        op = Op(self._machine, wanted, building=True, intermediates=intermediates)
        prepared, results = apply(operator, definition, op, operands)
        return prepared, [replace(y, read=None) for y in results] if prepared.dynamic else results

    def _merged(
        self, operator: Operator, outcomes: Sequence[tuple[Prepared, list[Operand]] | None], wanted: Sequence[Declared]
    ) -> list[Result]:
        prepared, firsts = next(outcome for outcome in outcomes if outcome)
        results = []
        for index, first in enumerate(firsts):
            # SQUEEZE can even change its rank with the sizes; such a trial says nothing of these axes.
            seen = [outcome[1][index] if outcome and len(outcome[1]) == len(firsts) else None for outcome in outcomes]
            trials = tuple(x if x and x.rank == first.rank else first for x in seen)
            free = frozenset(i for i in range(first.rank) if len({x.shape[i] for x in trials}) > 1)
            shape = [1 if i in free and not outcomes[0] else size for i, size in enumerate(first.shape)]
            result = Result(first.with_shape(shape), free, trials * (len(_TRIAL_SIZES) // len(trials)))
            if prepared.dynamic:
                result = Result(result.type, free | self._data_dependent_axes(operator, index, first))
            results.append(_as_wanted(result, wanted[index] if index < len(wanted) else Declared(), prepared.dynamic))
        return results

    def _data_dependent_axes(self, operator: Operator, index: int, result: TensorType) -> set[int]:
        """A selection grows along its first axis, and a call's result varies as those of its graphs do."""
        graphs = [graph for key in operator.callees if (graph := self._network.graph(key))]
        if not graphs:
            return {0} if result.rank else set()
        outputs = [tensor for graph in graphs for tensor in graph.outputs[index : index + 1]]
        alike = [tensor for tensor in outputs if (tensor.dtype, len(tensor.shape)) == (result.dtype, result.rank)]
        return {i for x in alike for i in range(result.rank) if i in x.free_axes or x.shape[i] != result.shape[i]}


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
