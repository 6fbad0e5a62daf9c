import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers

from circletool import DType, Graph, Model, Operator, Quantization, Tensor
from circletool.analysis.summary import Selection, summarize

EDGES = Path(__file__).parents[2] / "examples" / "edges.tflite"
HOSTILE = "[bold]\x1b[31m\n../名前"


@pytest.fixture
def odd(tmp_path):
    """A model that cannot run: a custom operator, a newer opcode, a short buffer and awkward names."""
    x = Tensor(HOSTILE, DType.FLOAT32, (2, 4), shape_signature=(-1, 4))
    packed = Tensor.constant("packed", np.int8([[-8, 7, 1], [2, 3, 4]]), DType.INT4, Quantization([0.5, 0.1], [0, 1]))
    floats = Tensor.constant("floats", np.float32([np.nan, -np.inf, 0.1]))
    words = Tensor.constant("words", np.array([b"a\n", b"b"], object))
    short = Tensor("short", DType.INT32, (100,), data=np.zeros(40, np.uint8))
    y, z = Tensor("y" * 300, DType.FLOAT32, (4,)), Tensor("z", DType.FLOAT32, ())
    options = bytes(flexbuffers.Dumps({"limit": 10, "mode": "fast"}))
    operators = [
        Operator("CUSTOM:Mine", [x, None, packed, floats, words], [y], custom_options=options),
        Operator("UNKNOWN:999", [y, short], [z], custom_options=b"\xff\xff\xff"),
    ]
    graph = Graph("", [x, packed, floats, words, short, y, z], operators, [x], [z])
    Model("tflite", [graph]).save(tmp_path / "odd.tflite")
    return tmp_path / "odd.tflite"


def test_the_document(cli, odd):
    document = json.loads(cli("dump", odd, "--json", "--values", 3).out, parse_constant=pytest.fail)
    (graph,) = document.pop("subgraphs")
    assert [tensor["name"] for tensor in document.pop("inputs") + document.pop("outputs")] == [HOSTILE, "z"]
    assert document == {
        "format": "tflite",
        "description": "",
        "subgraph_count": 1,
        "operator_count": 2,
        "tensor_count": 7,
        "parameters": 6 + 3 + 2 + 100,
        "parameter_bytes": 3 + 12 + 19 + 40,
        "macs": 0,
        "operator_counts": {"CUSTOM:Mine": 1, "UNKNOWN:999": 1},
        "signatures": [],
        "metadata": [],
        "files": [],
        "npu_code_bytes": 0,
        "unknown_bytes": 0,
    }
    assert graph["operators"][0] == {
        "index": 0,
        "kind": "CUSTOM:Mine",
        "version": 1,
        "inputs": [0, None, 1, 2, 3],
        "outputs": [5],
        "intermediates": [],
        "output_types": [{"dtype": "float32", "shape": [4]}],
        "options": {},
        "unset_options": [],
        "custom_options": {"limit": 10, "mode": "fast"},
        "custom_options_bytes": len(flexbuffers.Dumps({"limit": 10, "mode": "fast"})),
        "macs": 0,
    }
    assert graph["tensors"][1] == {
        "index": 1,
        "name": "packed",
        "dtype": "int4",
        "shape": [2, 3],
        "shape_signature": None,
        "quantization": {"scales": [0.5, 0.1], "zero_points": [0, 1], "axis": 0, "details": None},
        "variable": False,
        "data": {"bytes": 3, "count": 6, "sparse": False, "values": [-8, 7, 1], "fault": None},
    }
    assert graph["tensors"][2]["data"]["values"] == ["NaN", "-Infinity", 0.1]


@pytest.mark.parametrize(
    "shown",
    [
        r"[bold]\x1b[31m\n../名前",
        "inputs 0 - 1 2 3",
        "limit=10, mode=fast",
        "3 bytes of custom options",
        "declared as float32[2,4]",
        "2 scales from 0.1 to 0.5, zero points from 0 to 1",
        "= nan, -inf, 0.1\n",
        r"= 'a\n', 'b'",
        "int32[100] takes 400 bytes, but its buffer has 40",
    ],
)
def test_the_text_of_a_model_that_cannot_run(cli, odd, shown):
    assert shown in cli("dump", odd).out


def test_names_are_cut_for_a_terminal_but_not_for_a_pipe(cli, odd, monkeypatch):
    assert max(map(len, cli("dump", odd).out.splitlines())) == 80
    monkeypatch.delenv("COLUMNS")
    monkeypatch.setattr(sys, "__stdout__", None)
    assert "y" * 300 in cli("dump", odd).out


@pytest.mark.parametrize(
    ("arguments", "operators", "tensors"),
    [
        (("--ops", "1"), [1], [4, 5, 6]),
        (("--kind", "mine"), [0], [0, 1, 2, 3, 5]),
        (("--name", "PACK"), [0], [1]),
        (("--ops", "0-1", "--kind", "CUSTOM", "--operators"), [0], None),
        (("--summary",), None, None),
    ],
)
def test_filters(cli, odd, arguments, operators, tensors):
    (graph,) = json.loads(cli("dump", odd, "--json", *arguments).out)["subgraphs"]
    found = ([entry["index"] for entry in graph[part]] if part in graph else None for part in ("operators", "tensors"))
    assert tuple(found) == (operators, tensors)


def test_filters_that_find_nothing_say_so(cli, odd):
    assert "warning: nothing" in cli("dump", odd, "--kind", "ADD").err
    assert "no operator 2; the graph has 2" in cli("dump", odd, "--ops", "2-4").err
    assert "no subgraph 'body'" in cli("dump", odd, "--subgraph", "body").err


def test_tosa(cli, tmp_path):
    a, b, c = (Tensor(name, DType.FLOAT32, (2,)) for name in "abc")
    graph = Graph("main", [a, b, c], [Operator("ADD", [a, b], [c])], [a, b], [c])
    Model("tosa", [graph]).save(tmp_path / "add.tosa")
    printed = cli("dump", tmp_path / "add.tosa").out
    assert printed.startswith("format       tosa\n")
    assert " 0  ADD   0 1     2 float32[2]\n" in printed


def test_a_preview_does_not_decode_the_rest():
    weights = Tensor("w", DType.INT4, (2**12, 2**12), data=np.zeros(2**23, np.uint8))
    tracemalloc.start()
    document = summarize(Model("circle", [Graph(tensors=[weights])]), Selection(values=3))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert document["subgraphs"][0]["tensors"][0]["data"]["values"].tolist() == [0, 0, 0]
    assert peak < 2**20


def test_a_dump_imports_no_kernels():
    script = "import sys, atexit, circletool.cli; atexit.register(lambda: print(*sys.modules)); circletool.cli.main()"
    printed = subprocess.run([sys.executable, "-c", script, "dump", EDGES], capture_output=True, text=True, check=True)
    modules = set(printed.stdout.splitlines()[-1].split())
    assert "circletool.analysis.summary" in modules
    kernels = {"circletool.backends.numpy.kernels", "circletool.ops.circle.pools", "circletool.runtime"}
    assert not modules & {*kernels, "circletool.formats.tensors", "rich.console"}


def test_tensors_that_share_a_buffer_count_once():
    first = Tensor.constant("a", np.zeros(8, np.float32))
    second = Tensor("b", first.dtype, first.shape, data=first.data)
    document = summarize(Model("circle", [Graph(tensors=[first, second])]), Selection())
    assert (document["parameters"], document["parameter_bytes"]) == (8, 32)
