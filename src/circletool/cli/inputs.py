"""The option groups of the commands that run a model. A field added here is an option of all of them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from circletool.cli.arguments import graph_key
from circletool.cli.output import progress_bar
from circletool.errors import InputError, located, warn
from circletool.formats.tensors import Conversion, Samples, open_samples, source_files
from circletool.ir import Array
from circletool.model import load
from circletool.runtime.interpreter import Interpreter
from circletool.runtime.state import has_state
from circletool.testing.assertions import DEFAULT_ATOL, Tolerance
from circletool.testing.data_files import read_or_draw_inputs

_input_option = partial(typer.Option, rich_help_panel="Input options")
tolerance_option = partial(typer.Option, rich_help_panel="Tolerances")

HopOption = Annotated[
    int | None,
    _input_option(metavar="N", min=1, help="Cut one long signal into input-sized windows, N time steps apart."),
]
LabelsOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The class names, as text, CSV or JSON; by default the model's own.")
]


def sources_option(description: str) -> Any:
    return _input_option("--input", "-i", metavar="DATA", help=description)


@dataclass(frozen=True)
class _ConversionOptions:
    """How to read the inputs."""

    quantize: Annotated[
        bool, _input_option("--quantize", help="The data are real values: quantize them for quantized inputs.")
    ] = False
    as_bytes: Annotated[bool, _input_option("--bytes", help="The numbers in a text are the tensor's bytes.")] = False
    pixels: Annotated[
        str | None,
        _input_option(metavar="RANGE", help="The real values of black and white, such as 0..1 or -1..1; or 'stored'."),
    ] = None
    resize: Annotated[bool, _input_option("--resize", help="Stretch an image to the input's size.")] = False
    columns: Annotated[
        str | None,
        _input_option(
            metavar="NAMES", help="The columns of a table that hold the data, as in x,y,z or p0..p99 or @2..@4."
        ),
    ] = None
    rate: Annotated[
        int | None, _input_option(metavar="HZ", min=1, help="The sample rate that a WAV file must have.")
    ] = None
    full_scale: Annotated[
        float | None, _input_option(metavar="X", help="The real value of a sound's full scale, such as 1 or 32768.")
    ] = None

    @property
    def conversion(self) -> Conversion:
        return Conversion(**{field.name: getattr(self, field.name) for field in fields(Conversion)})


@dataclass(frozen=True)
class ReadingOptions(_ConversionOptions):
    """Which graph to run, too."""

    signature: Annotated[str | None, _input_option(metavar="NAME", help="The signature to run.")] = None
    subgraph: Annotated[str | None, _input_option(metavar="N", help="The subgraph to run, by index or name.")] = None

    def interpreter(self, model: Path, array: str | None, numerics: str) -> Interpreter:
        loaded = load(model, array=array)
        with located(model):
            return Interpreter(loaded, numerics, signature=self.signature, subgraph=graph_key(self.subgraph))


@dataclass(frozen=True)
class _Sources:
    sources: Annotated[
        list[str] | None,
        sources_option(
            "A file or values such as 1,2,3, once for each input, in order or as NAME=DATA; or one file for all."
        ),
    ] = None

    def files(self, interpreter: Interpreter) -> Iterator[Path]:
        """Every file that reading the inputs may open."""
        return source_files(self.sources or (), interpreter.input_names)

    def _open(
        self, interpreter: Interpreter, conversion: Conversion, hop: int | None
    ) -> AbstractContextManager[Samples]:
        names, tensors = interpreter.input_names, interpreter.inputs
        return open_samples(self.sources or (), names, tensors, conversion, progress_bar, hop)


@dataclass(frozen=True)
class _SeededSources(_Sources):
    seed: Annotated[
        int | None, _input_option(metavar="N", min=0, help="Draw random values for the inputs that -i leaves out.")
    ] = None


@dataclass(frozen=True)
class InputOptions(ReadingOptions, _SeededSources):
    """The input options of a command that takes one sample."""

    def arrays(self, interpreter: Interpreter) -> list[Array]:
        """One sample, in the interpreter's order."""
        return read_or_draw_inputs(interpreter, self.sources or (), self.seed, self.conversion)


@dataclass(frozen=True)
class CalibrationOptions(_ConversionOptions, _Sources):
    """The input options of a command that takes a data set for the main graph."""

    sources: Annotated[
        list[str] | None,
        sources_option("A data set: a stacked array, a table, HDF5 or a folder; once for each input, or one for all."),
    ] = None
    hop: HopOption = None

    def samples(self, interpreter: Interpreter) -> AbstractContextManager[Samples]:
        return self._open(interpreter, self.conversion, self.hop)


@dataclass(frozen=True)
class DataSetOptions(InputOptions):
    """The input options of a command that takes either one sample or a data set."""

    batch: Annotated[
        bool, _input_option("--batch", help="The inputs are a data set: a stacked array, a table, HDF5 or a folder.")
    ] = False
    stream: Annotated[
        bool, _input_option("--stream", help="Like --batch, but the model's state carries over from sample to sample.")
    ] = False
    hop: HopOption = None

    def __post_init__(self) -> None:
        if self.batch and self.stream:
            raise InputError("--batch resets the state for each sample and --stream keeps it; choose one")
        if self.hop and not self.is_data_set:
            raise InputError("--hop needs --stream, which keeps the state between windows, or --batch, which resets it")

    @property
    def is_data_set(self) -> bool:
        return self.batch or self.stream

    def samples(self, interpreter: Interpreter) -> AbstractContextManager[Samples]:
        if self.seed is not None:
            raise InputError("a data set comes from -i, and does not go with --seed, which draws one sample")
        return self._open(interpreter, self.conversion, self.hop)

    def interpreter(self, model: Path, array: str | None, numerics: str) -> Interpreter:
        interpreter = super().interpreter(model, array, numerics)
        if self.batch and has_state(interpreter):
            warn("the model has state, which --batch resets for each sample; --stream carries it over")
        return interpreter


@dataclass(frozen=True)
class ToleranceOptions(Tolerance):
    atol: Annotated[
        float | None,
        tolerance_option(metavar="X", help=f"The absolute tolerance for floats; {DEFAULT_ATOL:g} by default."),
    ] = None
    rtol: Annotated[
        float, tolerance_option(metavar="X", help="The relative tolerance for floats, added to --atol.")
    ] = 0.0
    int_atol: Annotated[int, tolerance_option(metavar="N", help="The tolerance for integers, in LSB.")] = 0


# A command's parameter has one of these as its default, from which the options take theirs.
DEFAULT_READING = ReadingOptions()
DEFAULT_CALIBRATION = CalibrationOptions()
DEFAULT_DATA = DataSetOptions()
DEFAULT_SEEDED = InputOptions(seed=0)
DEFAULT_TOLERANCE = ToleranceOptions()
