"""After an edit, each metadata entry is still right, or is dropped with a warning."""

import warnings

import numpy as np
import pytest

import circletool
from circletool import CircletoolWarning, Metadata, UnsupportedError
from circletool.formats.flatbuffer import UnknownField, decode, encode, load_schema

BY_OPERATOR = {"model_control_dependencies", "rtmeta", "ONE_op_table", "ONE_execution_plan_table", "CIRCLE_TRAINING"}
BY_INTERFACE = {"TFLITE_METADATA", "signature_defs_metadata"}
BY_TYPE = {"min_runtime_version", "CONVERSION_METADATA", "reduced_precision_support"}
ALL = BY_OPERATOR | BY_INTERFACE | BY_TYPE | {"ONE_source_table", "debug_metadata", "the vendor's"}


def with_metadata(names=ALL):
    b = circletool.Builder("tflite")
    model = b.build(b.tanh(b.relu(b.fully_connected(b.input("x", (1, 4)), np.eye(4), np.zeros(4)))))
    model.metadata = [Metadata(name, np.frombuffer(b"2.9.0\0\0\0", np.uint8)) for name in sorted(names)]
    return circletool.load(model.to_bytes())


def edited(change):
    def edit(model):
        change(editor := circletool.Editor(model))
        return editor.build()

    return edit


def without_an_editor(model):
    first, second, third = model.main.operators
    model.main.operators, third.inputs = [first, third], second.inputs
    return model


@pytest.mark.parametrize(
    ("edit", "dropped"),
    [
        pytest.param(edited(lambda e: None), set(), id="nothing"),
        pytest.param(edited(lambda e: e.remove(1)), BY_OPERATOR, id="remove"),
        pytest.param(without_an_editor, BY_OPERATOR, id="remove-directly"),
        pytest.param(
            edited(lambda e: e.replace(1, e.gelu(e.operators[1].inputs[0]))),
            BY_OPERATOR | {"min_runtime_version"},
            id="newer-operator",
        ),
        pytest.param(edited(lambda e: e.set_input_shape(0, (5, 4))), {"ONE_execution_plan_table"}, id="batch"),
        pytest.param(
            lambda model: circletool.extract(model, [0]), BY_OPERATOR | BY_INTERFACE | {"the vendor's"}, id="extract"
        ),
        pytest.param(
            lambda model: circletool.quantize(model, [np.float32([[1, -1, 2, 0]])]),
            BY_INTERFACE | BY_TYPE | {"ONE_execution_plan_table"},
            id="quantize",
        ),
    ],
)
def test_each_entry_is_right_or_dropped_with_a_warning(edit, dropped):
    with warnings.catch_warnings(record=True, action="always") as caught:
        saved = circletool.load(edit(with_metadata()).to_bytes())
    assert ALL - {entry.name for entry in saved.metadata} == dropped
    assert {name for name in ALL if any(name in str(warning.message) for warning in caught)} == dropped


def test_dump_shows_text_and_hides_unset_options(cli, tmp_path):
    with_metadata({"min_runtime_version"}).save(path := tmp_path / "model.tflite")
    shown = cli("dump", path).out
    assert "min_runtime_version (2.9.0)" in shown
    assert "keep_num_dims=false" in shown
    assert "quantized_bias_type" not in shown


def changed(change):
    tree, _ = decode(with_metadata({"note"}).to_bytes(), schema := load_schema("tflite"))
    change(tree)
    return circletool.load(encode(tree, schema))


def test_an_edit_warns_of_the_unused_buffers_that_it_drops():
    model = changed(lambda tree: tree["buffers"].append({"data": b"orphan"}))
    assert b"orphan" in model.to_bytes()
    with pytest.warns(CircletoolWarning, match="6 bytes in buffers that no tensor"):
        edited(lambda e: e.remove(1))(model)


@pytest.mark.parametrize(
    ("table", "saves"),
    [
        pytest.param(lambda tree: tree["subgraphs"][0]["operators"][1], True, id="Operator"),
        pytest.param(lambda tree: tree["subgraphs"][0], True, id="SubGraph"),
        pytest.param(lambda tree: tree["subgraphs"][0]["tensors"][1], True, id="Tensor"),
        pytest.param(lambda tree: tree["operator_codes"][0], False, id="OperatorCode"),
        pytest.param(lambda tree: tree["buffers"][1], False, id="Buffer"),
    ],
)
def test_a_newer_field_refuses_the_run_and_is_never_dropped(table, saves):
    model = changed(lambda tree: table(tree).update({"#20": UnknownField(b"\1", may_be_offset=False)}))
    if saves:
        model = circletool.load(model.to_bytes())
    else:
        with pytest.raises(UnsupportedError, match="cannot be copied"):
            model.to_bytes()
    assert [finding.code for finding in circletool.verify(model)] == ["unknown-field"]
    assert circletool.diff(model, with_metadata({"note"}))
    with pytest.raises(UnsupportedError, match="newer than our schema"):
        circletool.Interpreter(model)


def test_a_stale_signature_is_a_warning_and_the_graph_runs():
    model = with_metadata(())
    model.signatures = [circletool.Signature("serve", 0, {"x": model.main.inputs[0]}, {"y": model.main.tensors[1]})]
    assert [(finding.severity, finding.code) for finding in circletool.verify(model)] == [("warning", "signature")]
    assert circletool.Interpreter(model).run(np.zeros((1, 4), np.float32))[0].tolist() == [[0] * 4]


@pytest.mark.parametrize(("shape", "rows"), [([-1, 4], 15), ([-1, 12], 5), ([-1, 2, 2], 15)])
def test_a_leading_minus_one_of_reshape_stays_inferred(shape, rows):
    b = circletool.Builder("tflite")
    editor = circletool.Editor(b.build(b.reshape(b.input("x", (None, 3, 4)), shape)))
    editor.set_input_shape(0, (5, 3, 4))
    assert editor.build().main.outputs[0].shape == (rows, *shape[1:])
