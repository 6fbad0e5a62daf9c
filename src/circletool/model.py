"""Loading and saving, whatever the format."""

from dataclasses import dataclass, fields
from pathlib import Path

from circletool.errors import InputError, InvalidModelError, located
from circletool.formats import circle
from circletool.formats.files import Bytes, PathLike, read_bytes, replacing
from circletool.formats.flatbuffer import load_schema
from circletool.ir import Format, Network

_SUFFIXES: dict[str, Format] = {".circle": "circle", ".tflite": "tflite"}
_IDENTIFIERS = {b"CIR0": "circle", b"TFL3": "tflite"}


@dataclass(eq=False)
class Model(Network):
    """A network that can be saved."""

    @classmethod
    def of(cls, network: Network) -> "Model":
        return cls(**{field.name: getattr(network, field.name) for field in fields(Network)})

    def to_bytes(self, format: Format | None = None) -> bytes:
        """The binary file, in the model's own format unless another is named."""
        return b"".join(self._pieces(format or self.format))

    def save(self, path: PathLike) -> None:
        """Write the format that the suffix names. If that fails, a file already at `path` stays as it was."""
        with located(path):
            suffix = Path(path).suffix.lower()
            if suffix not in _SUFFIXES:
                raise InputError(f"the suffix must name a format: {', '.join(_SUFFIXES)}")
            pieces = self._pieces(_SUFFIXES[suffix])
        with replacing(path) as file:
            file.writelines(pieces)

    def _pieces(self, format: Format) -> list[bytes | memoryview]:
        if format not in _SUFFIXES.values():
            raise InputError(f"the format must be one of {', '.join(_SUFFIXES.values())}, not {format!r}")
        return circle.write_binary(self, load_schema(format))


def load(source: PathLike | bytes | bytearray | memoryview) -> Model:
    """Read a model from a file or from its bytes. The content decides the format, not the suffix."""
    if isinstance(source, bytes | bytearray | memoryview):
        return Model.of(_read(bytes(source)))
    data = read_bytes(source)
    with located(source):
        return Model.of(_read(data))


def _read(data: Bytes) -> Network:
    if name := _IDENTIFIERS.get(data[4:8]):
        return circle.read_binary(data, load_schema(name))
    raise InvalidModelError("not a circle or tflite model")
