"""What follows the FlatBuffer: NPU code, and bytes of unknown purpose."""

import warnings

import numpy as np
import pytest
from flatbuffers import flexbuffers

import circletool
from circletool import CircletoolWarning, UnsupportedError
from circletool.formats.circle import binary
from circletool.formats.flatbuffer import UnknownField, decode, load_schema
from circletool.formats.flatbuffer.json_form import tree_to_json
from tests.support.samples import labels_zip, small_network, tosa_network

FIRST, SECOND = b"first partition" * 9, b"\0second partition\0"


def compiled(*codes, start=2048):
    """An ABS, then a DISPATCH_OP for each piece of code, which lies at a multiple of 256 after the FlatBuffer."""
    b, tail = circletool.Builder("tflite"), b""
    model = b.build(b.abs(b.input("x", (2,))))
    graph = model.main
    for index, code in enumerate(codes):
        options = {"bytecode_offset": start + len(tail), "bytecode_size": len(code), "name": f"Partition_{index}"}
        graph.tensors.append(y := circletool.Tensor(f"y{index}", circletool.DType.FLOAT32, (2,)))
        packed = bytes(flexbuffers.Dumps(options))
        graph.operators.append(circletool.Operator("CUSTOM:DISPATCH_OP", [*graph.outputs], [y], custom_options=packed))
        graph.outputs, tail = [y], tail + code.ljust(256, b"\0")
    return model.to_bytes().ljust(start, b"\0") + tail


def code_in(data):
    """What LiteRT would find by following each operator's options."""
    operators = circletool.load(data).main.operators
    found = [flexbuffers.Loads(op.custom_options) for op in operators if op.kind == "CUSTOM:DISPATCH_OP"]
    assert all(options["bytecode_offset"] % 256 == 0 for options in found)
    return {options["name"]: data[options["bytecode_offset"] :][: options["bytecode_size"]] for options in found}


@pytest.mark.parametrize("suffix", [".tflite", ".circle", ".cc"])
@pytest.mark.parametrize("description", ["", "long" * 20_000], ids=["shorter", "longer"])
def test_npu_code_follows_its_operator(suffix, description, tmp_path):
    model = circletool.load(compiled(FIRST, SECOND))
    model.description, model.archive = description, labels_zip()
    model.save(path := tmp_path / f"model{suffix}")
    saved = circletool.load(path)
    data = saved.to_bytes() if suffix == ".cc" else path.read_bytes()
    assert code_in(data) == {"Partition_0": FIRST, "Partition_1": SECOND}
    assert (saved.to_bytes(), saved.archive, circletool.diff(model, saved, strict=True)) == (data, labels_zip(), [])


def test_npu_code_follows_buffers_that_are_outside_the_flatbuffer(monkeypatch):
    model = circletool.load(compiled(FIRST))
    model.main.tensors.append(circletool.Tensor.constant("w", small_network().main.tensors[1].values()))
    monkeypatch.setattr(binary, "MOST_INLINE_BYTES", 0)
    assert code_in(model.to_bytes()) == {"Partition_0": FIRST}


def test_a_recipe_does_not_lose_npu_code(tmp_path):
    with pytest.raises(UnsupportedError, match="NPU code"):
        circletool.load(compiled(FIRST)).save(tmp_path / "model.recipe")


def test_edits_keep_the_code_of_the_operators_that_remain():
    model = circletool.load(compiled(FIRST, SECOND))
    editor = circletool.Editor(model)
    editor.remove(0)
    assert code_in(editor.build().to_bytes()) == {"Partition_0": FIRST, "Partition_1": SECOND}
    piece = circletool.extract(model, [2]).to_bytes()
    assert (code_in(piece), FIRST in piece) == ({"Partition_1": SECOND}, False)


def test_diff_compares_the_code_and_not_its_offset():
    model = circletool.load(compiled(FIRST))
    assert circletool.diff(model, circletool.load(compiled(FIRST, start=4096)), strict=True) == []
    (difference,) = circletool.diff(model, circletool.load(compiled(FIRST.upper())))
    assert (difference.aspect, difference.message) == ("weights", "other NPU code (135 -> 135 bytes)")


def test_forms_that_cannot_hold_the_code_are_refused(tmp_path):
    model = circletool.load(compiled(FIRST))
    for write in (model.to_object, lambda: model.save(tmp_path / "model.json")):
        with pytest.raises(UnsupportedError, match="cannot hold the NPU code"):
            write()
    assert list(tmp_path.iterdir()) == []


