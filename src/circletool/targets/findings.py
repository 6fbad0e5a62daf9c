"""Will it run: a model against what one runtime supports."""

import mmap
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from math import prod
from typing import Literal, TypeAlias

import numpy as np

from circletool.errors import CircletoolError, InputError
from circletool.formats.circle.arena import ALIGNMENT, NO_FIXED_SIZE
from circletool.formats.circle.conversion import inexpressible
from circletool.formats.flatbuffer import load_schema
from circletool.inference.findings import Finding, Places
from circletool.ir import Array, Graph, Network, Operator, Shape, Tensor
from circletool.targets import litert, micro, onert_micro
from circletool.targets.rules import Consequence, Use
from circletool.targets.support import Support, support_of, type_signature

NAMES = {"micro": "TFLite Micro", "litert": "LiteRT", "onert-micro": "onert-micro"}

_Verdict: TypeAlias = tuple[Literal["error", "warning"], str, str]
_RULES = {"micro": micro.RULES, "litert": litert.RULES}
_CONSEQUENCES: dict[Consequence, _Verdict] = {
    "refuses": ("error", "target-refuses", "refuses"),
    "aborts": ("error", "target-aborts", "aborts on"),
    "garbles": ("error", "target-wrong", "is silently wrong for"),
    "may abort": ("warning", "target-aborts", "aborts on"),
    "differs": ("warning", "target-differs", "gives unexpected results for"),
}
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM")


def target_named(name: str) -> str:
    if (target := str(name).lower().replace("_", "-")) not in NAMES:
        raise InputError(f"the target must be one of {', '.join(NAMES)}, not {name!r}")
    return target


def target_findings(model: Network, target: str, inferred: Mapping[Tensor, Shape]) -> Iterator[Finding]:
    """`inferred` has the true shape of each result for which the declared input shapes decide it."""
    for severity, code, message in _model_verdicts(model, target):
        yield Finding(severity, code, "the model", message)
    for graph in model.graphs if model.format != "tosa" else ():
        places, inputs, used = Places(model, graph), set(graph.inputs), set(graph.used_tensors())
        for index, tensor in enumerate(graph.tensors):
            for severity, code, message in _tensor_verdicts(tensor, target, tensor in inputs, tensor in used):
                yield places.tensor(severity, code, index, message)
        for index, operator in enumerate(graph.operators):
            for severity, code, message in (
                *_kernel_verdicts(operator, target),
                *_shape_verdicts(operator, target, inferred),
            ):
                yield places.operator(severity, code, index, message)
    # Another signature could assign them first.
    for index in _early_reads(model.main) if target == "litert" and len(model.signatures) < 2 else ():
        message = "LiteRT refuses to read a variable before it is assigned"
        yield Places(model, model.main).operator("error", "target-refuses", index, message)


def _early_reads(graph: Graph) -> Iterator[int]:
    """Up to the first call of a subgraph, which may assign anything."""
    variables: dict[Tensor, object] = {}
    assigned = set()
    for index, operator in enumerate(takewhile(lambda operator: not operator.callees, graph.operators)):
        use = Use(operator)
        if operator.kind == "VAR_HANDLE":
            variables[use.y] = use.option("container", ""), use.option("shared_name", "")
        elif operator.kind == "ASSIGN_VARIABLE":
            assigned.add(variables.get(use.x))
        elif operator.kind == "READ_VARIABLE" and use.x in variables and variables[use.x] not in assigned:
            yield index


def rule_verdicts(operator: Operator, target: str) -> Iterator[_Verdict]:
    """Those that do not follow from its kind and types alone."""
    use = Use(operator)
    for rule in _RULES[target]:
        if operator.kind in rule.kinds.split() and rule.applies(use):
            severity, code, verb = _CONSEQUENCES[rule.consequence]
            yield severity, code, f"{NAMES[target]} {verb} {rule.what}"
    if target == "micro" and any(tensor.type.size for tensor in operator.intermediates):
        yield "error", "target-refuses", "TFLite Micro refuses intermediate tensors that have elements"
    if target == "micro" and any(min(x.shape, default=1) <= 0 and x.shape != (0,) for x in operator.outputs):
        yield "error", "target-shape", "TFLite Micro refuses a result whose declared shape is empty or unknown"


def _model_verdicts(model: Network, target: str) -> Iterator[_Verdict]:
    name = NAMES[target]
    if model.format == "tosa" or (model.format, target) == ("circle", "litert"):
        wanted = "circle" if target == "onert-micro" else "tflite"
        yield "error", "target-format", f"{name} does not read {model.format} files; convert it to {wanted}"
    elif (model.format, target) == ("circle", "micro"):
        if lacking := inexpressible(model, load_schema("tflite")):
            yield "error", "target-format", f"{name} reads the file as tflite, which has no {'; '.join(lacking)}"
        else:
            yield (
                "warning",
                "target-format",
                f"{name} loads circle, but programs that check the version do not; convert it",
            )
    offsets = [_file_offset(data) for data in {id(t.data): t.data for g in model.graphs for t in g.tensors}.values()]
    if target != "litert" and (count := sum(bool(offset and offset % ALIGNMENT) for offset in offsets)):
        buffers = f"{count} of its {sum(offset is not None for offset in offsets)} buffers"
        message = f"{buffers} are not aligned to {ALIGNMENT} bytes, as vector kernels need; converting it aligns them"
        yield "warning", "target-alignment", message


