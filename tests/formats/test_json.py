import json
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import circletool
from circletool import CircletoolWarning, InvalidModelError, Quantization, UnsupportedError
from circletool.formats.circle.json_file import to_json
from scripts.generate_bindings import assemble
from tests.support.samples import labels_zip, odd_model, small_network


@pytest.mark.parametrize("format", ["circle", "tflite"])
def test_json_is_strict_and_loses_nothing(format, tmp_path):
    model = odd_model(format)
    with pytest.raises(UnsupportedError, match="not UTF-8"):
        model.save(tmp_path / "model.JSON")
    model.main.inputs[0].name = 'é "\N{ROCKET}"\n\0'
    model.save(tmp_path / "model.JSON")
    json.loads((tmp_path / "model.JSON").read_text(), parse_constant=pytest.fail)
    assert circletool.load(tmp_path / "model.JSON").to_bytes() == model.to_bytes()


@given(st.lists(st.floats(width=32, allow_nan=False), min_size=1))
@example([np.nan, -np.nan, -0.0, 7.038531e-26, 1e-45])
def test_every_float32_bit_survives(scales):
    model = small_network()
    model.main.inputs[0].quantization = Quantization(scales)
    assert (
        circletool.load(to_json(model).encode()).main.inputs[0].quantization.scales.tobytes()
        == np.float32(scales).tobytes()
    )


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda text: "\ufeff" + text.replace("\n", "\r\n"), id="bom-and-crlf"),
        pytest.param(lambda text: text.replace("  ", "\t\u00a0"), id="tabs-and-non-breaking-spaces"),
        pytest.param(
            lambda text: "// a model\n/* it's: mine */" + text.replace("\n}", ",\n}"), id="comments-and-commas"
        ),
        pytest.param(lambda text: text.replace('"subgraphs"', "subgraphs").replace('"RELU"', "RELU"), id="bare-words"),
        pytest.param(
            lambda text: text.replace('"RELU"', "1").replace('"stride_w": 2', '"stride_w": 0X2'), id="numbers"
        ),
        pytest.param(lambda text: text.replace('"RELU"', '"relu"'), id="lower-case-enum"),
    ],
)
def test_json_as_people_edit_it(edit):
    assert circletool.load(edit(to_json(small_network())).encode()).to_bytes() == small_network().to_bytes()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"stride_w": 2', '"stride_x": 2', r"operators\[1\].builtin_options: .* no field 'stride_x'; did you mean"),
        ('"stride_w": 2', '"stride_w": 2.5', r"stride_w: 2.5 is not a valid int32"),
        ('"RELU"', '"SWISH"', "'SWISH' is not a valid ActivationFunctionType"),
        ('"shape": [4]', '"shape": [4, 3000000000]', r"shape\[1\]: 3000000000"),
        ('"shape": [4]', '"shape": 4', r"expected \[...\]"),
        ('"subgraphs": [', '"subgraphs": [;', r"on line \d+, found ';'"),
        ('"SOFTMAX"', '"LOGISTIC"', "builtin_code is LOGISTIC, but deprecated_builtin_code says SOFTMAX"),
        ('"CONV_2D"', '"ADD"', "builtin_code is ADD, but"),
        ('"subgraphs"', '"graphs"', "not a model"),
        ('"buffers": [\n    {}', '"buffers": [{"offset": 64, "size": 8}', "not in this JSON"),
    ],
)
def test_mistakes_are_placed(old, new, message):
    with pytest.raises(InvalidModelError, match=message):
        circletool.load(to_json(small_network()).replace(old, new).encode())


def test_nesting_is_limited():
    with pytest.raises(UnsupportedError, match="text_nesting"):
        circletool.load(b'{"subgraphs": ' + b"[" * 100_000)


def test_the_zip_that_json_cannot_hold_is_named():
    model = small_network()
    model.archive = labels_zip()
    with pytest.warns(CircletoolWarning, match="appended zip"):
        to_json(model)


@pytest.mark.oracle
@pytest.mark.parametrize("format", ["circle", "tflite"])
def test_flatc_reads_our_json_and_we_read_its(format, tmp_path):
    flatc, schema = Path(sysconfig.get_path("scripts"), "flatc"), tmp_path / f"{format}.fbs"
    schema.write_text(assemble(format))
    model = odd_model(format)
    model.main.inputs[0].name = "x"
    model.save(tmp_path / "ours.json")
    subprocess.run([flatc, "--no-warnings", "--binary", schema, "ours.json"], cwd=tmp_path, check=True)
    # flatc leaves out a float that compares equal to its default.
    model.main.operators[-1].options["alpha"] = 0.0
    assert circletool.load(tmp_path / "ours.bin").to_bytes() == model.to_bytes()
    small_network(format).save(tmp_path / f"theirs.{format}")
    command = [flatc, "--no-warnings", "--json", "--defaults-json", schema, "--", f"theirs.{format}"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert circletool.load(tmp_path / "theirs.json").to_bytes() == small_network(format).to_bytes()