def test_forms_that_have_lost_the_code_are_refused():
    data = compiled(FIRST)
    text = tree_to_json(decode(data, schema := load_schema("tflite"))[0], schema)
    for source in (circletool.schema.tflite.ModelT.InitFromPackedBuf(data, 0), text.encode()):
        with pytest.raises(UnsupportedError, match="cannot hold the NPU code"):
            circletool.load(source)


def test_verify_finds_code_that_was_cut_off():
    findings = circletool.verify(circletool.load(compiled(FIRST)[:2100]))
    assert [(f.code, f.operator) for f in findings if f.severity == "error"] == [("npu-code", 1)]


def test_unknown_bytes_keep_their_offset_if_they_can():
    data = small_network().to_bytes() + bytes(40) + b"signed by the vendor\0"
    assert circletool.load(data).to_bytes() == data
    model = circletool.load(data)
    model.description = "long" * 100
    with pytest.warns(CircletoolWarning, match="kept, but moved from offset"):
        moved = model.to_bytes()
    assert moved.endswith(b"signed by the vendor\0")
    assert circletool.diff(model, circletool.load(moved), strict=True) == []


def test_unknown_bytes_never_vanish_in_silence(cli, tmp_path):
    (path := tmp_path / "model.circle").write_bytes(small_network().to_bytes() + b"checksum")
    model = circletool.load(path)
    assert "bytes of unknown purpose" in cli("dump", path).out
    assert [d.aspect for d in circletool.diff(model, small_network())] == ["structure"]
    for lose in (model.to_object, lambda: model.save(tmp_path / "model.json"), lambda: circletool.extract(model, [0])):
        with pytest.warns(CircletoolWarning, match="bytes of unknown purpose .* left out"):
            lose()


@pytest.mark.parametrize("suffix", ["tosa", "recipe"])
def test_a_form_that_holds_only_the_graphs_says_what_it_leaves_out(suffix, tmp_path):
    b = circletool.Builder("tflite")
    model = circletool.load(b.build(b.abs(b.input("x", (2,)))).to_bytes() + b"checksum")
    model.archive = labels_zip()
    model.metadata = [circletool.Metadata(f"vendor {index}", np.uint8([1])) for index in range(9)]
    with pytest.warns(CircletoolWarning) as caught:
        model.save(tmp_path / f"model.{suffix}")
    said = " ".join(str(warning.message) for warning in caught)
    assert all(part in said for part in ("8 bytes of unknown purpose", "appended zip", "'vendor 0'"))


def test_bytes_after_a_tosa_graph_are_reported():
    with pytest.warns(CircletoolWarning, match="follow the TOSA graph"):
        circletool.load(tosa_network().to_bytes() + b"checksum")


def test_zeros_are_padding():
    with warnings.catch_warnings(action="error"):
        assert circletool.load(small_network().to_bytes() + bytes(100)).to_bytes() == small_network().to_bytes()


def test_a_recipe_does_not_lose_velas_plan(tmp_path):
    b = circletool.Builder("tflite")
    model = circletool.plan(b.build(b.abs(b.input("x", (2,))))).embed()
    model.main.operators[0].kind = "CUSTOM:ethos-u"
    with pytest.raises(UnsupportedError, match="Vela's memory plan"):
        model.save(tmp_path / "model.recipe")


def test_a_newer_field_of_the_model_does_not_vanish_in_silence(tmp_path):
    b = circletool.Builder("tflite")
    model = b.build(b.abs(b.input("x", (2,))))
    model.extras["#25"] = UnknownField(b"\7", may_be_offset=False)
    with pytest.warns(CircletoolWarning, match="newer than our schema"):
        model.to_tosa()
    with pytest.raises(UnsupportedError, match="newer than our schema"):
        model.save(tmp_path / "model.recipe")


def test_weights_in_another_file_are_not_called_unwritten():
    b = circletool.Builder("tflite")
    model = b.build(b.add(b.input("x", (2,)), weights := b.constant(np.float32([1, 2]))))
    weights = model.main.tensor(weights.name)
    weights.data, weights.extras = None, {"external_buffer": 1}
    assert [finding.code for finding in circletool.verify(model)] == ["unreadable-constant"]
