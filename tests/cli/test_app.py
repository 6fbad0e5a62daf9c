import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import circletool
from circletool.cli.app import COMMANDS

EDGES = Path(__file__).parents[2] / "examples" / "edges.tflite"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes, terminals and devices")


def launch(*arguments, stdout=subprocess.PIPE, **environment):
    inherited = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    command = [sys.executable, "-m", "circletool", *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=inherited | environment, text=True)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(cli, name):
    finished = cli(name, "--help")
    assert finished.status == 0
    assert f"Example: circletool {name}" in finished.out


@pytest.mark.parametrize("arguments", [(), ("--help",), ("-h", "dump")])
def test_the_list_of_commands(cli, arguments):
    printed = cli(*arguments).out
    assert [name for name in COMMANDS if f" {name} " not in printed] == []


def test_version(cli):
    assert cli("--version").out.startswith(f"circletool {version('circletool')}\nback end: ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("dunp", "x"), "'dump'"),
        (("dump",), "MODEL"),
        (("dump", "x", "--jsn"), "--json"),
        (("run", "x", "--seed", "many"), "--seed"),
        (("--limit", "speed=1", "dump", "x"), "tensor_bytes"),
        (("dump", "no\x1b[2Jsuch.tflite"), r"no\x1b[2Jsuch.tflite: cannot read"),
    ],
)
def test_a_usage_error_is_one_line(cli, arguments, cause):
    finished = cli(*arguments)
    assert (finished.status, finished.out, finished.err.count("\n")) == (2, "", 1)
    assert finished.err.startswith("error: ")
    assert cause in finished.err


def test_a_limit_can_be_changed(cli):
    assert "past the limit of 8" in cli("--limit", "tensor_bytes=8", "run", EDGES, "--seed", 0).err


def test_completion(cli, monkeypatch):
    words = {"_CIRCLETOOL_COMPLETE": "complete_bash", "COMP_WORDS": "circletool run --num", "COMP_CWORD": "2"}
    for name, value in words.items():
        monkeypatch.setenv(name, value)
    assert cli().out.split() == ["--numerics"]


def test_an_interrupt_is_quiet_and_loses_nothing(cli, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    (tmp_path / "old.circle").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", interrupt)
    finished = cli("convert", EDGES, tmp_path / "old.circle")
    assert (finished.status, finished.err) == (130, "")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@posix_only
@pytest.mark.parametrize(("command", "status"), [("dump", 0), ("verify", 1)])
def test_a_closed_pipe_is_quiet_and_keeps_the_status(tmp_path, command, status):
    model = circletool.load(EDGES)
    model.main.operators[0].options["stride_w"] = 0
    model.save(tmp_path / "bad.tflite")
    reader, writer = os.pipe()
    os.close(reader)
    finished = launch(command, tmp_path / "bad.tflite", stdout=writer, PYTHONUNBUFFERED="1" * status)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (status, "")


@pytest.mark.parametrize(("stream", "model", "status"), [("stdout", EDGES, 0), ("stderr", "missing.tflite", 2)])
def test_a_closed_stream_is_quiet_and_keeps_the_status(stream, model, status):
    script = f"import sys; sys.{stream} = None; from circletool.cli import main; main()"
    finished = subprocess.run([sys.executable, "-c", script, "dump", model], capture_output=True)
    assert (finished.returncode, finished.stdout, finished.stderr) == (status, b"", b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line():
    with Path("/dev/full").open("w") as full:
        finished = launch("dump", EDGES, stdout=full)
    assert (finished.returncode, finished.stderr) == (2, "error: cannot write the output: No space left on device\n")


def test_text_that_the_terminal_cannot_encode(tmp_path):
    model = circletool.load(EDGES)
    model.main.inputs[0].name = "größe"
    model.save(tmp_path / "named.tflite")
    assert r"gr\xf6\xdfe" in launch("dump", tmp_path / "named.tflite", PYTHONIOENCODING="ascii").stdout


@posix_only
@pytest.mark.parametrize(("environment", "is_styled"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_no_color(environment, is_styled):
    screen, terminal = os.openpty()
    launch("dump", EDGES, "--summary", stdout=terminal, TERM="xterm", **environment)
    printed = os.read(screen, 2**16)
    os.close(screen)
    os.close(terminal)
    assert (b"\x1b[" in printed) == is_styled
