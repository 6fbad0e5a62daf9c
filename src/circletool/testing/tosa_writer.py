"""Writes a test case as a TOSA conformance folder, within the schema of Arm's desc.json."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from circletool.formats import tosa
from circletool.formats.tosa.conformance import DESCRIPTION, GOLDEN_PREFIX, as_stored
from circletool.ir import Array, Network, Tensor
from circletool.model import load
from circletool.runtime.interpreter import Interpreter
from circletool.testing.compliance.requirements import required_bound
from circletool.testing.contents import Contents

_BINARY, _JSON = "test.tosa", "test.json"
_SCHEMA_VERSION = "1.2"
_NEED_A_BOUNDS_FILE = ("ABS_ERROR", "DOT_PRODUCT", "PRECOMPUTED")


def folder_files(folder: Path, contents: Contents) -> list[Path]:
    graph = contents.model().main
    golden = _numbered(f"{GOLDEN_PREFIX}result", graph.outputs) if contents.fault is None else []
    return [folder / name for name in (DESCRIPTION, _BINARY, _JSON, *_numbered("input", graph.inputs), *golden)]


def folder_data(contents: Contents) -> list[bytes]:
    """For each of `folder_files`. A circle or tflite model is converted, and the results are the TOSA graph's."""
    # Saving makes names unique and types signed, so the folder describes the graph as it is read back.
    model = load(contents.model().to_bytes("tosa"))
    graph = model.main
    for tensor in graph.tensors:
        tensor.shape_signature = None
    fields: dict[str, Any] = {
        "version": _SCHEMA_VERSION,
        "tosa_file": _BINARY,
        "ifm_name": [tensor.name for tensor in graph.inputs],
        "ifm_file": _numbered("input", graph.inputs),
        "ofm_name": [tensor.name for tensor in graph.outputs],
        "ofm_file": _numbered("result", graph.outputs),
        "expected_failure": contents.fault is not None,
    }
    if contents.fault is not None:
        fields["expected_failure_desc"] = contents.fault
        arrays = [np.zeros(tensor.shape, tensor.dtype.numpy) for tensor in graph.inputs]
    else:
        inputs = [x.view(t.dtype.numpy) for x, t in zip(contents.inputs, graph.inputs, strict=True)]
        layers = Interpreter(model).trace(*inputs)
        values = {tensor: layers[index] for tensor, index in graph.indices().items() if index in layers}
        arrays = [*inputs, *(values[tensor] for tensor in graph.outputs)]
        fields |= _compliance(model, values)
    description = json.dumps(fields, indent=2) + "\n"
    return [description.encode(), model.to_bytes(), tosa.to_json(model).encode(), *map(_npy, arrays)]


def _numbered(stem: str, tensors: list[Tensor]) -> list[str]:
    return [f"{stem}-{position}.npy" for position in range(len(tensors))]


def _npy(array: Array) -> bytes:
    np.save(file := io.BytesIO(), as_stored(array))
    return file.getvalue()


def _compliance(model: Network, values: dict[Tensor, Array]) -> dict[str, Any]:
    """Arm's tools want a bound for every output or for none."""
    entries = {}
    for tensor in model.main.outputs:
        if (bound := required_bound(model, tensor, values)) is None:
            return {}
        entries[tensor.name] = bound.entry() | {"shape": list(tensor.shape)}
    fields: dict[str, Any] = {"meta": {"compliance": {"version": _SCHEMA_VERSION, "tensors": entries}}}
    modes = {entry["mode"] for entry in entries.values()}
    if modes & {*_NEED_A_BOUNDS_FILE} or ("REDUCE_PRODUCT" in modes and model.tosa_version >= (1, 1)):
        fields["test_requirements"] = {"profiles_supported": ["tosa-pro-fp"], "bounds_file_required": True}
    return fields
