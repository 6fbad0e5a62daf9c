"""Sound files for a fuzzer to start from, by the target that reads them."""

import io
import json
import tempfile
import warnings
import zipfile
from functools import partial
from pathlib import Path

import numpy as np

import circletool
from circletool.formats.flatbuffer import encode, load_schema
from circletool.testing import generate_cases, seeded_inputs
from tests.differential.compare import all_cases, draw_case
from tests.fuzz import targets
from tests.support import recipes
from tests.support.samples import labels_zip, odd_model, small_network, tosa_network

_LARGEST = 6000


def _saved(save, name):
    with tempfile.TemporaryDirectory() as folder:
        save(Path(folder, name))
        return [path.read_bytes() for path in sorted(Path(folder).rglob("*")) if path.is_file()]


def binary_models():
    drawn = (draw_case(kind, variant, 0)[1].to_bytes() for kind, variant in all_cases())
    zipped = small_network("tflite")
    zipped.archive = labels_zip()
    made = [odd_model("circle"), odd_model("tflite"), zipped, tosa_network(), circletool.load(targets.EXAMPLE)]
    return [*(model.to_bytes() for model in made), *(data for data in drawn if len(data) < _LARGEST)]


def text_models():
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w") as archive:
        archive.writestr("metadata/MANIFEST", json.dumps({"models": ["net.circle"]}))
        archive.writestr("net.circle", small_network().to_bytes())
    odd = odd_model()
    odd.main.inputs[0].name = "x"
    names = [(odd, "m.json"), (small_network(), "m.json"), (tosa_network(), "m.json"), (small_network(), "m.cc")]
    return [package.getvalue(), *(data for model, name in names for data in _saved(model.save, name))]


def recipe_texts():
    texts = recipes.CONVOLUTION, recipes.SPARSE, recipes.CONTROL_FLOW, recipes.QUANTIZED_POOL
    return [text.encode() for text in texts]


def kernel_tests():
    cases = generate_cases(circletool.load(targets.EXAMPLE), per_operator=True)
    saves = [partial(case.save, format=form) for case in cases for form in ("onert-micro", "npz")]
    with warnings.catch_warnings(action="ignore", category=circletool.CircletoolWarning):
        return [data for save in saves for data in _saved(save, "cases")]


def tensors():
    import h5py
    import soundfile
    from PIL import Image

    def hdf5(path):
        with h5py.File(path, "w") as file:
            file["value/0"] = values

    values = np.arange(6, dtype=np.int8).reshape(targets.TENSOR_SHAPES[0])
    files = {
        ".csv": b"a,b,c\r\n0,1,2\n3, 4, 5e0 # six\n",
        ".json": b'{"type": "int8", "data": [[[[0], [1], [2]], [[3], [4], [5]]]]}',
        ".npy": _saved(lambda path: np.save(path, values), "x.npy")[0],
        ".npz": _saved(lambda path: np.savez(path, x=values), "x.npz")[0],
        ".bin": values.tobytes(),
        ".h": b"const int8_t x[6] = {0x00, 1, -2, /* c */ 3, 4, 5,};",
        ".log": b"input: {0, 1, 2,\n 3, 4, 5}\n",
        ".h5": _saved(hdf5, "x.h5")[0],
        ".png": _saved(Image.new("L", (3, 2)).save, "x.png")[0],
        "": b"0;1;2\n3;4;5",
        ".wav": _saved(lambda path: soundfile.write(path, np.arange(6, dtype=np.int16), 16_000), "x.wav")[0],
        ".jsonl": b'{"x": [0, 1, 2]}\n{"x": [3, 4, 5]}\n',
        ".input0": b"2,3\nint8\n0,1,2,3,4,5\n",
    }
    return [bytes([targets.TENSOR_SUFFIXES.index(suffix), 0]) + data for suffix, data in files.items()]


def layer_dumps():
    interpreter = circletool.Interpreter(circletool.load(targets.EXAMPLE))
    trace, indices = interpreter.trace(*seeded_inputs(interpreter)), interpreter.graph.indices()
    arrays = {indices[y]: trace[indices[y]] for operator in interpreter.graph.operators for y in operator.outputs}
    entries = [
        {"tensor_index": i, "shape": y.shape, "dtype": 9, "data": y.tobytes(), "num_bytes": y.nbytes}
        for i, y in arrays.items()
    ]
    return [
        encode({"subgraph_data": [{"outputs": entries}]}, load_schema("layer_dump")),
        *_saved(lambda path: np.savez(path, **{str(i): y for i, y in arrays.items()}), "layers.npz"),
    ]


def board_logs():
    logs = [targets.GESTURES.with_name(name).read_bytes() for name in ("board.log", "board_whole.log")]
    printed = b"I (31) app: op 0: 1, -2, 3,\nI (32) app: 4, 5\n[00:00:01.000,000] <inf> app: output: 0x7f 80 ffffffa0\n"
    return [*logs, b"".join(logs), printed]


READERS = {
    "binary": (targets.model, binary_models),
    "fields": (targets.fields, lambda: [bytes(targets.CHANGE_BYTES) + data for data in binary_models()]),
    "text": (targets.model, text_models),
    "recipe": (targets.model, recipe_texts),
    "kernel-test": (targets.kernel_test, kernel_tests),
    "tensor": (targets.tensor, tensors),
    "layers": (targets.layers, layer_dumps),
    "board-log": (targets.board_log, board_logs),
}
