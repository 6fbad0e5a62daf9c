"""Loading and saving, whatever the format."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Protocol, get_args

from circletool.errors import InputError, located, within_memory
from circletool.formats.circle.binary import write_binary
from circletool.formats.circle.stale import warn_left_out_of_tosa
from circletool.formats.files import PathLike, chunks, read_bytes, refuse_unwritable, replacing
from circletool.formats.flatbuffer import load_schema
from circletool.formats.recognize import C_SUFFIXES, WRITTEN_SUFFIXES, read_network
from circletool.formats.unmapping import unmap
from circletool.ir import Format, Network

_BINARY_SUFFIXES: dict[str, Format] = {f".{format}": format for format in get_args(Format)}


class ModelObject(Protocol):
    """A `ModelT` of any circle or tflite bindings that flatc generated."""

    def Pack(self, builder: Any) -> Any: ...  # noqa: N802 - flatc's name


@dataclass(eq=False)
class Model(Network):
    """A network that can be saved."""

    @classmethod
    def of(cls, network: Network) -> "Model":
        return cls(**{field.name: getattr(network, field.name) for field in fields(Network)})

    @within_memory
    def to_bytes(self, format: Format | None = None) -> bytes:
        """The binary file, in the model's own format unless another is named."""
        if format not in (None, *get_args(Format)):
            raise InputError(f"the format must be one of {', '.join(get_args(Format))}, not {format!r}")
        return b"".join(self._binary(format or self.format))

    @within_memory
    def to_object(self) -> Any:
        """A copy of the model as a `ModelT` of `circletool.schema.circle` or `tflite`, whichever is its format."""
        from circletool.formats.circle.model_object import to_object

        return to_object(self)

    @within_memory
    def to_tosa(self, *, allow_inexact: bool = False) -> "Model":
        """The main graph in TOSA 1.0, with the integer results of TFLite Micro for every input.

        `allow_inexact` also converts operators that can differ from those, with a warning that says how.
        """
        if self.format == "tosa":
            return self
        from circletool.transforms.to_tosa.network import convert

        converted = Model.of(convert(self, allow_inexact))
        warn_left_out_of_tosa(self)
        return converted

    def save(self, path: PathLike, *, name: str | None = None) -> None:
        """Write the format that the suffix names; JSON, recipes and C arrays hold the model's own format.

        A C array is called `g_<name>`, by default after the file. A .c, .cc or .cpp file gets a header beside it.
        The write is atomic: if it fails, a file already at `path` is unchanged.
        """
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"save takes a path, not a {type(path).__name__}; to_bytes gives the bytes")
        require_model_path(path)
        is_c = Path(path).suffix.lower() in C_SUFFIXES
        if name is not None and not is_c:
            raise InputError(f"{path}: only a C array takes a name; its suffixes are {', '.join(C_SUFFIXES)}")
        unmap(self, path)
        with located(path):
            pieces = self._file(Path(path), name)
        with replacing(path) as file:
            file.writelines(chunks(pieces))
        if is_c:
            from circletool.formats.c_source import write_declarations

            write_declarations(Path(path), name)

    def _file(self, path: Path, name: str | None) -> Sequence[bytes | memoryview]:
        suffix = path.suffix.lower()
        if suffix in _BINARY_SUFFIXES:
            return self._binary(_BINARY_SUFFIXES[suffix])
        if suffix in C_SUFFIXES:
            from circletool.formats.c_source import c_array

            return [c_array(self.to_bytes(), path, name).encode()]
        if suffix == ".recipe":
            from circletool.formats.recipe import to_recipe

            return [to_recipe(self).encode()]
        from circletool.formats import tosa
        from circletool.formats.circle import json_file

        return [(tosa.to_json if self.format == "tosa" else json_file.to_json)(self).encode()]

    def _binary(self, format: Format) -> Sequence[bytes | memoryview]:
        if format == "tosa":
            from circletool.formats import tosa

            return tosa.write_binary(self.to_tosa())
        if self.format == "tosa":
            from circletool.transforms.from_tosa import lower

            return write_binary(lower(self), load_schema(format))
        return write_binary(self, load_schema(format))


def require_model_path(path: PathLike) -> None:
    """Refuse a path that `Model.save` would refuse whatever the model."""
    if Path(path).suffix.lower() not in WRITTEN_SUFFIXES:
        raise InputError(f"{path}: the suffix must name a format: {', '.join(WRITTEN_SUFFIXES)}")
    refuse_unwritable([path])


@within_memory
def load(source: PathLike | bytes | bytearray | memoryview | ModelObject, *, array: str | None = None) -> Model:
    """Read a model from a file, its bytes, an nnpackage or a `ModelT`. The content decides the format, not the suffix.

    `array` names the one to read in a C source or a MediaPipe bundle that has several.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        return Model.of(read_network(bytes(source), array))
    if not isinstance(source, str | os.PathLike):
        from circletool.formats.circle.model_object import from_object

        if array is not None:
            raise InputError(f"the array {array!r} was asked for, but a {type(source).__name__} is not a C source")
        return Model.of(from_object(source))
    if os.path.isdir(source):  # noqa: PTH112 - Path.is_dir raises if the name is too long
        from circletool.formats.nnpackage import model_in_folder

        with located(source):
            return Model.of(read_network(model_in_folder(Path(source)), array))
    data = read_bytes(source)
    with located(source):
        return Model.of(read_network(data, array))