def _file_offset(data: Array | None) -> int | None:
    """Where a buffer lies in the file that it is a view of."""
    owner: object = data
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if data is None or not isinstance(owner, bytes | mmap.mmap):
        return None
    return int(data.ctypes.data - np.frombuffer(owner, np.uint8).ctypes.data)


def _tensor_verdicts(tensor: Tensor, target: str, is_input: bool, is_used: bool) -> Iterator[_Verdict]:
    name, quantization = NAMES[target], tensor.quantization
    if target == "litert":
        if tensor.is_variable and tensor.data is not None and tensor.data.size:
            yield "error", "target-refuses", f"{name} refuses a variable that has stored values"
        if quantization and quantization.scales.size != quantization.zero_points.size and not quantization.details:
            yield "error", "target-refuses", f"{name} refuses unequal numbers of scales and zero points"
        elif (
            quantization
            and quantization.per_channel
            and tensor.shape[max(quantization.axis, 0) :][:1] != (quantization.scales.size,)
        ):
            yield "error", "target-refuses", f"{name} refuses scales that do not match quantized_dimension"
        return
    if is_input and tensor.free_axes:
        yield "warning", "target-shape", f"{name} has no free axes, and takes only {tensor.type}"
    if target == "micro" and tensor.dtype in NO_FIXED_SIZE:
        yield "error", "target-type", f"{name} has no {tensor.dtype} tensors"
    if is_used and tensor.sparsity is not None:
        yield "error", "target-wrong", f"{name} reads sparse data as if it were dense"


def _shape_verdicts(operator: Operator, target: str, inferred: Mapping[Tensor, Shape]) -> Iterator[_Verdict]:
    for tensor in operator.outputs if target != "litert" else ():
        if tensor not in inferred:
            continue
        if prod(inferred[tensor]) != tensor.type.size:
            message = f"{NAMES[target]} trusts the declared {tensor.type}, but the result is {list(inferred[tensor])}"
            yield "error", "target-shape", message


def _kernel_verdicts(operator: Operator, target: str) -> Sequence[_Verdict]:
    try:
        if target == "onert-micro":
            if refusal := onert_micro.refusal(operator):
                return [
                    (
                        "error",
                        "target-refuses" if operator.kind in onert_micro.INPUT_TYPES else "target-operator",
                        refusal,
                    )
                ]
            return [("warning", "target-differs", departure) for departure in onert_micro.departures(operator)]
        if (support := support_of(target).get(operator.kind)) is None:
            hint = ", unless you register one" * operator.kind.startswith("CUSTOM:")
            return [("error", "target-operator", f"{NAMES[target]} has no kernel for it{hint}")]
        found = [*_version_verdicts(operator, target, support), *rule_verdicts(operator, target)]
    except CircletoolError:
        # A constant cannot be read, which is a finding already.
        return []
    certain = any(severity == "error" for severity, _, _ in found)
    return [*(v for v in _type_verdicts(operator, target, support) if v[0] == "error" or not certain), *found]


def _version_verdicts(operator: Operator, target: str, support: Support) -> Iterator[_Verdict]:
    if (versions := support.versions) and operator.version not in versions:
        message = f"{NAMES[target]} has versions {versions[0]} to {versions[-1]} of it, not {operator.version}"
        yield "error", "target-version", message


def _type_verdicts(operator: Operator, target: str, support: Support) -> Iterator[_Verdict]:
    signature, name, use = type_signature(operator), NAMES[target], Use(operator)
    if signature in support.runs or not support.runs:
        return
    types = " -> ".join(
        ", ".join(dict.fromkeys(t.dtype for t in side)) for side in (operator.present_inputs, operator.outputs)
    )
    hybrid = operator.kind in _WEIGHTED and use.x.dtype.is_float and use[1 + (not use.has(1))].dtype.is_integer
    if hybrid and target == "micro":
        yield "error", "target-hybrid", f"{name} cannot run a float input with integer weights; quantize it fully"
    elif signature in support.garbles:
        yield "error", "target-wrong", f"{name} accepts {types} but is silently wrong for it"
    elif signature in support.refuses or support.lacks_first_type(signature):
        yield "error", "target-type", f"{name} has no kernel for {types}"
    else:
        yield "warning", "target-unchecked", f"whether {name} runs it for {types} is not known"
