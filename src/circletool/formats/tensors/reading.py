"""Reads the input values for one run from files or inline text."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from circletool.errors import InputError, advice, located
from circletool.formats.files import PathLike
from circletool.formats.tensors import raw
from circletool.formats.tensors.assignment import assign, assigned_tensors
from circletool.formats.tensors.conversion import Conversion, from_array
from circletool.formats.tensors.images import from_image
from circletool.formats.tensors.shapes import one_sample
from circletool.formats.tensors.sound import from_sound
from circletool.formats.tensors.sources import Form, Source, form_of
from circletool.formats.tensors.texts import from_text
from circletool.ir import Array, Tensor

_NO_CONVERSION = Conversion()


def read_tensor(path: PathLike, tensor: Tensor, conversion: Conversion = _NO_CONVERSION) -> Array:
    """The values of a file in any form, in the tensor's type and shape."""
    return read_source(str(path), {0: tensor}, conversion)[0]


def read_inputs(
    sources: Sequence[str], names: Sequence[str], tensors: Sequence[Tensor], conversion: Conversion = _NO_CONVERSION
) -> dict[int, Array]:
    """Read inputs by position. A source is a file, inline values, NAME=DATA, or one file that holds all inputs."""
    found: dict[int, Array] = {}
    for source, held in assigned_tensors(sources, names, tensors, conversion):
        found |= read_source(source, held, conversion)
    return found


def source_files(sources: Sequence[str], names: Sequence[str]) -> Iterator[Path]:
    """Every file that reading `sources` may open."""
    for source, _ in assign(sources, names):
        form = form_of(source)
        if form is Form.FOLDER:
            yield from chain(Path(source).iterdir(), Path(source).glob("*/*"))
        elif form is not Form.INLINE:
            yield from raw.numbered_files(source) if form is Form.NUMBERED else [Path(source)]


def read_source(argument: str, tensors: dict[int, Tensor], conversion: Conversion) -> dict[int, Array]:
    if form_of(argument) is Form.NUMBERED:
        if len(files := raw.numbered_files(argument)) > len(tensors):
            raise InputError(f"{argument}: there are {len(files)} numbered files, but the model has {len(tensors)}")
        return {key: read_tensor(file, tensors[key], conversion) for key, file in zip(tensors, files, strict=False)}
    with Source(argument, tensors, conversion) as source, located(source.name):
        return read_values(source, conversion)


def read_values(source: Source, conversion: Conversion) -> dict[int, Array]:
    """Values for the tensors that the source holds. A form with one array supplies the first tensor."""
    tensors = source.tensors
    match source.form:
        case Form.TEXT:
            text, held = source.text()
            return {key: from_text(text, tensors[key], conversion) for key in held}
        case Form.NPY | Form.NPZ:
            arrays = source.arrays()
            shapes = {key: one_sample(stored.shape, tensors[key]) for key, stored in arrays.items()}
            return {key: from_array(arrays[key].whole, tensors[key], conversion).reshape(shapes[key]) for key in arrays}
        case Form.HDF5:
            if (data_set := source.data_set()).count != 1:
                raise InputError(f"it holds {data_set.count} samples" + advice("--batch", "; add --batch"))
            return data_set.sample(0, tensors, conversion)
        case Form.FOLDER:
            raise InputError("it is a folder" + advice("--batch", "; add --batch to use each of its files"))
    if source.form is Form.RAW:
        return {source.first: raw.from_file(source.data, Path(source.name), tensors[source.first], conversion)}
    read = from_image if source.form is Form.IMAGE else from_sound
    return {source.first: read(source.data, tensors[source.first], conversion)}
