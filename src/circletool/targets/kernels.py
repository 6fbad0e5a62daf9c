"""Whether a target has a kernel that is right for one operator."""

from collections.abc import Iterator

from circletool.ir import Network, Operator
from circletool.targets.rules import Use, Verdict
from circletool.targets.support import Support, type_signature
from circletool.targets.target import Target

_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM")


def kernel_verdicts(operator: Operator, target: Target, model: Network | None = None) -> list[Verdict]:
    """Raises CircletoolError if a constant that a rule needs cannot be read."""
    if (support := target.support().get(operator.kind)) is None:
        hint = ", unless you register one" * (target.takes_custom_kernels and operator.kind.startswith("CUSTOM:"))
        return [("error", "target-operator", f"{target.title} has no kernel for it{hint}")]
    if refusal := _unlisted_type(Use(operator), target, support):
        return [("error", "target-refuses", refusal)]
    found = [*_version_verdicts(operator, target, support), *target.rule_verdicts(operator, model)]
    certain = any(severity == "error" for severity, _, _ in found)
    return [*(v for v in _type_verdicts(operator, target, support) if v[0] == "error" or not certain), *found]


def _unlisted_type(use: Use, target: Target, support: Support) -> str | None:
    kind = use.operator.kind
    if support.data_types and use.x in use.tensors and use.x.dtype not in support.data_types:
        return f"{target.title} runs {kind} on {', '.join(support.data_types)}, not on {use.x.dtype}"
    if support.result_types and use.operator.outputs and use.y.dtype not in support.result_types:
        return f"{target.title}'s {kind} gives {', '.join(support.result_types)}, not {use.y.dtype}"
    return None


def _version_verdicts(operator: Operator, target: Target, support: Support) -> Iterator[Verdict]:
    if (versions := support.versions) and operator.version not in versions:
        message = f"{target.title} has versions {versions[0]} to {versions[-1]} of it, not {operator.version}"
        yield "error", "target-version", message


def _type_verdicts(operator: Operator, target: Target, support: Support) -> Iterator[Verdict]:
    signature, name, use = type_signature(operator), target.title, Use(operator)
    if signature in support.runs or not support.runs:
        return
    types = " -> ".join(
        ", ".join(dict.fromkeys(t.dtype for t in side)) for side in (operator.present_inputs, operator.outputs)
    )
    # An LSTM without an input gate has no input 1.
    weights = use[1] if use.has(1) else use[2]
    hybrid = operator.kind in _WEIGHTED and use.x.dtype.is_float and weights.dtype.is_integer
    if hybrid and not target.runs_hybrid:
        yield "error", "target-hybrid", f"{name} cannot run a float input with integer weights; quantize it fully"
    elif signature in support.wrong:
        yield "error", "target-wrong", f"{name} accepts {types} but computes wrong results for it"
    elif signature in support.refuses or support.lacks_first_type(signature):
        yield "error", "target-type", f"{name} has no kernel for {types}"
    else:
        yield "warning", "target-unchecked", f"whether {name} runs it for {types} is not known"
