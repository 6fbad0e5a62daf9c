"""TOSA's levels. A graph that exceeds one is valid, but an implementation of that level need not run it."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

from circletool.errors import InputError
from circletool.inference.findings import Finding, Places
from circletool.ir import Graph, Network, Operator


@dataclass(frozen=True)
class Level:
    """The specification's MAX_RANK, MAX_KERNEL and so on."""

    name: str
    rank: int
    kernel: int
    stride: int
    scale: int
    log2_size: int
    nesting: int
    tensor_list_size: int


_LEVELS = {
    "8k": Level("8K", 6, 8192, 8192, 256, 31, 6, 64),
    "none": Level("none", 32, 2**31 - 1, 2**31 - 1, 2048, 63, 256, 256),
}
_KERNEL_AXES = {"CONV2D": (1, 2), "CONV3D": (1, 2, 3), "DEPTHWISE_CONV2D": (0, 1), "TRANSPOSE_CONV2D": (1, 2)}


def level_named(name: str) -> Level:
    if (level := _LEVELS.get(str(name).lower())) is None:
        raise InputError(f"the level must be {' or '.join(_LEVELS)}, not {name!r}")
    return level


def level_findings(model: Network, level: Level) -> Iterator[Finding]:
    """By the declared shapes, so a dynamic dimension counts as 1."""
    if model.format != "tosa":
        raise InputError(f"only TOSA has levels, and this is a {model.format} model")

    def excess(what: str, value: float, most: int) -> list[str]:
        return [f"{what} is {value:,}, but level {level.name} allows {most:,}"] if value > most else []

    for graph in model.graphs:
        places = Places(model, graph)
        for index, tensor in enumerate(graph.tensors):
            size = prod(tensor.shape) * -(-tensor.dtype.bits // 8)
            faults = excess("its rank", len(tensor.shape), level.rank)
            faults += excess("its size in bytes", size, 2**level.log2_size - 1)
            yield from (places.tensor("error", "level", index, fault) for fault in faults)
        for index, operator in enumerate(graph.operators):
            for limit in _operator_limits(operator, level):
                yield from (places.operator("error", "level", index, fault) for fault in excess(*limit))
    for fault in excess("the depth of its control flow", _nesting(model, level.nesting + 1), level.nesting):
        yield Finding("error", "level", "the model", fault)


def _operator_limits(operator: Operator, level: Level) -> Iterator[tuple[str, float, int]]:
    """What is limited, its value and the limit. The operator may be invalid."""
    kind, inputs, options = operator.kind, operator.present_inputs, operator.options
    for name in ("kernel", "pad", "out_pad", "stride"):
        yield f"its {name}", max(options.get(name) or (0,)), level.stride if name == "stride" else level.kernel
    if (axes := _KERNEL_AXES.get(kind)) and inputs[1:] and len(inputs[1].shape) > max(axes):
        for axis, dilation in zip(axes, options.get("dilation") or (1,) * len(axes), strict=False):
            yield "its kernel times its dilation", inputs[1].shape[axis] * dilation, level.kernel
    if kind in ("FFT2D", "RFFT2D") and inputs:
        yield "its height or width", max(inputs[0].shape[1:], default=0), level.kernel
    if kind == "RESIZE" and inputs[1:] and inputs[1].is_constant and inputs[1].type.shape == (4,):
        for numerator, denominator in inputs[1].values().reshape(2, 2).tolist():
            yield "its scale", numerator // max(denominator, 1), level.scale
    if kind in ("CONCAT", "COND_IF", "WHILE_LOOP") or kind.startswith("CUSTOM:"):
        yield "its number of inputs", len(inputs) - (kind == "COND_IF"), level.tensor_list_size
        yield "its number of outputs", len(operator.outputs), level.tensor_list_size


def _nesting(model: Network, most: int) -> int:
    """It stops at `most`, because a graph may call itself."""
    graphs: set[Graph] = {model.main}
    for depth in range(most):
        keys = (key for graph in graphs for operator in graph.operators for key in operator.callees)
        if not (graphs := {callee for key in keys if (callee := model.graph(key))}):
            return depth
    return most
