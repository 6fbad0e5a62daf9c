"""Output paths are checked before the work starts, and an interrupted command leaves nothing behind."""

import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool.formats import files
from tests.support.samples import small_network

FILE_COMMANDS = {
    "convert model.circle": ".circle",
    "extract model.circle --ops 0 -o": ".circle",
    "plan model.circle -o": ".circle",
    "plan model.circle --plot": ".png",
    "run model.circle --seed 0 -o": ".npz",
    "verify model.circle --resolver": ".h",
    "compare model.circle --against litert --plot": ".png",
    "test . --junit": ".xml",
}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_network().save("model.circle")


@pytest.mark.parametrize(("command", "suffix"), FILE_COMMANDS.items())
def test_a_bad_output_path_is_refused_before_any_result(cli, command, suffix):
    Path(f"folder{suffix}").mkdir()
    Path(f"loop{suffix}").symlink_to(f"loop{suffix}")
    (kept := Path(f"read-only{suffix}")).write_bytes(b"old")
    kept.chmod(0o444)
    for name in ("missing/out", "model.circle/out", "folder", "loop", "read-only"):
        done = cli(*command.split(), name + suffix)
        assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
        assert done.err.startswith(f"error: {name}{suffix}: cannot write: ")
    assert kept.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("convert empty out.onnx", "the suffix must name a format"),
        ("extract empty --ops 0 -o out", "the suffix must name a format"),
        ("testgen empty -o model.circle/tests", "cannot write: Not a directory"),
        ("compare empty --against litert --case model.circle", "cannot write: Not a directory"),
    ],
)
def test_the_output_is_checked_before_the_model_is_read(cli, command, message):
    Path("empty").touch()
    assert message in cli(*command.split()).err


@pytest.mark.parametrize("command", ["dump", "verify", "run model.circle -i", "test", "diff model.circle"])
def test_an_input_that_is_a_loop_of_links_gives_one_line(cli, command):
    Path("loop").symlink_to("loop")
    done = cli(*command.split(), "loop")
    assert (done.status, done.err.count("\n")) == (2, 1)


def convert_after(preparation):
    script = f"import os, signal, sys\n{preparation}\nfrom circletool.cli import main\nmain()"
    command = [sys.executable, "-c", script, "convert", "model.circle", "out.tflite"]
    done = subprocess.run(command, capture_output=True, check=False)
    assert (done.stderr, [path.name for path in Path().iterdir()]) == (b"", ["model.circle"])
    return done.returncode


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_sigterm_leaves_no_temporary_file():
    assert convert_after("os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)") == 128 + signal.SIGTERM


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_ctrl_c_while_numpy_is_imported_is_quiet():
    preparation = (
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "sys.addaudithook(lambda e, a: e == 'import' and a[0] == 'numpy' and signal.raise_signal(signal.SIGINT))"
    )
    assert convert_after(preparation) == -signal.SIGINT


def test_ctrl_c_while_the_package_is_imported_is_quiet():
    program = """
import sys, _circletool_launcher
def interrupt(event, arguments):
    if event == "import" and arguments[0] == "circletool.limits":
        raise KeyboardInterrupt
sys.addaudithook(interrupt)
_circletool_launcher.main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (130, b"")


def wide_model():
    b = circletool.Builder("tflite")
    weights = b.constant(np.arange(2**20 + 1, dtype=np.float32), name="w")
    return b.build(b.mul(b.add(b.input("x", (1,)), weights), np.ones(2**20 + 1, np.float32)))


def test_an_in_place_save_first_closes_the_mapping(monkeypatch):
    """Windows refuses to replace a file that is mapped."""
    monkeypatch.setattr(files, "_MAP_FROM", 1)
    model = wide_model()
    model.metadata.append(circletool.Metadata("note", np.frombuffer(b"text", np.uint8)))
    Path("wide.tflite").write_bytes(data := model.to_bytes() + b"checksum")
    model, mapped = circletool.load("wide.tflite"), []
    assert files.mappings_of_file("wide.tflite")
    monkeypatch.setattr(os, "fsync", lambda _: mapped.append(files.mappings_of_file("wide.tflite")))
    model.save("wide.tflite")
    assert (mapped, Path("wide.tflite").read_bytes()) == ([[]], data)


def test_saving_does_not_copy_the_weights():
    model = wide_model()
    tracemalloc.start()
    model.save("wide.tflite")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20
    root = circletool.schema.tflite.Model.GetRootAs(data := Path("wide.tflite").read_bytes())
    stored = root.Buffers(1).DataAsNumpy()
    np.testing.assert_array_equal(stored.view(np.float32), np.arange(2**20 + 1))
    assert (stored.ctypes.data - np.frombuffer(data, np.uint8).ctypes.data) % 16 == 0
