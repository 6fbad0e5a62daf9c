"""Lowers each operator of a graph to a step, and gives each tensor a buffer."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from circletool.backends.c import movement
from circletool.backends.c.calls import c_type, support
from circletool.backends.c.elementwise import check_range
from circletool.backends.c.lowering import lower
from circletool.compiler.steps import Buffer, Schedule, Step, Storage
from circletool.compiler.variables import ResourceVariables, drop_copies_of_state
from circletool.errors import UnsupportedError, located
from circletool.inference.findings import Places
from circletool.inference.operators import Bound
from circletool.ir import Graph, Operator, Tensor
from circletool.ops import State
from circletool.ops.operands import ValueNeededError
from circletool.primitives import Concatenate, Pad
from circletool.runtime.machine import Machine, stored_shapes, warn_of_dead_scales
from circletool.runtime.program import initial_state

_MOST_INDICES_SHOWN = 5


def schedule(machine: Machine, graph: Graph) -> Schedule:
    """Raises one `UnsupportedError` that names all the operators without a kernel."""
    for tensor in graph.inputs:
        # Converters leave the batch dynamic in most models, and the runtimes then take its stored size.
        if set(tensor.dynamic_axes) - {0} or min(tensor.shape, default=0) < 0:
            shape = list(tensor.shape_signature or tensor.shape)
            raise UnsupportedError(f"input {tensor.name!r} has the dynamic shape {shape}, and C needs static shapes")
    scheduler = _Scheduler(machine, graph)
    scheduler.run()
    if scheduler.refusals:
        named = [f"{what} ({_operators(indices)})" for what, indices in scheduler.refusals.items()]
        raise UnsupportedError(f"there is no C kernel for {'; '.join(named)}")
    ends = (*graph.inputs, *graph.outputs)
    for tensor in ends:
        with located(f"tensor {tensor.name!r} cannot be compiled"):
            c_type(tensor.dtype)
        scheduler.storage_of(tensor)
    types = {tensor: scheduler.inference.operand(tensor).type for tensor in (*scheduler.storage, *ends)}
    result = Schedule(graph, scheduler.steps, scheduler.storage, types, scheduler.state)
    drop_copies_of_state(result)
    return result


class _Scheduler:
    def __init__(self, machine: Machine, graph: Graph) -> None:
        self.machine, self.graph = machine, graph
        self.inference = machine.infer(_with_declared_output_shapes(graph), stored_shapes(graph))
        self.storage: dict[Tensor, Storage] = {tensor: Buffer(tensor.type) for tensor in graph.inputs}
        self.steps: list[Step] = []
        self.state: list[Buffer] = []
        self.variables = ResourceVariables(machine, self.state)
        self.refusals: dict[str, list[int]] = defaultdict(list)

    def run(self) -> None:
        places, bounds = Places(self.machine.network, self.graph), []
        for index, bound in enumerate(self.inference):
            bounds.append(bound)
            operator = self.graph.operators[index]
            if bound.error and (bound.definition or not isinstance(bound.error, UnsupportedError)):
                bound.error.locate(places.of_operator(index))
                raise bound.error
            try:
                if not bound.folded:
                    self._add(index, operator, bound)
                continue
            except UnsupportedError as error:
                what = f" with {error}" if str(error) else ""
            except ValueNeededError as error:
                what = f" with non-constant {error}"
            self.refusals[operator.kind + what].append(index)
            # Taking the declared shapes keeps the operators after this one out of the message.
            self.inference.guessed.difference_update(operator.outputs)
            self.storage.update({tensor: Buffer(tensor.type) for tensor in operator.outputs})
        warn_of_dead_scales(bounds, places)

    def storage_of(self, tensor: Tensor) -> Storage:
        if tensor not in self.storage:
            c_type(tensor.dtype)
            if tensor in self.inference.variables:
                self.storage[tensor] = buffer = Buffer(tensor.type, initial_state(tensor, self.machine.format))
                self.state.append(buffer)
            else:
                self.storage[tensor] = self.inference.operand(tensor).value
        return self.storage[tensor]

    def _add(self, index: int, operator: Operator, bound: Bound) -> None:
        support(bound.definition and not bound.error, "")
        support(not any(tensor.is_variable for tensor in operator.outputs), "a variable tensor as its result")
        if operator.kind == "VAR_HANDLE":
            self.variables.add_handle(operator)
        elif operator.kind == "CALL_ONCE":
            self.variables.initialize(operator.options.get("init_subgraph_index", 0))
        elif operator.kind == "ASSIGN_VARIABLE":
            handle, value = operator.present_inputs
            variable = self.variables.buffer(handle, self.inference, self.inference.operand(value).type)
            if (source := self.storage_of(value)) is not variable:
                self.steps.append(Step(index, operator, [movement.copy(variable.type)], [source], [variable]))
        elif operator.kind == "READ_VARIABLE":
            self._read_variable(index, operator)
        else:
            self._compute(index, operator, bound)

    def _compute(self, index: int, operator: Operator, bound: Bound) -> None:
        assert bound.definition
        prepared, primitive = bound.prepared, bound.primitive
        support(not operator.callees, "")
        support(prepared and not prepared.dynamic, "a dynamic shape or a non-constant argument")
        assert prepared
        entries = zip(bound.operator.inputs, bound.definition.inputs_for(len(operator.inputs)), strict=False)
        data = [(tensor, entry.role is State) for tensor, entry in entries if tensor and entry.reaches_kernel]
        if prepared.reshapes:
            self._alias(index, operator, self.storage_of(data[0][0]))
            return
        support(primitive, "")
        assert primitive
        outputs = [Buffer(self.inference.operand(tensor).type) for tensor in operator.outputs]
        calls = []
        if any(buffer.size for buffer in outputs):
            support(all(x.size for x in primitive.inputs) or isinstance(primitive, Concatenate | Pad), "an empty input")
            with np.errstate(all="ignore"):
                calls = lower(primitive)
        changed = [self._changeable(tensor, operator) for tensor, is_state in data if is_state]
        inputs = [self.storage_of(tensor) for tensor, _ in data[: len(primitive.inputs)]]
        self._check_replaced_inputs(index, operator, bound.operator)
        self.steps.append(Step(index, operator, calls, inputs, outputs, changed))
        self.storage.update(zip(operator.outputs, outputs, strict=True))

    def _changeable(self, tensor: Tensor, operator: Operator) -> Buffer:
        """The kernels update a state while they read their other inputs, so none of those may have its bytes."""
        support(operator.inputs.count(tensor) == 1, "a state that is also another of its inputs")
        buffer = self.storage_of(tensor)
        assert isinstance(buffer, Buffer)
        shared = any(other is not tensor and held is buffer for other, held in self.storage.items())
        support(not shared, "a state that is a reshape of another tensor")
        return buffer

    def _alias(self, index: int, operator: Operator, source: Storage) -> None:
        """The result has the bytes of `source`. State is copied, since it may change while the result is needed."""
        result = operator.outputs[0]
        if isinstance(source, Buffer) and not source.is_state:
            self.storage[result] = source
            self.steps.append(Step(index, operator, [], [source], []))
        else:
            self.storage[result] = copy = Buffer(self.inference.operand(result).type)
            self.steps.append(Step(index, operator, [movement.copy(copy.type)], [source], [copy]))

    def _check_replaced_inputs(self, index: int, operator: Operator, prepared_as: Operator) -> None:
        """An input that was prepared as a constant must have that value in each run."""
        for given, assumed in zip(operator.inputs, prepared_as.inputs, strict=True):
            if given and assumed and given is not assumed:
                check = check_range(given.type, assumed.values(), assumed.values())
                self.steps.append(Step(index, replace(operator, outputs=[]), [check], [self.storage_of(given)], []))

    def _read_variable(self, index: int, operator: Operator) -> None:
        (result,) = operator.outputs
        declared = self.inference.operand(result).type
        variable = self.variables.buffer(operator.present_inputs[0], self.inference, declared)
        if result in self.inference.guessed:
            support(variable.type.shape == declared.shape, "a variable whose shape the result does not declare")
            self.inference.guessed.remove(result)
        self._alias(index, operator, variable)


def _with_declared_output_shapes(graph: Graph) -> Graph:
    """A TRANSPOSE_CONV whose output shape is an input of the graph gets the declared one, which each run checks."""
    operators = list(graph.operators)
    for index, operator in enumerate(operators):
        if operator.kind == "TRANSPOSE_CONV" and (shape := operator.inputs[0]) and shape in graph.inputs:
            declared = Tensor.constant(shape.name, np.array(operator.outputs[0].shape, shape.dtype.numpy))
            if declared.shape == shape.shape:
                operators[index] = replace(operator, inputs=[declared, *operator.inputs[1:]])
    return replace(graph, operators=operators)


def _operators(indices: list[int]) -> str:
    shown = ", ".join(map(str, indices[:_MOST_INDICES_SHOWN]))
    more = len(indices) - _MOST_INDICES_SHOWN
    return f"operator{'s' * (len(indices) > 1)} {shown}{f' and {more} more' if more > 0 else ''}"
