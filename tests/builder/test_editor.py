from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import Builder, CircletoolWarning, Editor, InputError, Interpreter, InvalidModelError, Quantization
from circletool.builder.results import Results
from circletool.ir import Metadata
from tests.support.oracles import run_oracle

EDGES = Path(__file__).parents[2] / "examples/edges.tflite"
IMAGES = np.random.default_rng(0).integers(-128, 128, (3, 8, 8, 1), np.int8)


def run(model, *inputs, **keywords):
    return Interpreter(circletool.load(model.to_bytes()), **keywords).run(*inputs)


def chain():
    """-(2 * relu(x))"""
    b = Builder()
    b.signature(outputs=["y"])
    return b.build(b.neg(b.mul(b.relu(b.input("x", (2,))), 2)))


def test_options_are_listed_and_changed():
    editor = Editor(circletool.load(EDGES))
    assert editor.options(2)["filter_height"] == 6
    editor.set_options(2, filter_height=3, stride_h=3)
    assert [editor.tensor(name).shape for name in ("strengths", "scores")] == [(1, 2, 1, 4), (2, 3)]
    assert run(editor.build(), IMAGES[:1])[0].shape == (2, 3)


@pytest.mark.parametrize("runtime", ["circletool", pytest.param("micro", marks=pytest.mark.oracle)])
def test_a_new_batch_size_gives_each_sample_its_old_result(runtime):
    model = circletool.load(EDGES)
    editor = Editor(model)
    editor.set_input_shape("image", (3, 8, 8, 1))
    edited = editor.build()
    (got,) = run(edited, IMAGES) if runtime == "circletool" else run_oracle(runtime, edited, [IMAGES])[0]
    np.testing.assert_array_equal(got, [run(model, image[None])[0][0] for image in IMAGES], strict=True)
    assert (edited.main.outputs[0].shape, model.main.outputs[0].shape) == ((3, 3), (1, 3))


@pytest.mark.parametrize(("batch", "signature"), [(5, (5, 6)), (None, (-1, 6))])
@pytest.mark.parametrize("computed", [False, True])
def test_a_reshape_follows_the_batch(batch, signature, computed):
    b = Builder()
    x = b.input("x", (1, 2, 3))
    editor = Editor(b.build(b.reshape(x, b.concatenation(b.slice(b.shape(x), [0], [1]), [6]) if computed else [1, 6])))
    editor.set_input_shape(0, (batch, 2, 3))
    model = editor.build()
    assert (model.main.outputs[0].shape_signature or model.main.outputs[0].shape) == signature
    assert run(model, np.zeros((5, 2, 3), np.float32))[0].shape == (5, 6)


@pytest.mark.parametrize("batch", [3, None])
def test_a_slice_of_the_whole_batch_stays_one(batch):
    b = Builder()
    editor = Editor(b.build(b.slice(b.input("x", (1, 4)), [0, 1], [1, -1])))
    editor.set_input_shape(0, (batch, 4))
    assert run(editor.build(), np.zeros((3, 4), np.float32))[0].shape == (3, 3)


def test_a_transposed_convolution_follows_a_fixed_batch_only():
    b = Builder()
    editor = Editor(b.build(b.transpose_conv([1, 2, 2, 1], np.ones((1, 1, 1, 1)), b.input("x", (1, 2, 2, 1)))))
    with pytest.raises(circletool.UnsupportedError, match="batch size cannot be dynamic"):
        editor.set_input_shape(0, (None, 2, 2, 1))
    editor.set_input_shape(0, (3, 2, 2, 1))
    assert editor.build().main.outputs[0].shape == (3, 2, 2, 1)


def test_a_new_shape_reaches_called_subgraphs():
    b = Builder()
    flag, x = b.input("flag", (), "bool"), b.input("x", (2,))
    branches = {"then_subgraph_index": b.subgraph(b.neg, x), "else_subgraph_index": b.subgraph(b.relu, x)}
    editor = Editor(b.build(*b.if_(flag, x, **branches)))
    editor.set_input_shape("x", (7,))
    assert [graph.outputs[0].shape for graph in editor.build().graphs] == [(7,)] * 3


