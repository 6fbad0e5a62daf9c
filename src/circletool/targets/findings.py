"""Will it run: a model against what one runtime supports."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import prod

from circletool.errors import CircletoolError
from circletool.formats.circle.compression import compressed_tensors, misread_inputs
from circletool.formats.circle.offline_plan import ETHOS_U
from circletool.inference.findings import Finding, Places
from circletool.ir import Network, Operator, Shape, Tensor
from circletool.targets.kernels import kernel_verdicts
from circletool.targets.registry import TARGETS
from circletool.targets.rules import Severity, Use, Verdict
from circletool.targets.target import Target


def target_findings(model: Network, target: Target, inferred: Mapping[Tensor, Shape | None]) -> Iterator[Finding]:
    """`inferred` has each result's shape if the declared input shapes decide it, and None if run-time values do."""
    if model.format not in target.formats:
        message = f"{target.title} does not read {model.format} files; convert it to {target.formats[0]}"
        yield Finding("error", "target-format", "the model", message)
    yield from _compression_findings(model, target)
    for check in target.model_rules:
        yield from check(target, model)
    for graph in model.graphs if model.format != "tosa" else ():
        places = Places(model, graph)
        scopes = {"all": set(graph.tensors), "used": set(graph.used_tensors()), "inputs": set(graph.inputs)}
        for index, tensor in enumerate(graph.tensors):
            for rule in target.tensor_rules:
                if tensor in scopes[rule.scope] and rule.applies(tensor):
                    yield places.tensor(rule.severity, rule.code, index, f"{target.title} {rule.what.format(t=tensor)}")
        for index, operator in enumerate(graph.operators):
            for severity, code, message in _operator_verdicts(model, operator, target, inferred):
                yield places.operator(severity, code, index, message)


def _compression_findings(model: Network, target: Target) -> Iterator[Finding]:
    if not (compressed := compressed_tensors(model)):
        return
    if not target.decompresses:
        message = f"{target.title} cannot decompress weights that are stored as indices into a lookup table"
        yield Finding("error", "target-wrong", "the model", message)
        return
    message = f"it has compressed weights, so {target.title} must be built with USE_TFLM_COMPRESSION"
    yield Finding("warning", "target-build", "the model", message)
    for graph in model.graphs:
        places = Places(model, graph)
        for index, operator in enumerate(graph.operators):
            is_vendors = operator.kind in target.ignores_compression
            misread = misread_inputs(operator)
            for tensor in operator.present_inputs if is_vendors else misread:
                if tensor in compressed:
                    remedy = "store it uncompressed" + ", or use the reference kernel" * (tensor not in misread)
                    message = f"{target.title} does not decompress its input {tensor.name!r}; {remedy}"
                    yield places.operator("error", "target-wrong", index, message)
        for tensor in filter(compressed.__contains__, graph.outputs):
            message = f"{target.title} does not decompress an output; store it uncompressed"
            yield places.tensor("error", "target-wrong", graph.tensors.index(tensor), message)


def _operator_verdicts(
    model: Network, operator: Operator, target: Target, inferred: Mapping[Tensor, Shape | None]
) -> Iterator[Verdict]:
    # A constant that cannot be read is a finding already.
    with suppress(CircletoolError):
        yield from [_ethos_u_verdict(target)] if operator.kind == ETHOS_U else kernel_verdicts(operator, target, model)
    for tensor in operator.outputs if target.trusts_declared_shapes else ():
        if tensor not in inferred:
            continue
        trusts = f"{target.title} trusts the declared {tensor.type}"
        if (shape := inferred[tensor]) is None:
            if _adds_dynamic_dimensions(operator, tensor):
                yield (
                    "error",
                    "target-shape",
                    f"{trusts}, but the result's shape depends on values computed at run time",
                )
        elif shape != tensor.shape:
            # With the right number of elements, only a kernel that reads the dimensions goes wrong.
            severity: Severity = "warning" if prod(shape) == tensor.type.size else "error"
            yield severity, "target-shape", f"{trusts}, but the result is {list(shape)}"


def _ethos_u_verdict(target: Target) -> Verdict:
    if target.drives_ethos_u:
        return "warning", "target-build", f"{target.title} must be built with CO_PROCESSOR=ethos_u to run it"
    drivers = ", ".join(name for name, other in TARGETS.items() if other.drives_ethos_u)
    return "error", "target-operator", f"the target {target.name} cannot drive an Ethos-U; these can: {drivers}"


def _adds_dynamic_dimensions(operator: Operator, result: Tensor) -> bool:
    """A call's subgraphs have findings of their own, and a RESHAPE copies the same bytes whatever the shape."""
    inherited = len(Use(operator).x.dynamic_axes)
    return len(result.dynamic_axes) > inherited and not operator.callees and operator.kind != "RESHAPE"
