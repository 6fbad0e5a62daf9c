"""The parameters that several commands share, and how their text is parsed."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from circletool.errors import InputError
from circletool.formats.figures import require_picture
from circletool.formats.files import refuse_unwritable_folder
from circletool.ir import Graph
from circletool.model import require_model_path
from circletool.numerics.runtimes import RUNTIMES, numerics_named

T = TypeVar("T")
_MOST_DIGITS = 10
_MODEL_SUFFIXES = (".circle", ".tflite", ".tosa", ".json", ".recipe", ".task")


def checked_model_path(path: Path | None) -> Path | None:
    """A callback that refuses a bad output path as the arguments are parsed, before any work starts."""
    if path is not None:
        require_model_path(path)
    return path


def checked_circle_path(path: Path | None) -> Path | None:
    """For a command whose report, such as the model's size, would not be true of a conversion to TOSA."""
    if path is not None and path.suffix.lower() == ".tosa":
        raise InputError(f"{path}: this command writes circle or tflite; `circletool convert` makes TOSA of that")
    return checked_model_path(path)


def checked_header_path(path: Path | None) -> Path | None:
    """Keeps a header from replacing a model that was named by mistake."""
    if path is not None and os.path.isfile(path) and path.suffix.lower() in _MODEL_SUFFIXES:  # noqa: PTH113 - no errors
        raise InputError(f"{path}: a header would overwrite this model; give it a name that ends in .h")
    return path


def checked_folder(folder: Path | None) -> Path | None:
    refuse_unwritable_folder(folder)
    return folder


def _checked_picture(path: Path | None) -> Path | None:
    if path is not None:
        require_picture(path)
    return path


def _checked_numerics(name: str | None) -> str | None:
    if name is None:
        return None
    _refuse_target(name, "--numerics")
    return numerics_named(name).name


def _checked_other(other: str | None) -> str | None:
    if other and not os.path.lexists(other):
        _refuse_target(other, "--against")
    return other


def _refuse_target(name: str, flag: str) -> None:
    if name.lower() not in RUNTIMES:
        from circletool.targets.registry import TARGETS

        if target := TARGETS.get(name.lower()):
            raise InputError(f"{name} is a target, not numerics; the closest is {flag} {target.numerics.name}")


def _checked_target(name: str | None) -> str | None:
    if name is None:
        return None
    from circletool.targets.registry import target_named

    return target_named(name).name


def numerics_option(default: str = "") -> Any:
    description = "The runtime whose arithmetic to reproduce: micro, litert, or micro-2026.08 for older TFLite Micro."
    return typer.Option("--numerics", metavar="NAME", callback=_checked_numerics, help=description + default)


def against_option(description: str) -> Any:
    return typer.Option("--against", metavar="OTHER", show_default=False, callback=_checked_other, help=description)


def plot_option(subject: str) -> Any:
    return typer.Option(
        "--plot", metavar="PICTURE", callback=_checked_picture, help=f"Draw {subject}, as .png or .svg."
    )


def model_output_option(description: str, check: Callable[[Path | None], Path | None]) -> Any:
    return typer.Option("--output", "-o", metavar="OUT", show_default=False, callback=check, help=description)


def one_spelling(argument: T | None, option: T | None, name: str, flag: str) -> T:
    """The value of an argument that can also be given with the option that other commands have for it."""
    if argument is not None and option is not None:
        raise InputError(f"{name} and {flag} mean the same; give one of them")
    if (value := option if argument is None else argument) is None:
        raise InputError(f"{name} is missing; give it after the model, or with {flag}")
    return value


ModelArgument = Annotated[
    Path,
    typer.Argument(metavar="MODEL", show_default=False, help="A circle, tflite or TOSA model, in any of its forms."),
]
ArrayOption = Annotated[
    str | None,
    typer.Option(
        "--array", metavar="NAME", help="The model to read, in a C source or a .task bundle that has several."
    ),
]
NumericsOption = Annotated[str, numerics_option()]
TargetOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        callback=_checked_target,
        help="The runtime that the model is for. On a PC: micro or litert. On a board: micro-32 (reference kernels), "
        "cmsis-nn-dsp (Cortex-M4, M7, M33), cmsis-nn-mve (Cortex-M55, M85), esp-nn (ESP32) or onert-micro.",
    ),
]
LevelOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Hold TOSA graphs to the limits of this level: 8k or none.")
]
ModelOutputOption = Annotated[Path, model_output_option("The model to write.", checked_model_path)]
CircleOutputOption = Annotated[Path, model_output_option("The circle or tflite model to write.", checked_circle_path)]
FolderOutputOption = Annotated[
    Path,
    typer.Option(
        "--output", "-o", metavar="DIR", show_default=False, callback=checked_folder, help="The folder to write to."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def graph_key(subgraph: str | None) -> int | str | None:
    """--subgraph takes an index or a name."""
    return int(subgraph) if subgraph and is_index(subgraph) else subgraph


def tensor_key(text: str, graph: Graph) -> int | str:
    """A tensor's index or name. The name takes precedence, since some converters name tensors by numbers."""
    return int(text) if is_index(text) and all(tensor.name != text for tensor in graph.tensors) else text


def is_index(text: str) -> bool:
    return text.isdecimal() and len(text) <= _MOST_DIGITS


def operator_ranges(text: str) -> list[range]:
    """Parse --ops, such as 1-3,5."""
    ranges = []
    for part in text.replace("\N{EN DASH}", "-").split(","):
        ends = [end.strip() for end in part.split("-")]
        if len(ends) > 2 or not all(map(is_index, ends)) or int(ends[0]) > int(ends[-1]):
            raise InputError(f"--ops takes indices and ascending ranges, as in 1-3,5; {part.strip()!r} is neither")
        ranges.append(range(int(ends[0]), int(ends[-1]) + 1))
    return ranges
