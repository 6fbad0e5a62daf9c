"""Data sets, read a few samples at a time so that memory does not grow with their count."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from circletool.errors import InputError, advice, located
from circletool.formats.files import read_bytes, release
from circletool.formats.tensors.columns import Columns
from circletool.formats.tensors.conversion import Conversion, described, from_array
from circletool.formats.tensors.folders import require_pairs, sample_names
from circletool.formats.tensors.hdf5 import DataSet
from circletool.formats.tensors.numpy_files import Archive, StoredArray
from circletool.formats.tensors.raw import back_to_back
from circletool.formats.tensors.reading import read_source, renamed, require_table_for_columns
from circletool.formats.tensors.shapes import each_sample, window_length
from circletool.formats.tensors.sound import read_raw_signal, read_signal
from circletool.formats.tensors.sources import Form, assign, form_of, form_of_file, match_keys
from circletool.formats.tensors.texts import holds_names, text_samples
from circletool.formats.text import decode_text, is_utf16
from circletool.ir import Array, Tensor

Progress: TypeAlias = Callable[[int, str], AbstractContextManager[Callable[[int], object]]]
"""Opens a progress bar for a total and its unit, and gives the function that advances it."""

_CHUNK_BYTES = 2**23
_CHUNK_SAMPLES = 1024


def no_progress(total: int, unit: str) -> AbstractContextManager[Callable[[int], object]]:
    return nullcontext(lambda done: None)


@dataclass(frozen=True)
class Layout:
    """Where the samples lie in a data set, if it is not simply one after another."""

    hop: int | None = None
    """The data is one long signal, and a sample starts at every `hop` time steps."""
    label_column: str | None = None
    """This column of a table, or this array of an archive, holds each sample's true class."""
    by_class: bool = False
    """A folder has a subfolder for each class."""


_PLAIN = Layout()


@dataclass
class _Part:
    """The source of some of the inputs. `read(start, stop)` gives a stacked array for each of `indices`."""

    source: str
    indices: list[int]
    count: int
    read: Callable[[int, int], list[Array]]
    files: list[str] | None = None


class Samples:
    def __init__(self, parts: Sequence[_Part], labels: list[str] | Array) -> None:
        self._parts = parts
        self.labels = labels
        """What the label column holds."""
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
    sources: Sequence[str],
    names: Sequence[str],
    tensors: Sequence[Tensor],
    conversion: Conversion,
    layout: Layout = _PLAIN,
    progress: Progress = no_progress,
) -> Iterator[Samples]:
    """Open a data set. `sources` are as for `read_inputs`, but each holds many samples."""
    tensors, parts = renamed(tensors, names), []
    require_table_for_columns(sources, names, conversion)
    with ExitStack() as files:
        opener = _Opener(conversion, layout, progress, files)
        for source, positions in assign(sources, names):
            for part in opener.parts(source, [tensors[position] for position in positions]):
                part.indices = [positions[index] for index in part.indices]
                parts.append(part)
        given = {position for part in parts for position in part.indices}
        if missing := [described(tensor) for position, tensor in enumerate(tensors) if position not in given]:
            way_out = "-i for each input, or one file that holds them all" if tensors[1:] else "a data set with -i"
            raise InputError(f"no samples for {', '.join(missing)}; give {way_out}")
        if not parts:
            raise InputError("the model has no inputs, so there is no data set to run")
        if folders := {part.source: part.files for part in parts if part.files}:
            require_pairs(folders)
        if empty := next((part for part in parts if not part.count), None):
            raise InputError(f"{empty.source}: it holds no samples")
        if len({part.count for part in parts}) > 1:
            counts = ", ".join(f"{part.source} has {part.count}" for part in parts)
            raise InputError(f"every input needs the same number of samples, but {counts}")
        yield Samples(parts, opener.labels)


