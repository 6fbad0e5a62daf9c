"""Data sets, read a few samples at a time so that memory does not grow with their count."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from circletool.errors import InputError, advice, located
from circletool.formats.tensors.assignment import assigned_tensors
from circletool.formats.tensors.columns import Columns
from circletool.formats.tensors.conversion import Conversion, described, from_array
from circletool.formats.tensors.folders import require_pairs, sample_names
from circletool.formats.tensors.numpy_files import StoredArray
from circletool.formats.tensors.raw import back_to_back
from circletool.formats.tensors.reading import read_values
from circletool.formats.tensors.shapes import each_sample, windows
from circletool.formats.tensors.sound import read_raw_signal, read_signal
from circletool.formats.tensors.sources import Form, Source
from circletool.formats.tensors.texts import text_samples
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


class _Part(NamedTuple):
    """The samples of some of the inputs. `read(start, stop)` gives a stacked array for each of their positions."""

    source: str
    positions: list[int]
    length: int
    read: Callable[[int, int], dict[int, Array]]


class Samples:
    def __init__(self, conversion: Conversion, layout: Layout, progress: Progress) -> None:
        self._conversion, self._layout, self._progress = conversion, layout, progress
        self._parts: list[_Part] = []
        self._folders: dict[str, list[str]] = {}
        self.labels: list[str] | Array = []
        """What the label column holds."""

    @property
    def files(self) -> list[str] | None:
        """The name of each sample's file, if they come from a folder."""
        return next(iter(self._folders.values()), None)

    def __len__(self) -> int:
        return self._parts[0].length

    def chunks(self, output_bytes: int = 0) -> Iterator[list[Array]]:
        """Yield a stacked array per input, chunk by chunk. `output_bytes` is the size of one sample's outputs."""
        chunk_size = _CHUNK_BYTES // (sum(values.nbytes for values in self._read(0, 1)) + output_bytes + 1)
        chunk_size = min(max(chunk_size, 2), _CHUNK_SAMPLES)
        for start in range(0, len(self), chunk_size):
            yield self._read(start, min(start + chunk_size, len(self)))

    def add(self, source: Source) -> None:
        form, hop, label = source.form, self._layout.hop, self._layout.label_column
        if label is not None and form not in (Form.NPZ, Form.TEXT):
            raise InputError("it has no column of labels; only a table, JSON Lines or an .npz can have one")
        if form is Form.TEXT:
            self._add_text(source)
        elif form in (Form.NPY, Form.NPZ):
            self._add_arrays(source)
        elif form in (Form.SOUND, Form.RAW) and hop:
            read = read_signal if form is Form.SOUND else read_raw_signal
            self._add(source, source.first, read(source.data, source.tensors[source.first], self._conversion))
        elif hop:
            raise InputError("--hop cuts one recording, array or table into windows")
        elif form is Form.FOLDER:
            self._add_folder(source)
        elif form is Form.HDF5:
            self._add_hdf5(source)
        elif form is Form.SOUND:
            raise InputError("it is one recording" + advice("--hop", "; add --hop N to cut it into windows"))
        else:
            raise InputError("a data set is .npy, .npz, HDF5, a table with a sample in each row, or a folder")

    def require_complete(self, tensors: Sequence[Tensor]) -> None:
        given = {position for part in self._parts for position in part.positions}
        if missing := [described(tensor) for position, tensor in enumerate(tensors) if position not in given]:
            way_out = "-i for each input, or one file that holds them all" if tensors[1:] else "a data set with -i"
            raise InputError(f"no samples for {', '.join(missing)}; give {way_out}")
        if not given:
            raise InputError("the model has no inputs, so there is no data set to run")
        require_pairs(self._folders)
        if empty := next((part for part in self._parts if not part.length), None):
            raise InputError(f"{empty.source}: it holds no samples")
        if len({part.length for part in self._parts}) > 1:
            counts = ", ".join(f"{part.source} has {part.length}" for part in self._parts)
            raise InputError(f"every input needs the same number of samples, but {counts}")

    def _read(self, start: int, stop: int) -> list[Array]:
        arrays = {position: values for part in self._parts for position, values in part.read(start, stop).items()}
        return [arrays[position] for position in sorted(arrays)]

    def _add_text(self, source: Source) -> None:
        text, held = source.text()
        for position in held:
            tensor, columns = source.tensors[position], Columns(self._conversion.columns, self._layout.label_column)
            with self._progress(text.count("\n") + 1, "lines") as advance:
                values = text_samples(text, tensor, self._conversion, columns, advance)
            self.labels = columns.labels
            is_wide = values.ndim == 2 and values.shape[1] > abs(tensor.type.size) and not columns
            hint = advice("--columns", "; --columns chooses some of its columns") * is_wide
            self._add(source, position, values, hint)

    def _add_arrays(self, source: Source) -> None:
        if (label := self._layout.label_column) is not None:
            if label not in source.archive:
                raise InputError(f"it has no array {label!r}; its arrays are {list(source.archive)[:12]}")
            self.labels = source.archive[label]
        for position, stored in source.arrays(label).items():
            self._add(source, position, stored)

    def _add(self, source: Source, position: int, data: Array | StoredArray, hint: str = "") -> None:
        """A stored array is read and converted chunk by chunk, unless it is cut into windows."""
        tensor, hop = source.tensors[position], self._layout.hop
        if hop:
            signal = data if isinstance(data, np.ndarray) else from_array(data.whole, tensor, self._conversion)
            data = windows(signal, tensor, hop)
        shape = tensor.shape if hop else each_sample(data.shape, tensor, hint)

        def read(start: int, stop: int) -> dict[int, Array]:
            if isinstance(data, np.ndarray):
                return {position: data[start:stop].reshape(stop - start, *shape)}
            with located(source.name):
                values = from_array(data.rows(start, stop), tensor, self._conversion)
            return {position: values.reshape(stop - start, *shape)}

        self._parts.append(_Part(source.name, [position], data.shape[0], read))

    def _add_hdf5(self, source: Source) -> None:
        data_set = source.data_set()

        def sample(index: int) -> dict[int, Array]:
            with located(source.name):
                return data_set.sample(index, source.tensors, self._conversion)

        self._parts.append(_Part(source.name, [*source.tensors], data_set.count, partial(_stacked, source, sample)))

    def _add_folder(self, source: Source) -> None:
        names = self._folders[source.name] = sample_names(Path(source.name), self._layout.by_class)
        tensors, conversion = source.tensors, self._conversion

        def sample(index: int) -> dict[int, Array]:
            with Source(str(Path(source.name, names[index])), tensors, conversion) as file, located(file.name):
                if len(tensors) > 1 and file.form is Form.RAW:
                    return back_to_back(file.data, tensors, conversion)
                if len(arrays := read_values(file, conversion)) < len(tensors):
                    raise InputError(f"it holds {len(arrays)} of {len(tensors)} inputs; give a folder for each")
                return arrays

        self._parts.append(_Part(source.name, [*tensors], len(names), partial(_stacked, source, sample)))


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
    samples = Samples(conversion, layout, progress)
    with ExitStack() as files:
        for argument, held in assigned_tensors(sources, names, tensors, conversion):
            source = files.enter_context(Source(argument, held, conversion))
            with located(source.name):
                samples.add(source)
        samples.require_complete(tensors)
        yield samples


def _stacked(source: Source, sample: Callable[[int], dict[int, Array]], start: int, stop: int) -> dict[int, Array]:
    samples = [sample(index) for index in range(start, stop)]
    if any(values.shape != samples[0][position].shape for each in samples for position, values in each.items()):
        raise InputError(f"{source.name}: its samples have different shapes, so they cannot be stacked")
    return {position: np.stack([each[position] for each in samples]) for position in source.tensors}