def test_clone_infers_its_types_again():
    b = Builder()
    editor = Editor(b.build(b.softmax(b.pack(*[b.input("x", (2,))] * 2, axis=1), beta=0.5)))
    z = editor.input("z", (5,), "int8", Quantization(0.5, 1))
    (packed,) = editor.clone(0, z, z, z)
    (scores,) = editor.clone(1, packed)
    assert (str(packed.type), packed.quantization) == ("int8[5,3]", z.quantization)
    assert (scores.quantization, editor.options(-1)) == (Quantization(1 / 256, -128), {"beta": 0.5})


def test_clone_keeps_constants_and_scales():
    editor = Editor(circletool.load(EDGES))
    image = editor.tensor("image")
    (twin,) = editor.clone(0, editor.input("second", image.shape, image.dtype, image.quantization), stride_w=2)
    first, second = run(editor.build(editor.tensor("edges"), twin), IMAGES[:1], IMAGES[:1], signature="serving_default")
    np.testing.assert_array_equal(second, first[:, :, ::2], strict=True)


@pytest.mark.parametrize(
    ("edit", "want"),
    [
        pytest.param(lambda e: e.remove(0), [2, -6], id="remove"),
        pytest.param(lambda e: e.remove(-1), [0, 6], id="remove-last"),
        pytest.param(lambda e: e.replace(0, e.abs(e.tensor("x"))), [-2, -6], id="replace"),
        pytest.param(lambda e: e.replace(1, e.tile(e.operators[0].outputs[0], [2])), [0, -3, 0, -3], id="reshaping"),
        pytest.param(lambda e: e.replace(0, e.constant([5.0])), [-10], id="by-a-constant"),
        pytest.param(lambda e: e.reroute("x", e.add(e.tensor("x"), 2)), [-2, -10], id="insert"),
    ],
)
def test_edits(edit, want):
    model = chain()
    before, editor = model.to_bytes(), Editor(model)
    edit(editor)
    edited = editor.build()
    assert run(edited, [-1.0, 3.0], signature="serving_default")[0].tolist() == want
    assert (edited.main.outputs[0].shape, list(edited.signatures[0].outputs)) == ((len(want),), ["y"])
    assert set(edited.main.tensors) == set(edited.main.used_tensors())
    assert model.to_bytes() == before


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda e: e.set_input_shape(0, (1, 8, 8, 0)), InvalidModelError, r"operator 0 \(CONV_2D"),
        (lambda e: e.set_input_shape(0, (1, 5, 5, 1)), InvalidModelError, r"operator 2 \(AVERAGE_POOL_2D"),
        (lambda e: e.set_input_shape("edges", (1,)), InputError, "'edges' is not an input"),
        (lambda e: e.set_options(0, stride_h=4), InvalidModelError, "operator 2"),
        (lambda e: e.set_options(0, stride=2), InputError, "no option 'stride'"),
        (lambda e: e.remove(1), InputError, "which AVERAGE_POOL_2D relies on"),
        (lambda e: e.remove(5), InputError, "no operator 5"),
        (lambda e: e.replace(3, "scores"), InputError, "computed from it"),
        (lambda e: e.replace(3), InputError, "as many tensors"),
    ],
)
def test_a_failed_edit_changes_nothing(edit, error, message):
    model = circletool.load(EDGES)
    editor = Editor(model)
    with pytest.raises(error, match=message):
        edit(editor)
    assert editor.build().to_bytes() == model.to_bytes()


def test_a_built_model_is_not_changed_by_later_edits():
    editor = Editor(chain())
    first = editor.build()
    editor.set_input_shape(0, (9,))
    assert first.to_bytes() == chain().to_bytes()


@pytest.mark.parametrize("name", ["OfflineMemoryAllocation", "ONE_execution_plan_table"])
def test_only_an_edit_that_moves_memory_drops_the_plan(name):
    model = chain()
    model.metadata.append(Metadata(name, np.zeros(12, np.uint8)))
    editor = Editor(model)
    editor.set_options(1, fused_activation_function="RELU6")
    assert len(editor.build().metadata) == 1
    editor.set_input_shape(0, (9,))
    with pytest.warns(CircletoolWarning, match="memory plan"):
        assert editor.build().metadata == []


