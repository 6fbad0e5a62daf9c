"""Saves and reads a case as files: a header, a TOSA folder, or a model with `.npz` or raw files beside it."""

import re
from functools import cache, partial
from pathlib import Path

from circletool.errors import InputError, advising, located
from circletool.formats.c_source import identifier
from circletool.formats.files import read_bytes, replacing
from circletool.formats.tensors import Destination, read_inputs, read_tensor, write_npz
from circletool.formats.tensors.raw import is_file
from circletool.formats.text import decode_text
from circletool.formats.tosa.types import SIGNED
from circletool.ir import Array, Format, Tensor
from circletool.model import load
from circletool.testing.contents import Contents
from circletool.testing.header_writer import Header
from circletool.testing.tosa_writer import folder_data, folder_files

FORMATS = ("onert-micro", "npz", "raw", "tosa")
MODEL_SUFFIXES = (".circle", ".tflite", ".tosa")
# These suffixes are appended to the model's file name.
_INPUTS, _EXPECTED, _FAULT = ".inputs.npz", ".expected.npz", ".refused.txt"
_RAW_INPUT, _RAW_OUTPUT = ".input", ".output"
_KEY = re.compile(r"(?:in|out)put[0-9]+")


def require_format(format: str) -> None:
    if format not in FORMATS:
        raise InputError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")


def files(name: str, contents: Contents, folder: Path, format: str) -> list[Path]:
    require_format(format)
    if format == "onert-micro":
        return [folder / Header(name, contents).file_name]
    if format == "tosa":
        return folder_files(folder / (identifier(name) or "model"), contents)
    if contents.fault is not None:
        endings = [_FAULT]
    elif format == "npz":
        endings = [_INPUTS, _EXPECTED]
    else:
        counts = {_RAW_INPUT: len(contents.inputs), _RAW_OUTPUT: len(contents.expected)}
        endings = [f"{stem}{position}" for stem, count in counts.items() for position in range(count)]
    model = f"{identifier(name) or 'model'}.{_model_format(contents, format)}"
    return [folder / f"{model}{ending}" for ending in ("", *endings)]


def save(name: str, contents: Contents, folder: Path, format: str) -> list[Path]:
    first, *others = paths = files(name, contents, folder, format)
    with located(name):
        if format == "tosa":
            data, *ready = folder_data(contents)
        elif format == "onert-micro":
            data, ready = Header(name, contents).text().encode(), []
        else:
            data, ready = contents.model().to_bytes(_model_format(contents, format)), []
    make_folder(first.parent)
    # The file by which a case is found is renamed into place last, after its data files are written.
    with replacing(first) as file:
        file.write(data)
        file.flush()
        for path, piece in zip(others, ready, strict=False):
            with replacing(path) as other:
                other.write(piece)
        if others and not ready:
            _write_data(contents, others, format)
    return paths


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make the folder: {error.strerror}") from error


def _write_data(contents: Contents, paths: list[Path], format: str) -> None:
    if contents.fault is not None:
        with replacing(paths[0]) as note:
            note.write(f"{contents.fault}\n".encode(errors="backslashreplace"))
        return
    model = contents.model()
    tensors = [*model.main.inputs, *model.main.outputs[: len(contents.expected)]]
    arrays = [*contents.inputs, *contents.expected]
    if format == "raw":
        Destination(paths, "raw", tensors).write(arrays)
        return
    if model.format == "tosa":
        # The saved graph holds the same bits in signed types.
        arrays = [x.view(SIGNED.get(t.dtype, t.dtype).numpy) for x, t in zip(arrays, tensors, strict=True)]
    count = len(contents.inputs)
    write_npz(paths[0], {f"input{position}": values for position, values in enumerate(arrays[:count])})
    write_npz(paths[1], {f"output{position}": values for position, values in enumerate(arrays[count:])})


def saved_formats(model: Path) -> list[str]:
    """The formats in which test data is saved beside this model. A negative case counts as npz."""
    endings = {"npz": (_EXPECTED, _FAULT), "raw": (f"{_RAW_OUTPUT}0",)}
    return [format for format, marks in endings.items() if any(is_file(f"{model}{mark}") for mark in marks)]


@advising(())
def read_saved(path: Path, format: str) -> Contents:
    model = cache(partial(load, path))
    if format == "npz" and not is_file(f"{path}{_EXPECTED}"):
        return Contents(model, fault=decode_text(read_bytes(f"{path}{_FAULT}")).strip())
    graph = model().main
    if format == "npz":
        return Contents(
            model, _archived(f"{path}{_INPUTS}", graph.inputs), _archived(f"{path}{_EXPECTED}", graph.outputs)
        )
    inputs, expected = (
        [read_tensor(f"{path}{stem}{position}", tensor) for position, tensor in enumerate(tensors)]
        for stem, tensors in ((_RAW_INPUT, graph.inputs), (_RAW_OUTPUT, graph.outputs))
    )
    return Contents(model, inputs, expected)


def _archived(path: str, tensors: list[Tensor]) -> list[Array]:
    if not tensors:
        return []
    # The keys count positions, so a tensor that happens to be named like one must not be found by that name.
    names = [f"{t.name} (#{position})" if _KEY.fullmatch(t.name) else t.name for position, t in enumerate(tensors)]
    found = read_inputs([path], names, tensors)
    if len(found) < len(tensors):
        raise InputError(f"{path}: it has arrays for {len(found)} of the model's {len(tensors)} tensors")
    return [found[position] for position in range(len(tensors))]


def _model_format(contents: Contents, format: str) -> Format:
    """ONE's programs read circle only."""
    own = contents.model().format
    return "circle" if format == "raw" and own == "tflite" else own
