"""Data sets, read a few samples at a time so that memory does not grow with their count."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from circletool.errors import InputError, located
from circletool.formats.files import read_bytes
from circletool.formats.tensors.conversion import Conversion, described, from_array
from circletool.formats.tensors.hdf5 import DataSet
from circletool.formats.tensors.numpy_files import Archive, StoredArray
from circletool.formats.tensors.raw import back_to_back
from circletool.formats.tensors.reading import read_source, renamed
from circletool.formats.tensors.shapes import each_sample
from circletool.formats.tensors.sources import Form, assign, form_of, form_of_file, match_keys
from circletool.formats.tensors.texts import text_samples
from circletool.formats.text import decode_text
from circletool.ir import Array, Tensor

_CHUNK_BYTES = 2**23
_CHUNK_SAMPLES = 1024
_SIDE_FILES = (".shape", ".dtype")


@dataclass
class _Part:
    """The source of some of the inputs. `read(start, stop)` gives a stacked array for each of `indices`."""

    source: str
    indices: list[int]
    count: int
    read: Callable[[int, int], list[Array]]
    files: list[str] | None = None


class Samples:
    def __init__(self, parts: Sequence[_Part]) -> None:
        self._parts = parts
        self.files = next((part.files for part in parts if part.files), None)
        """The name of each sample's file, if they come from a folder."""

    def __len__(self) -> int:
        return self._parts[0].count

    def chunks(self, output_bytes: int = 0) -> Iterator[list[Array]]:
        """Yield a stacked array per input, chunk by chunk. `output_bytes` is the size of one sample's outputs."""
        first = self._read(0, 1)
        chunk_size = _CHUNK_BYTES // (sum(values.nbytes for values in first) + output_bytes + 1)
        chunk_size = min(max(chunk_size, 2), _CHUNK_SAMPLES)
        for start in range(0, len(self), chunk_size):
            yield self._read(start, min(start + chunk_size, len(self)))

    def _read(self, start: int, stop: int) -> list[Array]:
        arrays: dict[int, Array] = {}
        for part in self._parts:
            arrays.update(zip(part.indices, part.read(start, stop), strict=True))
        return [arrays[position] for position in sorted(arrays)]


@contextmanager
def open_samples(
    sources: Sequence[str], names: Sequence[str], tensors: Sequence[Tensor], conversion: Conversion
) -> Iterator[Samples]:
    """Open a data set. `sources` are as for `read_inputs`, but each is a stacked array, an HDF5 file or a folder."""
    tensors, parts = renamed(tensors, names), []
    with ExitStack() as files:
        for source, positions in assign(sources, names):
            for part in _parts(source, [tensors[position] for position in positions], conversion, files):
                part.indices = [positions[index] for index in part.indices]
                parts.append(part)
        given = {position for part in parts for position in part.indices}
        if missing := [described(tensor) for position, tensor in enumerate(tensors) if position not in given]:
            raise InputError(f"no samples for {', '.join(missing)}; give -i for each input")
        if not parts:
            raise InputError("the model has no inputs, so there is no data set to run")
        if len({part.count for part in parts}) > 1 or not parts[0].count:
            counts = ", ".join(f"{part.source} has {part.count}" for part in parts)
            raise InputError(f"every input needs the same number of samples, and at least one, but {counts}")
        yield Samples(parts)


def _parts(source: str, tensors: Sequence[Tensor], conversion: Conversion, files: ExitStack) -> list[_Part]:
    form, path = form_of(source), Path(source)
    if form is Form.FOLDER:
        return [_folder(path, tensors, conversion)]
    text = read_bytes(path) if form is Form.TEXT else source.encode(errors="replace")
    with located(source[:200]):
        if form is Form.NPY:
            return [_stacked(source, StoredArray(files.enter_context(path.open("rb"))), 0, tensors[0], conversion)]
        if form is Form.NPZ:
            archive = files.enter_context(Archive(path))
            keys = match_keys(list(archive), [tensor.name for tensor in tensors])
            return [_stacked(source, archive.stored(key), i, tensors[i], conversion) for i, key in keys.items()]
        if form is Form.HDF5:
            return [_data_set(source, files.enter_context(DataSet(path)), tensors, conversion)]
        if form not in (Form.TEXT, Form.INLINE):
            raise InputError("a data set is .npy, .npz, HDF5, a table with a sample in each row, or a folder")
        values = text_samples(decode_text(text), tensors[0], conversion)
        shape = each_sample(values.shape, tensors[0])
        values = values.reshape(len(values), *shape)
        return [_Part(source, [0], len(values), lambda start, stop: [values[start:stop]])]


def _stacked(source: str, stored: StoredArray, index: int, tensor: Tensor, conversion: Conversion) -> _Part:
    shape = each_sample(stored.shape, tensor)

    def read(start: int, stop: int) -> list[Array]:
        with located(source):
            return [from_array(stored.rows(start, stop), tensor, conversion).reshape(stop - start, *shape)]

    return _Part(source, [index], stored.shape[0], read)


def _data_set(source: str, data_set: DataSet, tensors: Sequence[Tensor], conversion: Conversion) -> _Part:
    def sample(index: int) -> list[Array]:
        with located(source):
            return data_set.sample(index, tensors, conversion)

    return _one_by_one(source, len(tensors), data_set.count, sample)


def _folder(folder: Path, tensors: Sequence[Tensor], conversion: Conversion) -> _Part:
    """Read one sample per file, in natural order (9 before 10)."""
    paths = (path for path in folder.iterdir() if not path.name.startswith(".") and path.suffix not in _SIDE_FILES)
    names = sorted((path.name for path in paths), key=_natural_order)
    if inner := next((name for name in names if not (folder / name).is_file()), None):
        raise InputError(f"{folder / inner}: a folder of samples holds a file for each, and nothing else")

    def sample(index: int) -> list[Array]:
        path = folder / names[index]
        if len(tensors) > 1 and form_of_file(path) in (Form.RAW, Form.UNNAMED):
            data = read_bytes(path)
            with located(path):
                return back_to_back(data, tensors, conversion)
        arrays = read_source(str(path), tensors, conversion)
        if len(arrays) < len(tensors):
            raise InputError(f"{path}: it holds {len(arrays)} of {len(tensors)} inputs; give a folder for each input")
        return [arrays[position] for position in range(len(tensors))]

    part = _one_by_one(str(folder), len(tensors), len(names), sample)
    part.files = names
    return part


def _one_by_one(source: str, inputs: int, count: int, sample: Callable[[int], list[Array]]) -> _Part:
    def read(start: int, stop: int) -> list[Array]:
        columns = list(zip(*map(sample, range(start, stop)), strict=True))
        if any(values.shape != column[0].shape for column in columns for values in column):
            raise InputError(f"{source}: its samples have different shapes, so they cannot be stacked")
        return [np.stack(column) for column in columns]

    return _Part(source, list(range(inputs)), count, read)


def _natural_order(name: str) -> tuple[list[int | str], str]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split("([0-9]+)", name))], name