def test_tosa():
    b = Builder("tosa")
    editor = Editor(b.build(b.reduce_sum(b.abs(b.input("x", (2, 3), "int32")), axis=0)))
    editor.set_options(1, axis=1)
    editor.replace(0, editor.negate(editor.tensor("x")))
    assert isinstance(editor, Editor)
    assert not hasattr(editor, "conv_2d")
    assert run(editor.build(), [[1, 2, 3], [4, 5, 6]])[0].tolist() == [[-6], [-15]]


def test_replace_keeps_names_and_leaves_no_dead_producer():
    model = chain()
    names = [operator.outputs[0].name for operator in model.main.operators]
    editor = Editor(model)
    editor.replace(2, editor.abs(editor.tensor(names[0])))
    editor.replace(0, new := editor.square(editor.tensor("x")))
    assert editor.tensor(names[0]) is new
    edited = editor.build()
    assert [str(operator) for operator in edited.main.operators] == [f"SQUARE -> {names[0]!r}", f"ABS -> {names[2]!r}"]
    assert len(edited.main.tensors) == 3
    assert run(edited, [-2.0, 3.0], signature="serving_default")[0].tolist() == [4, 9]


def test_a_dead_producer_can_be_used_again_and_an_input_is_never_renamed():
    editor = Editor(chain())
    doubled = editor.operators[1].outputs[0]
    editor.replace(2, "x")
    assert (editor.build().main.operators, editor.build().main.outputs[0].name) == ([], "x")
    assert run(editor.build(doubled), [-1.0, 3.0])[0].tolist() == [0, 6]


def test_a_new_constant_reaches_the_shape_that_it_decides():
    b = Builder()
    editor = Editor(b.build(b.reshape(b.input("x", (6,)), b.abs(b.neg(b.neg(b.constant([2, 3])))))))
    with pytest.raises(InvalidModelError, match="RESHAPE"):
        editor.replace(0, editor.constant([4, 4]))
    editor.set_options(3)
    assert editor.operators[3].outputs[0].shape == (2, 3)
    editor.replace(0, editor.constant([3, 2]))
    assert editor.build().main.outputs[0].shape == (3, 2)


def test_a_failed_edit_restores_called_subgraphs_and_shape_constants():
    b = Builder()
    x = b.input("x", (2, 3))
    branch = b.subgraph(lambda x: b.reshape(x, [2, 3, 1]), x)
    (y,) = b.if_(b.input("flag", (), "bool"), x, then_subgraph_index=branch, else_subgraph_index=branch)
    model = b.build(b.add(y, np.ones((2, 3, 1))))
    editor = Editor(model)
    with pytest.raises(InvalidModelError, match="ADD"):
        editor.set_input_shape("x", (5, 3))
    editor.set_options(0)
    assert editor.build().to_bytes() == model.to_bytes()


@pytest.mark.parametrize("batch", [1, None])
def test_an_edit_infers_only_as_far_as_types_change(batch, monkeypatch):
    b = Builder()
    x = b.input("x", (batch, 2))
    for _ in range(30):
        x = b.relu(x)
    editor, inferred, infer = Editor(b.build(x)), [], Results.infer
    monkeypatch.setattr(Results, "infer", lambda *arguments: inferred.append(arguments[1].kind) or infer(*arguments))
    editor.remove(3)
    editor.remove(9)
    assert inferred == ["RELU", "RELU"]


@pytest.mark.parametrize(("batch", "wanted"), [(3, (12, 6)), (None, (-1, 6))])
def test_a_leading_minus_one_of_reshape_can_be_a_multiple_of_the_batch(batch, wanted):
    builder = circletool.Builder()
    editor = circletool.Editor(builder.build(builder.reshape(builder.input("x", (1, 4, 6)), [-1, 6])))
    editor.set_input_shape(0, (batch, 4, 6))
    (y,) = editor.build().main.outputs
    assert (y.shape_signature or y.shape) == wanted
