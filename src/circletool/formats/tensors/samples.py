"""Data sets, read a few samples at a time so that memory does not grow with their count."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import copy_context
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from circletool.errors import InputError, advice, located, warn
from circletool.formats.tensors.columns import Columns
from circletool.formats.tensors.conversion import Conversion, described, from_array
from circletool.formats.tensors.folders import require_pairs, sample_names
from circletool.formats.tensors.images import without_pillows_warnings
from circletool.formats.tensors.numpy_files import StoredArray
from circletool.formats.tensors.raw import back_to_back
from circletool.formats.tensors.reading import read_values, sources_of
from circletool.formats.tensors.shapes import each_sample, windows
from circletool.formats.tensors.sound import read_raw_signal, read_signal
from circletool.formats.tensors.sources import Form, Source, form_of_file
from circletool.formats.tensors.texts import text_samples
from circletool.ir import Array, Tensor

Progress: TypeAlias = Callable[[int, str], AbstractContextManager[Callable[[int], object]]]
"""Opens a progress bar for a total and its unit, and gives the function that advances it."""

_CHUNK_BYTES = 2**23
_CHUNK_SAMPLES = 1024
_THREADED_BYTES = 2**13
"""Pillow releases the GIL, but smaller files spend their time in Python."""


def no_progress(total: int, unit: str) -> AbstractContextManager[Callable[[int], object]]:
    return nullcontext(lambda done: None)


class _Part(NamedTuple):
    """The samples of some of the inputs. `read(start, stop)` gives a stacked array for each of their positions."""

    source: str
    positions: list[int]
    length: int
    read: Callable[[int, int], dict[int, Array]]


class Samples:
    def __init__(self) -> None:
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

    def add(self, source: Source, hop: int | None, label: str | None, progress: Progress) -> None:
        form, tensors, conversion = source.form, source.tensors, source.conversion
        if label is not None and form not in (Form.NPZ, Form.TEXT):
            raise InputError("it has no column of labels; only a table, JSON Lines or an .npz can have one")
        if form is Form.TEXT:
            text, held = source.text()
            for position in held:
                columns = Columns(conversion.columns, label)
                with progress(text.count("\n") + 1, "lines") as advance:
                    values = text_samples(text, tensors[position], conversion, columns, advance)
                self.labels = columns.labels
                self._parts.append(_from_rows(source, position, values, hop))
        elif form in (Form.NPY, Form.NPZ):
            self.labels = [] if label is None else source.archive[label]
            self._parts += [_from_rows(source, *pair, hop) for pair in source.arrays(label).items()]
        elif form in (Form.SOUND, Form.RAW) and hop:
            if form is Form.RAW and not source.name.lower().endswith((".raw", ".bin", ".pcm")):
                warn(f"{source.name} is no WAV file, so all of it is read as samples; if that is right, name it .raw")
            read = read_signal if form is Form.SOUND else read_raw_signal
            signal = read(source.data, tensors[source.first], conversion)
            self._parts.append(_from_rows(source, source.first, signal, hop))
        elif hop:
            raise InputError("--hop cuts one recording, array or table into windows")
        elif form is Form.FOLDER:
            names = self._folders[source.name] = sample_names(Path(source.name))
            self._parts.append(_from_files(source, [Path(source.name, name) for name in names]))
        elif form is Form.HDF5:
            data_set = source.data_set()
            sample = located(source.name)(data_set.sample)
            self._parts.append(_stacked(source, data_set.count, lambda start, stop: map(sample, range(start, stop))))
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


@contextmanager
def open_samples(
    arguments: Sequence[str],
    names: Sequence[str],
    tensors: Sequence[Tensor],
    conversion: Conversion,
    progress: Progress = no_progress,
    hop: int | None = None,
    label_column: str | None = None,
) -> Iterator[Samples]:
    """`arguments` are as for `read_inputs`, but each holds many samples, or a signal with one at every `hop` steps."""
    samples = Samples()
    with ExitStack() as files:
        for source in sources_of(arguments, names, tensors, conversion):
            with located(source.name):
                samples.add(files.enter_context(source), hop, label_column, progress)
        samples.require_complete(tensors)
        yield samples


def _from_rows(source: Source, position: int, data: Array | StoredArray, hop: int | None) -> _Part:
    """A stored array is read and converted chunk by chunk, unless it is cut into windows."""
    tensor, conversion = source.tensors[position], source.conversion
    if hop:
        data = windows(
            data if isinstance(data, np.ndarray) else from_array(data.whole, tensor, conversion), tensor, hop
        )
    shape = tensor.shape if hop else each_sample(data.shape, tensor)

    @located(source.name)
    def read(start: int, stop: int) -> dict[int, Array]:
        rows = (
            data[start:stop] if isinstance(data, np.ndarray) else from_array(data.rows(start, stop), tensor, conversion)
        )
        return {position: rows.reshape(stop - start, *shape)}

    return _Part(source.name, [position], data.shape[0], read)


def _from_files(folder: Source, paths: list[Path]) -> _Part:
    def read(start: int, stop: int) -> list[dict[int, Array]]:
        chosen, context = paths[start:stop], copy_context()
        if chosen[0].stat().st_size < _THREADED_BYTES or any(form_of_file(p) is not Form.IMAGE for p in chosen):
            return [_read_file(folder, path) for path in chosen]
        with without_pillows_warnings(), ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda path: context.copy().run(_read_file, folder, path), chosen))

    return _stacked(folder, len(paths), read)


def _stacked(source: Source, count: int, between: Callable[[int, int], Iterable[dict[int, Array]]]) -> _Part:
    def read(start: int, stop: int) -> dict[int, Array]:
        samples = list(between(start, stop))
        if any(values.shape != samples[0][position].shape for each in samples for position, values in each.items()):
            raise InputError(f"{source.name}: its samples have different shapes, so they cannot be stacked")
        return {position: np.stack([each[position] for each in samples]) for position in source.tensors}

    return _Part(source.name, [*source.tensors], count, read)


def _read_file(folder: Source, path: Path) -> dict[int, Array]:
    with Source(str(path), folder.tensors, folder.conversion) as file, located(file.name):
        if len(file.tensors) > 1 and file.form is Form.RAW:
            return back_to_back(file.data, file.tensors, file.conversion)
        if len(arrays := read_values(file)) < len(file.tensors):
            raise InputError(f"it holds {len(arrays)} of {len(file.tensors)} inputs; give a folder for each")
        return arrays
