"""Arm's test folders: a desc.json that names a graph, its inputs, and its results or why it must be refused."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from circletool.errors import InputError, UnsupportedError, located
from circletool.formats.files import read_bytes
from circletool.formats.recognize import refuse_wrong_file
from circletool.formats.tensors.numpy_files import StoredArray, reading_as
from circletool.formats.text import parse_json
from circletool.ir import Array, DType, Tensor

DESCRIPTION = "desc.json"
GOLDEN_PREFIX = "Conformance-"
"""Put before the name of an `ofm_file`, it names the expected result."""
_UNPREDICTABLE = 1
"""The reference model's exit status where the specification allows any result."""


@dataclass(frozen=True, slots=True)
class ConformanceCase:
    graph: Path
    inputs: dict[str, Array]
    """By tensor name and as the files hold them; `as_declared` gives them their tensors' types."""
    expected: dict[str, Array] | None
    """Likewise; None if the folder holds no results."""
    expected_failure: str | None = None
    """Why the graph must be refused. Such a case has only those inputs whose files exist."""
    unpredictable: bool = False
    """The inputs violate a REQUIRE condition, so the specification allows any result."""
    written: dict[str, Array] = field(default_factory=dict)
    """What an implementation left in the `ofm_file`s. Without golden files, these are also the expected results."""
    compliance: dict[str, Any] = field(default_factory=dict)
    """The bound on each output, by its name, as desc.json states it."""


def read_case(description: Path, root: Path) -> ConformanceCase:
    """`description` is a desc.json. The files that it names must lie within the folder `root`."""
    data = read_bytes(description)
    with located(description):
        refuse_wrong_file(data)
        fields = parse_json(data)
        if not isinstance(fields, dict) or not isinstance(fields.get("tosa_file"), str):
            raise InputError("it does not name a graph in tosa_file")
        folder = _Folder(fields, description.parent, root)
        graph, status = folder.path(fields["tosa_file"]), fields.get("expected_return_code")
        inputs = folder.tensor_files("ifm_name", "ifm_file")
        if status != _UNPREDICTABLE and (fields.get("expected_failure") is True or status):
            present = {name: path for name, path in inputs.items() if _exists(path)}
            reason = str(fields.get("expected_failure_desc") or "the test expects a failure")
            return ConformanceCase(graph, _read_all(present), None, reason)
        generated = isinstance(fields.get("meta"), dict) and "data_gen" in fields["meta"]
        if generated and not all(map(_exists, inputs.values())):
            raise UnsupportedError("its inputs are a recipe for Arm's data generator, not files")
        written, unpredictable = folder.results(""), status == _UNPREDICTABLE
        expected = folder.golden() or written or None
        return ConformanceCase(graph, _read_all(inputs), expected, None, unpredictable, written, folder.compliance())


def as_declared(arrays: Mapping[str, Array], tensors: Sequence[Tensor]) -> list[Array]:
    """An array for each tensor, of its type: 0.80's files hold narrow integers as int32."""
    typed = []
    for tensor in tensors:
        if tensor.name not in arrays:
            raise InputError(f"{DESCRIPTION} names no file for the tensor {tensor.name!r}")
        array, dtype = arrays[tensor.name], tensor.dtype
        # NumPy saves the float types that it lacks as bare bytes.
        if array.dtype.kind in "Vu" and dtype.is_float and array.itemsize == dtype.numpy.itemsize:
            array = array.view(dtype.numpy)
        elif array.dtype != dtype.numpy:
            array = _converted(array, dtype, f"the {array.dtype} data for {tensor.name!r}")
        # Arm's tools save a scalar with the shape [1].
        typed.append(array.reshape(()) if array.size == 1 and not tensor.shape else array)
    return typed


def as_stored(array: Array) -> Array:
    """As Arm's tools keep it in a .npy file, which has no way to name float8_e5m2."""
    return np.asarray(array.view(np.uint8) if array.dtype.name == DType.FLOAT8_E5M2 else array, order="C")


@dataclass(frozen=True)
class _Folder:
    fields: dict[str, Any]
    folder: Path
    root: Path

    def path(self, name: str) -> Path:
        try:
            path = Path(os.path.realpath(self.folder / name))
        except ValueError:
            raise InputError(f"{name!r} is not a file name") from None
        if not path.is_relative_to(os.path.realpath(self.root)):
            raise InputError(f"{name!r} lies outside {self.root}; name a folder that holds both")
        return path

    def texts(self, key: str) -> list[str]:
        values = self.fields.get(key, [])
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            raise InputError(f"{key} must be a list of strings")
        return values

    def tensor_files(self, names_key: str, files_key: str, prefix: str = "") -> dict[str, Path]:
        names, files = self.texts(names_key), self.texts(files_key)
        if len(names) != len(files):
            raise InputError(f"{names_key} has {len(names)} entries, but {files_key} has {len(files)}")
        return {name: self.tensor_file(prefix + file) for name, file in zip(names, files, strict=True)}

    def tensor_file(self, name: str) -> Path:
        """Conformance folders keep a tensor as JSON while desc.json still names the .npy file."""
        path = self.path(name)
        if not _exists(path) and name.endswith(".npy"):
            as_json = self.path(f"{name.removesuffix('.npy')}.json")
            return as_json if _exists(as_json) else path
        return path

    def golden(self) -> dict[str, Array]:
        if self.fields.get("expected_result_file"):
            return _read_all(self.tensor_files("ofm_name", "expected_result_file"))
        return self.results(GOLDEN_PREFIX)

    def results(self, prefix: str) -> dict[str, Array]:
        paths = self.tensor_files("ofm_name", "ofm_file", prefix) if "ofm_file" in self.fields else {}
        return _read_all(paths) if any(map(_exists, paths.values())) else {}

    def compliance(self) -> dict[str, Any]:
        found = self.fields
        for key in ("meta", "compliance", "tensors"):
            if not isinstance(found := found.get(key, {}), dict):
                raise InputError(f"{key} must be an object")
        return found


def _exists(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises if the name is too long


def _read_all(paths: Mapping[str, Path]) -> dict[str, Array]:
    return {name: _read_tensor(path) for name, path in paths.items()}


def _read_tensor(path: Path) -> Array:
    data = read_bytes(path)
    with located(path.name):
        if data[:6] != np.lib.format.MAGIC_PREFIX:
            refuse_wrong_file(data)
        array = _from_json(parse_json(data)) if path.suffix == ".json" else StoredArray(io.BytesIO(data)).whole
        if array.dtype.kind not in "biufV":
            raise InputError(f"a TOSA tensor cannot hold {array.dtype}")
        return array


def _from_json(document: Any) -> Array:
    if not isinstance(document, dict) or not isinstance(document.get("type"), str) or "data" not in document:
        raise InputError('a tensor in JSON needs "type" and "data"')
    with reading_as("a tensor"):
        values = np.array(document["data"])
    return _converted(values, DType.of(document["type"]), "its data")


def _converted(array: Array, dtype: DType, what: str) -> Array:
    """Floats may be rounded, but no other value may change."""
    if array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            converted = array.astype(dtype.numpy, copy=False)
        if dtype.is_float or np.array_equal(converted, array):
            return converted
    raise InputError(f"{what} does not fit {dtype}")
