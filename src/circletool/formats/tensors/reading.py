"""Assigns each `-i` argument to the model's inputs, and reads their values for one run."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from circletool.errors import InputError, advice, located, warn
from circletool.formats.files import PathLike
from circletool.formats.tensors import raw
from circletool.formats.tensors.conversion import NO_CONVERSION, Conversion, from_array
from circletool.formats.tensors.folders import sample_names
from circletool.formats.tensors.images import from_image
from circletool.formats.tensors.shapes import one_sample
from circletool.formats.tensors.sound import from_sound
from circletool.formats.tensors.sources import Form, Source, form_of, listed
from circletool.formats.tensors.texts import from_text
from circletool.ir import Array, Tensor


def read_tensor(path: PathLike, tensor: Tensor, conversion: Conversion = NO_CONVERSION) -> Array:
    """The values of a file in any form, in the tensor's type and shape."""
    return read_inputs([str(path)], [tensor.name], [tensor], conversion)[0]


def read_inputs(
    arguments: Sequence[str], names: Sequence[str], tensors: Sequence[Tensor], conversion: Conversion = NO_CONVERSION
) -> dict[int, Array]:
    """Read inputs by position. An argument is a file, inline values, NAME=DATA, or one file that holds all inputs."""
    found: dict[int, Array] = {}
    for source in sources_of(arguments, names, tensors, conversion):
        with source, located(source.name):
            found |= read_values(source)
    return found


def read_values(source: Source) -> dict[int, Array]:
    """Values for the tensors that the source holds. A form with one array supplies the first tensor."""
    tensors, conversion = source.tensors, source.conversion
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
            return data_set.sample(0)
        case Form.FOLDER:
            raise InputError("it is a folder" + advice("--batch", "; add --batch to use each of its files"))
        case Form.RAW:
            return {source.first: raw.from_file(source.data, Path(source.name), tensors[source.first], conversion)}
    read = from_image if source.form is Form.IMAGE else from_sound
    return {source.first: read(source.data, tensors[source.first], conversion)}


def sources_of(
    arguments: Sequence[str], names: Sequence[str], tensors: Sequence[Tensor], conversion: Conversion
) -> Iterator[Source]:
    """Each source with its tensors. They take `names`, since a signature has its own for the inputs."""
    pairs = list(_assigned(arguments, names))
    if conversion.columns and not any(_may_be(source, Form.TEXT) for source, _ in pairs):
        raise InputError("--columns chooses from a table or from JSON Lines, and no input is one")
    if conversion.pixels and not any(_may_be(source, Form.IMAGE) for source, _ in pairs):
        warn("--pixels scales only image files, and no input is one, so the values are taken as they are")
    if conversion.full_scale and not any(_may_be(source, Form.SOUND) for source, _ in pairs):
        warn("--full-scale scales only WAV files, and no input is one, so the values are taken as they are")
    for source, positions in pairs:
        yield Source(source, {key: replace(tensors[key], name=names[key]) for key in positions}, conversion)


def source_files(arguments: Sequence[str], names: Sequence[str]) -> Iterator[Path]:
    """Every file that reading `arguments` may open."""
    for source, _ in _assigned(arguments, names):
        if (form := form_of(source)) is Form.FOLDER:
            yield from chain(Path(source).glob("*"), Path(source).glob("*/*"))
        elif form is not Form.INLINE:
            yield Path(source)


def _may_be(source: str, wanted: Form) -> bool:
    if (form := form_of(source)) is Form.FOLDER:
        with located(source):
            return any(_may_be(str(Path(source, name)), wanted) for name in sample_names(Path(source)))
    return wanted is (Form.TEXT if form is Form.INLINE else form) or form is Form.UNNAMED


def _assigned(arguments: Sequence[str], names: Sequence[str]) -> Iterator[tuple[str, Sequence[int]]]:
    """Pair each source with the positions of the inputs that it may hold; a single unnamed source may hold all."""
    pairs = [_split_name(argument, names) for argument in arguments]
    named = [name for name, _ in pairs if name is not None]
    holds_all = len(pairs) == 1 and not named and (names or form_of(pairs[0][1]) is Form.NPZ)
    if len(pairs) > len(names) and not holds_all:
        times = "once" if len(pairs) == 1 else f"{len(pairs)} times"
        raise InputError(f"-i is given {times}, but the model's inputs are {listed(names)}")
    if twice := [name for name in named if named.count(name) > 1 or names.count(name) > 1]:
        raise InputError(f"{twice[0]!r} is given twice, or names several inputs; give each input once, in order")
    rest = (position for position, name in enumerate(names) if name not in named)
    for name, source in pairs:
        positions = range(len(names)) if holds_all else [next(rest) if name is None else names.index(name)]
        if form_of(source) is not Form.NUMBERED:
            yield source, positions
        elif len(files := raw.numbered_files(source)) > len(positions):
            raise InputError(f"{source}: there are {len(files)} numbered files, but the model has {len(positions)}")
        else:
            yield from ((str(file), [position]) for file, position in zip(files, positions, strict=False))


def _split_name(argument: str, names: Sequence[str]) -> tuple[str | None, str]:
    """Split NAME=DATA. Names and paths may both hold an equals sign."""
    if not os.path.exists(argument):  # noqa: PTH110 - no error for a long text
        for name in sorted(names, key=len, reverse=True):
            if argument.startswith(f"{name}="):
                return name, argument[len(name) + 1 :]
        if (match := re.match(r"([^={\[]++)=", argument)) and not raw.numbered_files(argument):
            raise InputError(f"{match[1]!r} is not an input; the inputs are {listed(names)}")
    return None, argument
