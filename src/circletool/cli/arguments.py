"""The parameters that several commands share, and how their text is parsed."""

from pathlib import Path
from typing import Annotated

import typer

from circletool.errors import InputError
from circletool.formats.files import refuse_unwritable_folder
from circletool.ir import Graph
from circletool.model import require_model_path

_MOST_DIGITS = 10


def checked_model_path(path: Path | None) -> Path | None:
    """A callback that refuses a bad output path as the arguments are parsed, before any work starts."""
    if path is not None:
        require_model_path(path)
    return path


def checked_folder(folder: Path | None) -> Path | None:
    refuse_unwritable_folder(folder)
    return folder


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
NumericsOption = Annotated[
    str,
    typer.Option(
        "--numerics",
        metavar="NAME",
        help="The runtime whose arithmetic to reproduce: micro, litert, or micro-2026.08 for older TFLite Micro.",
    ),
]
TargetOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The runtime that the model is for. On a PC: micro or litert. On a board: micro-32 (reference kernels), "
        "cmsis-nn-dsp (Cortex-M4, M7, M33), cmsis-nn-mve (Cortex-M55, M85), esp-nn (ESP32) or onert-micro.",
    ),
]
ModelOutputOption = Annotated[
    Path,
    typer.Option(
        "--output", "-o", metavar="OUT", show_default=False, callback=checked_model_path, help="The model to write."
    ),
]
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
