"""A device's tensors, from the forms in which people save them. A dump need not have them all."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from circletool.errors import InputError, InvalidModelError, located, warn
from circletool.formats.files import Bytes, read_bytes
from circletool.formats.flatbuffer import decode, load_schema
from circletool.formats.labelled_log import runs_in
from circletool.formats.printed_values import are_hex, from_printed
from circletool.formats.tensors import Archive, Conversion, open_samples, read_tensor
from circletool.formats.tensors.numpy_files import StoredArray
from circletool.formats.tensors.sources import Form, form_of_file
from circletool.formats.text import decode_text, is_utf16
from circletool.ir import Array, DType, Graph, Tensor, storage

Dump: TypeAlias = dict[int, Array]
"""By tensor index, each in the type and shape in which it was saved."""

_NUMBERED = re.compile(r"(tensor|t|op|operator|input|output|)[_.-]?([0-9]{1,10})(?:[_-].*)?", re.IGNORECASE | re.DOTALL)
_SUFFIXES = (".npy", ".bin", ".raw", ".dat", ".csv", ".txt", ".json", ".hex", ".log")
_SIDE_FILES = (".shape", ".dtype")
_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?[\t\n\r\x1b -~]++")
_MOST_LISTED = 4


def read_dump(path: Path, graph: Graph, batch: bool) -> Dump:
    if path.is_dir():
        files = (file for file in sorted(path.iterdir()) if file.is_file() and file.suffix not in _SIDE_FILES)
        named = [(_stem(file), file) for file in files if not file.name.startswith(".")]
        with located(path):
            keys = _indices((stem for stem, _ in named), graph)
        return {keys[stem]: _read_file(file, graph.tensors[keys[stem]], batch) for stem, file in named if stem in keys}
    data, form = read_bytes(path), form_of_file(path)
    with located(path):
        if form is Form.NPZ:
            with path.open("rb") as file, Archive(file) as archive:
                return from_mapping(archive, graph)
        is_text = _is_text(data, form, graph.outputs)
        is_unknown = not is_text and form in (Form.RAW, Form.UNNAMED) and not _is_raw_output(data, graph, batch)
        # The noise of a board's start makes its log look binary.
        if (is_text or is_unknown) and (labelled := _labelled(data, graph, batch)):
            return labelled
        if is_unknown:
            return _layer_dump(data, graph)
        if len(graph.outputs) != 1:
            raise InputError(f"the model has {len(graph.outputs)} outputs; put output0, output1... in a folder or .npz")
    place = "no line is the logging header's or starts with a label such as 'output:', so the log is read as the output"
    with located(place) if path.suffix == ".log" else nullcontext():
        return {graph.tensors.index(graph.outputs[0]): _read_file(path, graph.outputs[0], batch)}


def from_mapping(arrays: Mapping[int | str, ArrayLike] | Archive, graph: Graph) -> Dump:
    keys = _indices(map(str, arrays), graph)
    return {keys[str(key)]: np.asarray(arrays[key]) for key in arrays if str(key) in keys}  # type: ignore[index]


def fitted(values: Array, ours: Array, tensor: Tensor) -> tuple[Array, Array | None]:
    """The dumped values in our shape, and which they are if a flat list has only the first.

    Integers keep their type, since a wrong one is a fault worth naming.
    """
    what = f"the dump has {values.dtype}{list(values.shape)} for {tensor.name!r} {tensor.type.with_shape(ours.shape)}"
    is_start = values.ndim == 1 and 0 < values.size < ours.size
    if values.size != ours.size and not is_start:
        has_rows = 0 < ours.size < values.size and values.size % ours.size == 0
        raise InputError(what + "; add --batch or --stream if these are several samples" * has_rows)
    if values.dtype.kind == "V" and values.itemsize == ours.itemsize and ours.dtype.isbuiltin == 2:
        values = values.view(ours.dtype)
    if not (values.dtype == ours.dtype or values.dtype.kind in ("biu" if ours.dtype.kind in "biu" else "f")):
        raise InputError(what + "; dump the quantized values, not real values" * (values.dtype.kind == "f"))
    if not is_start:
        return values.reshape(ours.shape), None
    filled = np.concatenate([values, ours.reshape(-1)[values.size :].astype(values.dtype)])
    return filled.reshape(ours.shape), (np.arange(ours.size) < values.size).reshape(ours.shape)


def _stem(file: Path) -> str:
    return file.stem if file.suffix.lower() in _SUFFIXES else file.name


def _is_text(data: Bytes, form: Form, tensors: Sequence[Tensor]) -> bool:
    if form is not Form.UNNAMED or any(len(data) == storage.stored_size(x.dtype, x.shape) for x in tensors):
        return form is Form.TEXT
    return is_utf16(data) or bool(_TEXT.fullmatch(data))


def _is_raw_output(data: Bytes, graph: Graph, batch: bool) -> bool:
    size = storage.stored_size(graph.outputs[0].dtype, graph.outputs[0].shape) if graph.outputs else None
    return bool(size and data and (len(data) % size == 0 if batch else len(data) == size))


def _labelled(data: Bytes, graph: Graph, batch: bool) -> Dump:
    """The runs of a log that the user's own code printed. Without `batch`, only the first."""
    runs = runs_in(decode_text(data if is_utf16(data) else bytes(data).replace(b"\0", b"")), graph)
    if runs[1:] and not batch:
        warn("a label comes again, so only the log's first run is compared; --batch or --stream compares all")
        del runs[1:]
    is_hex = are_hex(text for run in runs for text in run.values())
    keys = _indices(dict.fromkeys(key for run in runs for key in run), graph, may_repeat=True) if any(runs) else {}
    dump = {}
    for key, index in keys.items():
        with located(key):
            rows = [from_printed(run[key], graph.tensors[index], is_hex) for run in runs if key in run]
            if len(rows) < len(runs):
                raise InputError(f"only {len(rows):,} of the log's {len(runs):,} runs have it")
        shortest = min(row.size for row in rows)
        dump[index] = np.stack([row.reshape(-1)[:shortest] for row in rows]) if batch else rows[0]
    return dump


