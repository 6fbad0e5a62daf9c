import json
import re
from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import Builder, Signature

EDGES = Path(__file__).parents[2] / "examples" / "edges.tflite"
COMMANDS = {
    "run": [],
    "compare": ["--against", EDGES],
    "testgen": ["-o", "cases"],
    "bench": ["--seconds", 0.001],
}
SHARED = {"--input", "--seed", "--quantize", "--bytes", "--pixels", "--resize", "--signature", "--subgraph"}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flags(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


@pytest.mark.parametrize("name", COMMANDS)
def test_advice_names_only_options_of_the_command(cli, name):
    offered = flags(cli(name, "--help").out)
    assert offered >= SHARED
    np.save("several.npy", np.zeros((3, 1, 8, 8, 1), np.int8))
    Path("rows.csv").write_text(("1," * 63 + "1\n") * 3)
    Path("bytes.txt").write_text("0xff, " * 64)
    Path("reals.bin").write_bytes(bytes(256))
    Path("folder").mkdir()
    advised = set()
    for source in ("several.npy", "rows.csv", "bytes.txt", "reals.bin", "folder"):
        finished = cli(name, EDGES, *COMMANDS[name], "-i", source)
        assert finished.status == 2
        advised |= flags(finished.err)
    assert advised == {"--bytes", "--quantize", "--batch"} & offered
    assert cli(name, EDGES, *COMMANDS[name], "-i", "bytes.txt", "--bytes").status == 0
    assert cli(name, EDGES, *COMMANDS[name], "-i", "reals.bin", "--quantize").status == 0


def test_no_option_is_advised_for_a_file_that_it_does_not_apply_to(cli):
    Path("reals.bin").write_bytes(bytes(12))
    Path("dump").mkdir()
    Path("dump/output0.csv").write_text("0.5,0.5,0.5")
    values = ",".join(map(str, EDGES.read_bytes()))
    Path("two.h").write_text("".join(f"unsigned char {name}[] = {{{values}}};\n" for name in "ab"))
    for arguments, cause in [
        (("run", EDGES, "--seed", 0, "--expect", "reals.bin"), "size of float32 data"),
        (("compare", EDGES, "--seed", 0, "--against", "dump"), "not a whole number"),
        (("diff", EDGES, "two.h"), "several arrays"),
    ]:
        message = cli(*arguments).err
        assert cause in message
        assert not flags(message)


def save_two_graphs(path, order="ba", operator="sub"):
    """The main graph negates. The signature "minus" is subgraph 1, and computes a - b."""
    first, second = Builder(), Builder()
    model = first.build(first.neg(first.input("x", (2,))))
    graph = second.build(getattr(second, operator)(second.input("p", (2,)), second.input("q", (2,)))).main
    model.graphs.append(graph)
    named = dict(zip("ab", graph.inputs, strict=True))
    model.signatures = [Signature("minus", 1, {name: named[name] for name in order}, {"y": graph.outputs[0]})]
    model.save(path)


@pytest.mark.parametrize(
    "choice",
    [("--signature", "minus", "-i", "a=5,7", "-i", "b=1,2"), ("--subgraph", 1, "-i", "5,7", "-i", "1,2")],
    ids=["signature", "subgraph"],
)
def test_testgen_and_compare_use_the_chosen_graph(cli, choice):
    save_two_graphs("two.circle")
    save_two_graphs("reordered.circle", order="ab")
    save_two_graphs("adds.circle", operator="add")
    assert cli("testgen", "two.circle", "-o", "cases", *choice).status == 0
    (case,) = circletool.testing.load_cases("cases")
    assert case.expected[0].tolist() == [4, 5]
    case.check()

    assert cli("run", "two.circle", "--trace", "layers.npz", *choice).status == 0
    for against, status in {"layers.npz": 0, "litert": 0, "reordered.circle": 0, "adds.circle": 1}.items():
        finished = cli("compare", "two.circle", "--against", against, "--json", *choice)
        assert (finished.status, json.loads(finished.out)["layers"][-1]["kind"]) == (status, "SUB")
    Path("layers.bin").write_bytes(bytes(8))
    assert "main graph only" in cli("compare", "two.circle", "--against", "layers.bin", *choice).err


def test_run_takes_the_shared_tolerances(cli):
    command = ("run", EDGES, "-i", EDGES.with_name("vertical.csv"), "--expect", "-98,88,-118")
    assert [cli(*command, "--int-atol", lsb).status for lsb in (0, 1)] == [1, 0]
