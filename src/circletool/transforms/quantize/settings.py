"""What the user asks for each layer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

from circletool.errors import InputError, located
from circletool.ir import Graph, Operator
from circletool.transforms.quantize.schemes import SCHEMES, Scheme

_PER_CHANNEL = {"per-channel": True, "per-tensor": False}


@dataclass(frozen=True, slots=True)
class Setting:
    scheme: Scheme
    per_channel: bool

    def changed_by(self, text: str) -> "Setting":
        """`text` is a scheme, a granularity, or both, as in "int16x8:per-tensor"."""
        setting = self
        for word in (part.strip() for part in str(text).lower().split(":")):
            if word in SCHEMES:
                setting = replace(setting, scheme=SCHEMES[word])
            elif word in _PER_CHANNEL:
                setting = replace(setting, per_channel=_PER_CHANNEL[word])
            else:
                raise InputError(f"{word!r} is not one of {', '.join([*SCHEMES, *_PER_CHANNEL])}")
        return setting


def chosen_settings(
    graph: Graph, default: Setting, given: Mapping[Operator, Setting], layers: Mapping[str | int, str]
) -> dict[Operator, Setting]:
    """Add `layers` to what is `given`. Kinds apply first, so that a name overrides its kind whatever the order."""
    if not isinstance(layers, Mapping):
        raise InputError("layers must map an operator's kind, name or index to its scheme or granularity")
    kinds, settings = {operator.kind for operator in graph.operators}, dict(given)
    for key in sorted(layers, key=lambda key: str(key).upper() not in kinds):
        with located(f"layer {key!r}"):
            for operator in _selected(graph, key):
                settings[operator] = settings.get(operator, default).changed_by(layers[key])
    return settings


def layers_named(graph: Graph, name: str) -> list[Operator]:
    """A layer has the names of its outputs."""
    return [operator for operator in graph.operators if any(y.name == name for y in operator.outputs)]


def suggestion(graph: Graph, text: str) -> str:
    known = {name for op in graph.operators for name in (op.kind, *(y.name for y in op.outputs))}
    return "".join(f"; did you mean {near!r}?" for near in get_close_matches(text, known, 1))


def _selected(graph: Graph, key: str | int) -> list[Operator]:
    text, operators = str(key), graph.operators
    found = (
        (layers_named(graph, key) if isinstance(key, str) else [])
        or [operator for index, operator in enumerate(operators) if text.upper() in (operator.kind, str(index))]
        or [operator for operator in operators if any(fnmatchcase(y.name, text) for y in operator.outputs)]
    )
    if not found:
        raise InputError(f"no operator has this kind, index or output name{suggestion(graph, text)}")
    return found
