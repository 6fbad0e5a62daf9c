"""Reads the quantization configuration of ONE's `one-quantize --quant_config`."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any, TypeVar

from circletool.errors import InputError, located, warn
from circletool.formats.files import PathLike, read_bytes
from circletool.formats.text import decode_text
from circletool.ir import Graph, Operator
from circletool.transforms.quantize.schemes import Scheme, scheme_named
from circletool.transforms.quantize.settings import Setting, layers_named, suggestion

_T = TypeVar("_T")
_PER_CHANNEL = {"channel": True, "layer": False}
_JSON_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}
_DEFAULT_KEYS = ("default_quantization_dtype", "default_granularity")
_LAYER_KEYS = ("name", "names", "alternate", "dtype", "granularity")


@dataclass(frozen=True)
class Configuration:
    scheme: Scheme | None
    per_channel: bool | None
    layers: dict[Operator, Setting]


def read_qconf(path: PathLike, graph: Graph) -> Configuration:
    data = read_bytes(path)
    with located(path):
        try:
            document = _object(json.loads(decode_text(data)), "the file", (*_DEFAULT_KEYS, "layers", "model_path"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"it is not valid JSON: {error}") from None
        dtype, granularity = map(document.get, _DEFAULT_KEYS)
        return Configuration(
            None if dtype is None else scheme_named(dtype),
            None if granularity is None else _per_channel(granularity),
            _layers(_typed(document.get("layers", []), list, "layers"), graph),
        )


def _layers(entries: list[Any], graph: Graph) -> dict[Operator, Setting]:
    """As in ONE, each list under "alternate" is a whole configuration, for a converter that names layers otherwise."""
    choices: list[list[tuple[str, Setting]]] = [[]]
    for number, entry in enumerate(entries):
        with located(f"layers[{number}]"):
            _object(entry, "it", _LAYER_KEYS)
            if missing := [key for key in ("dtype", "granularity") if key not in entry]:
                raise InputError(f"it has no {missing[0]!r}")
            if "name" not in entry and "names" not in entry:
                raise InputError("it has neither 'name' nor 'names'")
            setting = Setting(scheme_named(entry["dtype"]), _per_channel(entry["granularity"]))
            names = _names([entry["name"]] if "name" in entry else []) + _names(entry.get("names", []))
            choices[0] += [(name, setting) for name in names]
            for alternate in _typed(entry.get("alternate", {}), dict, "alternate").values():
                choices.append([(name, setting) for name in _names(alternate)])
    fitting = [choice for choice in choices if all(layers_named(graph, name) for name, _ in choice)]
    if not fitting:
        unknown = next(name for name, _ in choices[0] if not layers_named(graph, name))
        alternates = ", and no alternate fits" * (len(choices) > 1)
        raise InputError(f"no layer is named {unknown!r}{alternates}{suggestion(graph, unknown)}")
    if len(fitting) > 1:
        raise InputError(f"{len(fitting)} of the lists of names and alternates fit the model, but only one may")
    if repeated := [name for name, count in Counter(name for name, _ in fitting[0]).items() if count > 1]:
        raise InputError(f"layer {repeated[0]!r} is listed twice")
    return {operator: setting for name, setting in fitting[0] for operator in layers_named(graph, name)}


def _per_channel(granularity: object) -> bool:
    if (found := _PER_CHANNEL.get(str(granularity).lower())) is None:
        raise InputError(f"the granularity must be 'channel' or 'layer', not {granularity!r}")
    return found


def _names(value: object) -> list[str]:
    return [_typed(name, str, "a name") for name in _typed(value, list, "names")]


def _object(value: object, what: str, known: tuple[str, ...]) -> dict[str, Any]:
    found = _typed(value, dict, what)
    for key in sorted(found.keys() - set(known)):
        warn(f"the configuration's key {key!r} is unknown, and is ignored")
    return found


def _typed(value: object, kind: type[_T], what: str) -> _T:
    if not isinstance(value, kind):
        raise InputError(f"{what} must be {_JSON_NAMES[kind]}, not {json.dumps(value):.40}")
    return value
