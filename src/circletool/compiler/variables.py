"""Resource variables: a buffer of state for each, its value after a reset, and reads that need no copy."""

from collections.abc import Hashable, Sequence

from circletool.backends.c.calls import c_type, support
from circletool.compiler.steps import Buffer, Schedule, Storage
from circletool.inference.operators import Inference
from circletool.ir import Operator, Tensor, TensorType
from circletool.ops.circle.resources import unassigned_value
from circletool.runtime.machine import Machine


class ResourceVariables:
    """The buffer of each new variable is appended to `state`."""

    def __init__(self, machine: Machine, state: list[Buffer]) -> None:
        self.machine, self.state = machine, state
        self.names: dict[Tensor, Hashable] = {}
        self.buffers: dict[Hashable, Buffer] = {}
        self.initialized: set[int] = set()

    def add_handle(self, var_handle: Operator) -> None:
        options = var_handle.options
        self.names[var_handle.outputs[0]] = options.get("container") or "", options.get("shared_name") or ""

    def buffer(self, handle: Tensor, inference: Inference, used_as: TensorType) -> Buffer:
        name = self._name(handle, inference)
        if name not in self.buffers:
            c_type(used_as.dtype)
            used_as.check_size()
            self.buffers[name] = Buffer(used_as, unassigned_value(used_as))
            self.state.append(self.buffers[name])
        held = self.buffers[name].type
        support((held.dtype, held.size) == (used_as.dtype, used_as.size), "a variable whose type or size changes")
        return self.buffers[name]

    def initialize(self, subgraph: int) -> None:
        """The subgraph of a CALL_ONCE gives the variables their values after a reset."""
        if subgraph in self.initialized:
            return
        self.initialized.add(subgraph)
        inference, in_use = self.machine.infer(self.machine.network.graphs[subgraph], []), set(self.buffers)
        for bound in inference:
            operator = bound.operator
            if operator.kind == "VAR_HANDLE":
                self.add_handle(operator)
            elif not bound.folded:
                support(operator.kind == "ASSIGN_VARIABLE", f"{operator.kind} in its subgraph")
                handle, value = operator.present_inputs[0], inference.operand(operator.present_inputs[1])
                support(self._name(handle, inference) not in in_use, "a variable that is used before it")
                self.buffer(handle, inference, value.type).initial = value.value

    def _name(self, handle: Tensor, inference: Inference) -> Hashable:
        """Older files number their variables with int32 constants."""
        return self.names[handle] if handle in self.names else inference.operand(handle).value.item()


def drop_copies_of_state(plan: Schedule) -> None:
    """Read the state itself wherever it does not change while its copy is needed."""
    results = [plan.storage[tensor] for tensor in plan.graph.outputs]
    for position, step in enumerate(plan.steps):
        if not (step.operator.kind == "READ_VARIABLE" and step.outputs and step.calls):
            continue
        state, copy, later = step.inputs[0], step.outputs[0], plan.steps[position + 1 :]
        last = max((at for at, user in enumerate(later) if _holds(user.inputs, copy)), default=-1)
        written = [buffer for user in later[: last + 1] for buffer in (*user.outputs, *user.changed)]
        if _holds(results, copy) or _holds(written, state) or _holds(written, copy):
            continue
        step.calls, step.outputs = [], []
        for user in later:
            user.inputs = [state if source is copy else source for source in user.inputs]
        plan.storage.update({tensor: state for tensor, source in plan.storage.items() if source is copy})


def _holds(storages: Sequence[Storage], wanted: Storage) -> bool:
    return any(storage is wanted for storage in storages)
