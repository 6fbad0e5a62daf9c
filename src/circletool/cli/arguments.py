"""The parameters that several commands share, and what they turn into."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from circletool.errors import InputError
from circletool.ir import Array

if TYPE_CHECKING:
    from circletool.formats.tensors import Conversion
    from circletool.runtime.interpreter import Interpreter

_MOST_DIGITS = 10

ModelArgument = Annotated[
    Path,
    typer.Argument(metavar="MODEL", show_default=False, help="A circle, tflite or TOSA model, in any of its forms."),
]
ArrayOption = Annotated[
    str | None, typer.Option("--array", metavar="NAME", help="The array to read, in a C source that has several.")
]
NumericsOption = Annotated[
    str, typer.Option("--numerics", metavar="NAME", help="Whose arithmetic to use: micro or litert.")
]
InputsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        "-i",
        metavar="DATA",
        help="A file or values such as 1,2,3, once for each input, in order or as NAME=DATA; or one file for all.",
    ),
]
SeedOption = Annotated[
    int | None, typer.Option("--seed", metavar="N", min=0, help="Draw random values for the inputs that -i leaves out.")
]
QuantizeOption = Annotated[
    bool, typer.Option("--quantize", help="The data are real values: quantize them for quantized inputs.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def input_arrays(
    interpreter: "Interpreter", inputs: Sequence[str] | None, seed: int | None, conversion: "Conversion | None" = None
) -> list[Array]:
    """The arrays that -i and --seed stand for, in the interpreter's order."""
    from circletool.formats.tensors import Conversion, read_inputs

    names, tensors = interpreter.input_names, interpreter.inputs
    given = read_inputs(inputs or (), names, tensors, conversion or Conversion())
    missing = [position for position in range(len(tensors)) if position not in given]
    if missing and seed is None:
        listed = ", ".join(f"input {position} {names[position]!r} {tensors[position].type}" for position in missing)
        raise InputError(f"no data for {listed}; give -i for each input, or --seed N for random values")
    if missing and seed is not None:
        from circletool.testing.inputs import seeded_inputs

        given = dict(enumerate(seeded_inputs(interpreter, seed))) | given
    return [given[position] for position in range(len(tensors))]


def graph_key(subgraph: str | None) -> int | str | None:
    """--subgraph takes an index or a name."""
    return int(subgraph) if subgraph and is_index(subgraph) else subgraph


def is_index(text: str) -> bool:
    return text.isdecimal() and len(text) <= _MOST_DIGITS


def operator_ranges(text: str) -> list[range]:
    """What --ops says, as in 1-3,5."""
    ranges = []
    for part in text.replace("\N{EN DASH}", "-").split(","):
        ends = [end.strip() for end in part.split("-")]
        if len(ends) > 2 or not all(map(is_index, ends)) or int(ends[0]) > int(ends[-1]):
            raise InputError(f"--ops takes indices and rising ranges, as in 1-3,5; {part.strip()!r} is neither")
        ranges.append(range(int(ends[0]), int(ends[-1]) + 1))
    return ranges


def refuse_overwriting(outputs: Iterable[Path | None], sources: Iterable[Path | str | None]) -> None:
    """Refuse outputs that are the same file as one another, or as a file that the command reads."""
    read = [Path(source) for source in sources if source is not None]
    written: set[Path] = set()
    for output in filter(None, outputs):
        if output.is_file() and any(source.is_file() and source.samefile(output) for source in read):
            raise InputError(f"{output}: this command reads that file; choose another name for its output")
        if output.resolve() in written:
            raise InputError(f"{output}: two outputs have that name")
        written.add(output.resolve())