def _read_file(path: Path, tensor: Tensor, batch: bool) -> Array:
    form, data = form_of_file(path), read_bytes(path)
    if form is Form.NPY:
        with located(path), path.open("rb") as file:
            return StoredArray(file).whole
    is_text = _is_text(data, form, [tensor])
    if batch and (is_text or form is Form.HDF5):
        with open_samples([str(path)], [tensor.name], [tensor], Conversion()) as samples:
            return np.concatenate([chunk for (chunk,) in samples.chunks()])
    if is_text:
        with located(path):
            return from_printed(decode_text(data), tensor)
    if form not in (Form.RAW, Form.UNNAMED):
        return read_tensor(path, tensor)
    stored = np.frombuffer(data, np.uint8)
    if stored.size % tensor.dtype.numpy.itemsize or tensor.dtype.numpy.hasobject:
        raise InputError(f"{path}: {stored.size} bytes are no values of {tensor.name!r} {tensor.type}")
    if stored.size == storage.stored_size(tensor.dtype, tensor.shape):
        values = storage.unpack(stored, tensor.dtype, tensor.shape)
    else:
        values = stored.view(tensor.dtype.numpy)
    has_rows = batch and tensor.type.size and values.size % tensor.type.size == 0
    return values.reshape(-1, *tensor.shape) if has_rows else values


def _layer_dump(data: Bytes, graph: Graph) -> Dump:
    try:
        tree, _ = decode(data, load_schema("layer_dump"))
    except InvalidModelError as error:
        raise InputError(
            "it is no board log, no .npz, no whole layer dump of TFLite Micro's, no model, and not the output's size"
        ) from error
    main = (entry for entry in tree.get("subgraph_data", ()) if entry["subgraph_index"] == 0)
    entries = [*tree.get("input_data", ()), *(layer for entry in main for layer in entry.get("outputs", ()))]
    return dict(_layer_dump_entries(entries, graph))


def _layer_dump_entries(entries: Iterable[Mapping[str, Array]], graph: Graph) -> Iterator[tuple[int, Array]]:
    types = load_schema("tflite").names["TensorType"]
    for entry in entries:
        index, data = int(entry["tensor_index"]), entry.get("data", np.zeros(0, np.uint8))
        tensor, dtype = graph.tensor(index), types.get(int(entry["dtype"]), "unknown").lower()
        if tensor.dtype is not DType.RESOURCE:
            if dtype != tensor.dtype or data.size % tensor.dtype.numpy.itemsize or tensor.dtype.numpy.hasobject:
                raise InputError(f"it has {data.size} bytes of {dtype} for tensor {index}, which is {tensor.type}")
            yield index, data.copy().view(tensor.dtype.numpy)


def _indices(keys: Iterable[str], graph: Graph, may_repeat: bool = False) -> dict[str, int]:
    """A bare number is an index; anything else is a name if it can be, and otherwise such as op3 or output0.

    With `may_repeat`, the last key for a tensor stands, as a log often has the last layer again as the output.
    """
    indices, by_name = graph.indices(), defaultdict(list)
    for index, each in enumerate(graph.tensors):
        for name in {each.name, re.sub(r"[/:;]", "_", each.name)}:
            by_name[name].append(index)
    found: dict[int, str] = {}
    unknown = []
    for key in keys:
        named = [] if key.isdecimal() else by_name.get(key, [])
        if len(named) > 1:
            raise InputError(f"{key!r} names tensors {named[:_MOST_LISTED]}; use their indices")
        if (tensor := graph.tensors[named[0]] if named else _numbered(key, graph)) is None:
            unknown.append(key)
        elif indices[tensor] in found and not may_repeat:
            raise InputError(f"{found[indices[tensor]]!r} and {key!r} are both tensor {indices[tensor]}")
        else:
            found[indices[tensor]] = key
    listed = ", ".join([*map(repr, unknown[:_MOST_LISTED]), *["..."] * (len(unknown) > _MOST_LISTED)]) or "nothing"
    if not found:
        raise InputError(f"it holds {listed}; name each array by its tensor's index or name, or op3, input0, output0")
    if unknown:
        warn(f"the dump's {listed} match no tensor of the model, and are left out")
    may_be_operators = all(key.isdecimal() and index < len(graph.operators) for index, key in found.items())
    if may_be_operators and (constants := [index for index in found if graph.tensors[index].is_constant]):
        warn(f"the dump's numbers are read as tensors, and {constants[0]} is a constant; for an operator, write op3")
    return {key: index for index, key in found.items()}


def _numbered(key: str, graph: Graph) -> Tensor | None:
    if not (match := _NUMBERED.fullmatch(key)):
        return None
    prefix, number = match[1].lower(), int(match[2])
    if prefix.startswith("op"):
        return next(iter(graph.operators[number].outputs), None) if number < len(graph.operators) else None
    tensors = {"input": graph.inputs, "output": graph.outputs}.get(prefix, graph.tensors)
    return tensors[number] if number < len(tensors) else None
