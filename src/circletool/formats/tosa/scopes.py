"""A block may name the tensors of the blocks that call it. In the IR those become arguments of the call."""

from dataclasses import dataclass, field, replace

from circletool.errors import InvalidModelError, UnsupportedError
from circletool.ir import Graph, Operator, Tensor


@dataclass(eq=False)
class Scope:
    graph: Graph
    caller: "Scope | None"
    tensors: dict[str, Tensor] = field(default_factory=dict)
    captured: dict[str, Tensor] = field(default_factory=dict)
    """This block's copies of the caller's tensors that it uses."""
    passed: list[str] | None = None
    """The names that calls pass after the block's own arguments."""

    def declare(self, tensor: Tensor) -> Tensor:
        if tensor.name in self.tensors:
            raise InvalidModelError(f"two tensors are named {tensor.name!r}")
        self.tensors[tensor.name] = tensor
        self.graph.tensors.append(tensor)
        return tensor

    def find(self, name: str) -> Tensor:
        if name in self.tensors:
            return self.tensors[name]
        if self.caller is None:
            raise InvalidModelError(f"there is no tensor {name!r}")
        outer = self.caller.find(name)
        if outer.is_constant or outer.is_variable:
            return self.declare(outer)
        self.captured[name] = self.declare(replace(outer))
        return self.captured[name]

    def pass_captures(self, operator: Operator, callees: list["Scope"]) -> None:
        """Pass every captured tensor to all callees as an argument. A loop body returns them unchanged."""
        names = list({name: None for callee in callees for name in callee.captured})
        arguments = [self.find(name) for name in names]
        for callee in callees:
            if callee.passed is None:
                callee.passed = names
                callee.graph.inputs += (added := [callee.parameter(argument) for argument in arguments])
                if operator.kind == "WHILE_LOOP" and callee is callees[-1]:
                    callee.graph.outputs += added
            elif callee.passed != names:
                raise UnsupportedError(f"block {callee.graph.name!r} is called with different tensors from outside it")
        operator.inputs += arguments
        if operator.kind == "WHILE_LOOP":
            operator.outputs += [self.unnamed(argument) for argument in arguments]

    def parameter(self, argument: Tensor) -> Tensor:
        return self.captured.get(argument.name) or self.unnamed(argument)

    def unnamed(self, like: Tensor) -> Tensor:
        """A new tensor that the file's operators cannot refer to by name."""
        self.graph.tensors.append(tensor := replace(like, name=f"{like.name}/passed", data=None))
        return tensor
