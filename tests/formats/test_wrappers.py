"""Models as people have them: in a bundle, under a title, or in a format that we only name."""

import io
import zipfile

import pytest

import circletool
from circletool import InputError, InvalidModelError
from tests.support.samples import small_network


def model(description):
    network = small_network("tflite")
    network.description = description
    return network.to_bytes()


def bundle(members):
    """MediaPipe stores the members uncompressed, after two bytes of padding."""
    file = io.BytesIO(b"\0\0")
    with zipfile.ZipFile(file, "a") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


GESTURES = bundle({"hands.task": bundle({"detector.tflite": model("inner")}), "embedder.tflite": model("outer")})


def test_a_bundle_with_one_model_opens_as_that():
    assert circletool.load(bundle({"METADATA": b"notes", "PREFILL_DECODE": model("only")})).description == "only"


@pytest.mark.parametrize(
    ("name", "found"), [("embedder.tflite", "outer"), ("detector", "inner"), ("hands.task/detector.tflite", "inner")]
)
def test_a_model_is_chosen_by_its_name(name, found):
    assert circletool.load(GESTURES, array=name).description == found


@pytest.mark.parametrize("name", [None, "tector"])
def test_otherwise_the_models_are_listed(name):
    with pytest.raises(InputError, match=r"hands\.task/detector\.tflite, embedder\.tflite"):
        circletool.load(GESTURES, array=name)


def test_any_alignment_before_the_zip_is_skipped():
    assert circletool.load(bytes(2) + bundle({"a.tflite": model("only")})).description == "only"


def test_a_zip_without_a_model_says_so():
    with pytest.raises(InvalidModelError, match="holds no model"):
        circletool.load(bundle({"labels.txt": b"cat"}))


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("nets/small.json\n\n", ""),
        ("# Modèle:\r\n", "\r\n"),
        ("The model\n\n```json\n", "```\n"),
        ("\ufefftitle\n ", ""),
        ("Model {final}\n", ""),
    ],
)
def test_json_under_a_title(above, below, tmp_path):
    small_network().save(path := tmp_path / "model.json")
    assert circletool.load((above + path.read_text() + below).encode()).to_bytes() == small_network().to_bytes()


def test_a_title_counts_in_line_numbers():
    with pytest.raises(InvalidModelError, match="on line 4"):
        circletool.load(b'title\n\n{"version": 3,\n ] }')


@pytest.mark.parametrize(
    "content",
    [
        b"module {\n  func.func @main() {}\n}",
        b'// RUN: opt\n#loc = loc("a")\nmodule attributes {tfl.schema_version = 3 : i32} {\n}',
        b"\xef\xbb\xbf\r\nfunc.func public @main(%arg0: tensor<1xf32>) {\r\n}",
        b'"builtin.module"() ({\n}) : () -> ()',
        b"ML\xefR\x0dMLIR20\0",
    ],
)
def test_mlir_is_named(content):
    with pytest.raises(InvalidModelError, match="it is an MLIR module"):
        circletool.load(content)
