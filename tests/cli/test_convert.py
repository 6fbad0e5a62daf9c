import shutil
from pathlib import Path

import pytest

import circletool

EDGES = Path(__file__).parents[2] / "examples" / "edges.tflite"


@pytest.mark.parametrize("suffix", [".circle", ".TFLITE", ".json", ".h", ".cc"])
def test_there_and_back(cli, tmp_path, suffix):
    assert cli("convert", EDGES, tmp_path / f"there{suffix}").status == 0
    assert cli("convert", tmp_path / f"there{suffix}", tmp_path / "back.tflite").status == 0
    assert (tmp_path / "back.tflite").read_bytes() == circletool.load(EDGES).to_bytes()


def test_a_c_array_of_the_other_format(cli, tmp_path):
    cli("convert", EDGES, tmp_path / "model.h", "--format", "circle")
    assert circletool.load(tmp_path / "model.h").format == "circle"
    assert "contradicts" in cli("convert", EDGES, tmp_path / "model.tflite", "--format", "circle").err


def test_a_c_array_takes_a_name(cli, tmp_path):
    assert cli("convert", EDGES, tmp_path / "model.cc", "--name", "kws").status == 0
    assert all("g_kws_len" in (tmp_path / name).read_text() for name in ("model.cc", "model.h"))
    assert "only a C array" in cli("convert", EDGES, tmp_path / "model.circle", "--name", "kws").err


def test_in_place(cli, tmp_path):
    path = shutil.copy(EDGES, tmp_path / "model.circle")
    assert cli("convert", path, path).status == 0
    assert circletool.load(path).format == "circle"


@pytest.mark.parametrize("name", ["model.onnx", "model.circle"])
def test_a_refusal_leaves_the_old_file(cli, tmp_path, name):
    (tmp_path / name).write_bytes(b"old")
    assert cli("convert", EDGES, tmp_path / name, "--allow-inexact").status == 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
