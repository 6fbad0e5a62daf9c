"""What the runtimes get wrong in the way that IF, WHILE and STABLEHLO_COMPOSITE pass tensors to their subgraphs."""

from collections.abc import Callable, Iterator, Sequence

from circletool.inference.findings import Finding, Places
from circletool.ir import Graph, Network, Operator, Tensor
from circletool.targets.rules import Verdict
from circletool.targets.target import ModelRule, Target

_FOLDED_BY_LITERT = "BROADCAST_ARGS CONCATENATION GATHER MUL RANGE REDUCE_PROD RESHAPE STRIDED_SLICE TILE"
"""Their kernels compute a result in Prepare if all inputs are constant or so computed. SHAPE and RANK always do."""


def _for_each_call(verdicts: Callable[[Network, Graph, Operator], Iterator[Verdict]]) -> ModelRule:
    """The messages of `verdicts` follow the target's title."""

    def rule(target: Target, model: Network) -> Iterator[Finding]:
        for graph in model.graphs if model.format != "tosa" else ():
            for index, operator in enumerate(graph.operators):
                if operator.callees and all(map(model.graph, operator.callees)):
                    for severity, code, message in verdicts(model, graph, operator):
                        yield Places(model, graph).operator(severity, code, index, f"{target.title} {message}")

    return rule


@_for_each_call
def copies_of_declared_sizes(model: Network, _: Graph, operator: Operator) -> Iterator[Verdict]:
    """For a runtime that copies between tensors that it has allocated once."""
    if operator.kind not in ("IF", "WHILE"):
        return
    arguments = operator.present_inputs[operator.kind == "IF" :]
    pairs = list(zip(arguments, operator.outputs, strict=False)) if operator.kind == "WHILE" else []
    for key in operator.callees:
        callee = model.graphs[int(key)]
        pairs += zip(arguments, callee.inputs, strict=False)
        if key != operator.options.get("cond_subgraph_index"):
            pairs += zip(callee.outputs, operator.outputs, strict=False)
    for source, copy in pairs:
        if source.type.size != copy.type.size:
            types = f"{source.name!r} {source.type} to {copy.name!r} {copy.type}"
            yield "error", "target-shape", f"cannot resize a tensor, so it cannot copy {types}"
            return


@_for_each_call
def shared_buffers(model: Network, caller: Graph, operator: Operator) -> Iterator[Verdict]:
    """LiteRT points a subgraph's tensors at the caller's buffers instead of copying them."""
    read = _read(caller)
    is_used = [tensor in read for tensor in operator.outputs]
    if operator.kind == "WHILE":
        yield from _loop_verdicts(model, operator)
    elif operator.kind in ("IF", "STABLEHLO_COMPOSITE"):
        for key in dict.fromkeys(operator.callees):
            yield from _result_verdicts(model.graphs[int(key)], key, is_used)


@_for_each_call
def variables_reset(model: Network, _: Graph, operator: Operator) -> Iterator[Verdict]:
    """LiteRT releases a subgraph's memory after each call, and allocating it again resets its variable tensors."""
    for key in dict.fromkeys(operator.callees) if operator.kind in ("IF", "WHILE", "STABLEHLO_COMPOSITE") else ():
        if state := next((x for x in model.graphs[int(key)].used_tensors() if x.is_variable), None):
            what = f"resets the variable {state.name!r} of subgraph {key} on each call"
            yield "error", "target-wrong", f"{what}; keep that state in the main graph or in a resource variable"


def _loop_verdicts(model: Network, operator: Operator) -> Iterator[Verdict]:
    condition, key = (operator.options.get(f"{part}_subgraph_index", 0) for part in ("cond", "body"))
    body = model.graphs[key]
    if condition == key:
        yield "error", "target-refuses", "refuses a loop whose condition is its body"
    if any(len(answer.shape) > 1 for answer in model.graphs[condition].outputs):
        yield "error", "target-refuses", "refuses a condition with more than one axis"
    # The body's inputs are the loop's outputs, which are overwritten in order after each iteration.
    for position, tensor in enumerate(body.outputs):
        if tensor in body.inputs[:position] and body.outputs[source := body.inputs.index(tensor)] is not tensor:
            what = f"overwrites input {source} of subgraph {key} before it hands it on as output {position}"
            yield "error", "target-wrong", f"{what}; copy it with a RESHAPE"


def _result_verdicts(callee: Graph, key: int | str, is_used: Sequence[bool]) -> Iterator[Verdict]:
    folded = _folded(callee)
    for position, (tensor, matters) in enumerate(zip(callee.outputs, is_used, strict=False)):
        place = f"output {position} of subgraph {key}"
        if tensor in folded:
            yield "error", "target-aborts", f"aborts on {place}, which it computes in Prepare; store it as a constant"
        elif (
            matters and tensor in callee.outputs[position + 1 :] and not (tensor.is_constant or tensor in callee.inputs)
        ):
            yield "error", "target-wrong", f"never writes {place}, because a later output is the same tensor"


def _read(graph: Graph) -> set[Tensor]:
    return {*graph.outputs, *(x for operator in graph.operators for x in operator.present_inputs)}


def _folded(graph: Graph) -> set[Tensor]:
    folded: set[Tensor] = set()
    for operator in graph.operators:
        is_constant = all(x.is_constant or x in folded for x in operator.present_inputs)
        if operator.kind in ("SHAPE", "RANK") or (is_constant and operator.kind in _FOLDED_BY_LITERT.split()):
            folded.update(operator.outputs)
    return folded