class _Opener:
    def __init__(self, conversion: Conversion, layout: Layout, progress: Progress, files: ExitStack) -> None:
        self.conversion, self.layout, self.progress, self.files = conversion, layout, progress, files
        self.labels: list[str] | Array = []

    def parts(self, source: str, tensors: Sequence[Tensor]) -> list[_Part]:
        form, path, hop = form_of(source), Path(source), self.layout.hop
        if self.layout.label_column is not None and form not in (Form.NPZ, Form.TEXT, Form.UNNAMED, Form.INLINE):
            raise InputError(f"{source}: it has no column of labels; only a table, JSON Lines or an .npz can have one")
        if form is Form.FOLDER and not hop:
            return [self._folder(path, tensors)]
        is_read_whole = form in (Form.TEXT, Form.UNNAMED, Form.SOUND) or (form is Form.RAW and hop)
        data = read_bytes(path) if is_read_whole else source.encode(errors="replace")
        with located(source[:200]):
            if form is Form.NPY:
                return [self._stored(source, StoredArray(self.files.enter_context(path.open("rb"))), 0, tensors[0])]
            if form is Form.NPZ:
                return self._archive(source, self.files.enter_context(Archive(path)), tensors)
            if form is Form.HDF5 and not hop:
                return [self._hdf5(source, self.files.enter_context(DataSet(path)), tensors)]
            if form is Form.SOUND and hop:
                return [self._loaded(source, read_signal(data, tensors[0], self.conversion), 0, tensors[0])]
            if form in (Form.TEXT, Form.INLINE) or (form is Form.UNNAMED and (is_utf16(data) or data.find(b"\0") < 0)):
                text = decode_text(data)
                release(data)
                return self._text(source, text, tensors)
            if hop and form in (Form.RAW, Form.UNNAMED):
                return [self._loaded(source, read_raw_signal(data, tensors[0], self.conversion), 0, tensors[0])]
            if hop:
                raise InputError("--hop cuts one recording, array or table into windows")
            if form is Form.SOUND:
                raise InputError("it is one recording" + advice("--hop", "; add --hop N to cut it into windows"))
            raise InputError("a data set is .npy, .npz, HDF5, a table with a sample in each row, or a folder")

    def _text(self, source: str, text: str, tensors: Sequence[Tensor]) -> list[_Part]:
        parts, held = [], holds_names(text, [tensor.name for tensor in tensors]) if len(tensors) > 1 else []
        for index in held or [0]:
            columns = Columns(self.conversion.columns, self.layout.label_column)
            with self.progress(text.count("\n") + 1, "lines") as advance:
                values = text_samples(text, tensors[index], self.conversion, columns, advance)
            self.labels = columns.labels
            is_wide = values.ndim == 2 and values.shape[1] > abs(tensors[index].type.size) and not columns
            hint = advice("--columns", "; --columns chooses some of its columns") * is_wide
            parts.append(self._loaded(source, values, index, tensors[index], hint))
        return parts

    def _archive(self, source: str, archive: Archive, tensors: Sequence[Tensor]) -> list[_Part]:
        if (label := self.layout.label_column) is not None:
            if label not in archive:
                raise InputError(f"it has no array {label!r}; its arrays are {list(archive)[:12]}")
            self.labels = archive[label]
        keys = match_keys([key for key in archive if key != label], [tensor.name for tensor in tensors])
        return [self._stored(source, archive.stored(key), index, tensors[index]) for index, key in keys.items()]

    def _stored(self, source: str, stored: StoredArray, index: int, tensor: Tensor) -> _Part:
        if self.layout.hop:
            return self._loaded(source, from_array(stored.whole, tensor, self.conversion), index, tensor)
        shape = each_sample(stored.shape, tensor)

        def read(start: int, stop: int) -> list[Array]:
            with located(source):
                return [from_array(stored.rows(start, stop), tensor, self.conversion).reshape(stop - start, *shape)]

        return _Part(source, [index], stored.shape[0], read)

    def _loaded(self, source: str, values: Array, index: int, tensor: Tensor, hint: str = "") -> _Part:
        if self.layout.hop:
            values = _windows(values, tensor, self.layout.hop)
        shape = tensor.shape if self.layout.hop else each_sample(values.shape, tensor, hint)
        return _Part(
            source, [index], len(values), lambda start, stop: [values[start:stop].reshape(stop - start, *shape)]
        )

    def _hdf5(self, source: str, data_set: DataSet, tensors: Sequence[Tensor]) -> _Part:
        def sample(index: int) -> list[Array]:
            with located(source):
                return data_set.sample(index, tensors, self.conversion)

        return _one_by_one(source, len(tensors), data_set.count, sample)

    def _folder(self, folder: Path, tensors: Sequence[Tensor]) -> _Part:
        names = sample_names(folder, self.layout.by_class)

        def sample(index: int) -> list[Array]:
            path = folder / names[index]
            if len(tensors) > 1 and form_of_file(path) in (Form.RAW, Form.UNNAMED):
                data = read_bytes(path)
                with located(path):
                    return back_to_back(data, tensors, self.conversion)
            arrays = read_source(str(path), tensors, self.conversion)
            if len(arrays) < len(tensors):
                raise InputError(f"{path}: it holds {len(arrays)} of {len(tensors)} inputs; give a folder for each")
            return [arrays[position] for position in range(len(tensors))]

        part = _one_by_one(str(folder), len(tensors), len(names), sample)
        part.files = names
        return part


def _windows(signal: Array, tensor: Tensor, hop: int) -> Array:
    """A view of the signal with a window in each row. Time steps after the last whole window are left out."""
    signal = np.atleast_1d(signal.squeeze())
    length = window_length(signal.shape[1:], tensor)
    if len(signal) < length:
        raise InputError(f"it holds {len(signal)} time steps, but one window of {described(tensor)} takes {length}")
    return np.moveaxis(np.lib.stride_tricks.sliding_window_view(signal, length, axis=0), -1, 1)[::hop]


def _one_by_one(source: str, inputs: int, count: int, sample: Callable[[int], list[Array]]) -> _Part:
    def read(start: int, stop: int) -> list[Array]:
        columns = list(zip(*map(sample, range(start, stop)), strict=True))
        if any(values.shape != column[0].shape for column in columns for values in column):
            raise InputError(f"{source}: its samples have different shapes, so they cannot be stacked")
        return [np.stack(column) for column in columns]

    return _Part(source, list(range(inputs)), count, read)
