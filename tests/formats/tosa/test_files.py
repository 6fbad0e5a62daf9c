import json

import numpy as np
import pytest

import circletool
from circletool import CircletoolWarning, Interpreter, InvalidModelError, UnsupportedError

BARE_KEYS = b"""{ // as flatc writes it
  version: {_major: 0, _minor: 80, _patch: 0},
  regions: [{name: "main", blocks: [{
    name: "main",
    operators: [
      {op: "CONST", attribute_type: "NONE", inputs: [], outputs: ["rows"]},
      {op: "GATHER", attribute_type: "NONE", inputs: ["x", "rows"], outputs: ["y"]},
    ],
    tensors: [
      {name: "x", shape: [1, 3, 1], type: "INT8", data: [9, 9, 9]},
      {name: "rows", shape: [1, 1], type: "INT32", data: [2, 0, 0, 0, 0, 0, 0, 0]},
      {name: "y", shape: [1, 1, 1], type: "INT8"},
    ],
    inputs: ["x"], outputs: ["y"],
  }]}]
}"""


def tensor(name, type, shape, values=None, **fields):
    data = {} if values is None else {"data": list(values.tobytes())}
    return {"name": name, "type": type, "shape": shape} | data | fields


def operator(op, inputs, outputs, table=None, /, **attribute):
    stored = {"attribute_type": f"{table}Attribute", "attribute": attribute} if table else {}
    return {"op": op, "inputs": inputs.split(), "outputs": outputs.split()} | stored


def load(tensors, *operators, version=(0, 80)):
    """The graph goes from "x" to "y"."""
    constants = [operator("CONST", "", entry["name"]) for entry in tensors if "data" in entry]
    block = {
        "name": "main",
        "tensors": tensors,
        "operators": [*constants, *operators],
        "inputs": ["x"],
        "outputs": ["y"],
    }
    document = {
        "version": {"_major": version[0], "_minor": version[1]},
        "regions": [{"name": "main", "blocks": [block]}],
    }
    return circletool.load(json.dumps(document).encode())


def upgraded(op, table, x, want, /, **attribute):
    names = {"int8": "INT8", "int16": "INT16", "int32": "INT32", "int64": "SHAPE", "float16": "FP16"}
    tensors = [tensor(name, names[array.dtype.name], list(array.shape)) for name, array in (("x", x), ("y", want))]
    return pytest.param(tensors, operator(op, "x", "y", table, **attribute), x, want, id=op)


def fp32(number):
    return list(np.float32(number).tobytes())


def test_flatc_json_runs_and_constants_are_tensors():
    model = circletool.load(BARE_KEYS)
    assert [operator.kind for operator in model.main.operators] == ["GATHER"]
    assert circletool.verify(model) == []
    assert Interpreter(model).run([[[4], [5], [6]]])[0].tolist() == [[[6]]]


@pytest.mark.parametrize("suffix", [".tosa", ".json"])
def test_saving_again_changes_nothing(tmp_path, suffix):
    first, second = tmp_path / f"first{suffix}", tmp_path / f"second{suffix}"
    circletool.load(BARE_KEYS).save(first)
    circletool.load(first).save(second)
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(("tensors", "old", "x", "want"), [
    upgraded("NEGATE", "Negate", np.int8([10]), np.int8([-2]), input1_zp=3, output_zp=5),
    upgraded("CLAMP", "Clamp", np.float16([-9, 9]), np.float16([-0.1, 6]), min_fp=fp32(-0.1), max_fp=fp32(6)),
    upgraded("PAD", "Pad", np.float16([1]), np.float16([0.5, 1]), padding=[1, 0], pad_const_fp=fp32(0.5)),
    upgraded("RESHAPE", "Reshape", np.int8([1, 2]), np.int8([[1], [2]]), new_shape=[-1, 1]),
    upgraded("SLICE", "Slice", np.int8([1, 2, 3]), np.int8([2]), start=[1], size=[1]),
    upgraded("TABLE", "Table", np.int8([-128]), np.int8([127]), table=list(range(127, -129, -1))),
    upgraded("DIM", "Axis", np.int8([[1, 2, 3]]), np.array(3, np.int64), axis=1),
    upgraded("RESCALE", "Rescale", np.int8([-1]), np.int16([55]), input_zp=200, multiplier=[2**30], shift=[30],
             scale32=True, input_unsigned=True),
])  # fmt: skip
def test_0_80_is_upgraded(tensors, old, x, want):
    model = load(tensors, old)
    for each in (model, circletool.load(model.to_bytes())):
        np.testing.assert_array_equal(Interpreter(each).run(x)[0], want, strict=True)


def test_fully_connected_may_sum_fp16_in_fp32():
    weights, bias = tensor("w", "FP16", [1, 2], np.float16([300, 1])), tensor("b", "FP32", [1], np.float32([0.25]))
    tensors = [tensor("x", "FP16", [1, 2]), weights, bias, tensor("y", "FP32", [1, 1])]
    model = load(tensors, operator("FULLY_CONNECTED", "x w b", "y", "FullyConnected"))
    assert Interpreter(model).run([[300, 2]])[0].tolist() == [[90002.25]]


def test_int48_sums_are_reshaped_only_once_rescaled():
    tensors = [tensor("x", "INT16", [1, 1]), tensor("w", "INT8", [1, 1], np.int8([4]))]
    tensors += [tensor("b", "INT48", [1], np.int16([2, 0, 0])), tensor("sums", "INT48", [1, 1])]
    sums = operator("FULLY_CONNECTED", "x w b", "sums", "FullyConnected")
    model = load(
        [*tensors, tensor("y", "INT16", [1, 1])],
        sums,
        operator("RESCALE", "sums", "y", "Rescale", multiplier=[2], shift=[2]),
    )
    assert [entry.kind for entry in model.main.operators] == ["RESHAPE", "CONV2D", "RESCALE", "RESHAPE"]
    assert Interpreter(circletool.load(model.to_bytes())).run([[10]])[0].tolist() == [[21]]

    with pytest.warns(CircletoolWarning, match="no RESHAPE of int48"):
        load([*tensors, tensor("y", "INT48", [1, 1])], sums | {"outputs": ["y"]}).to_bytes()


def test_unsigned_inputs_run_as_such_and_are_saved_as_signed():
    rescale = operator("RESCALE", "x", "y", "Rescale", input_zp=128, multiplier=[2**30], shift=[30], scale32=True)
    model = load([tensor("x", "UINT8", [2]), tensor("y", "INT8", [2])], rescale)
    x = np.uint8([0, 255])
    assert Interpreter(model).run(x)[0].tolist() == [-128, 127]
    with pytest.warns(CircletoolWarning, match="'x' from uint8 to int8"):
        saved = model.to_bytes()
    assert Interpreter(circletool.load(saved)).run(x.view(np.int8))[0].tolist() == [-128, 127]


@pytest.mark.parametrize("newer", [
    operator("CUSTOM", "x", "y", "Custom", operator_name="fft", domain_name="mine", implementation_attrs=[1, 2]),
    operator("ARGMIN", "x", "y", "ArgMin", axis=1, nan_mode="IGNORE"),
    operator(250, "x", "y"),
], ids=["custom", "later-version", "unknown"])  # fmt: skip
def test_what_cannot_run_is_kept(newer):
    model = load([tensor("x", "FP6E2M3", [-1, 2]), tensor("y", "BF16", [2])], newer, version=(1, 1))
    again = circletool.load(model.to_bytes())
    (before,), (after,) = model.main.operators, again.main.operators
    assert (after.kind, after.options, after.custom_options) == (before.kind, before.options, before.custom_options)
    assert (again.main.inputs[0].extras["type"], again.main.inputs[0].dynamic_axes) == ("FP6E2M3", (0,))
    assert again.extras["version"]["_minor"] == 1
    with pytest.raises(UnsupportedError, match="no kernel for"):
        Interpreter(again)


def test_blocks_may_name_their_callers_tensors():
    def block(name, declared, inputs, outputs, *operators):
        tensors = [tensor(each, "BOOL" if each == "more" else "INT32", []) for each in declared.split()]
        return {
            "name": name,
            "tensors": tensors,
            "inputs": inputs.split(),
            "outputs": outputs.split(),
            "operators": [*operators],
        }

    loop = operator("WHILE_LOOP", "x", "y", "WhileLoop", cond_graph="cond", body_graph="body")
    branch = operator("COND_IF", "yes", "next", "CondIf", then_graph="step", else_graph="step")
    blocks = [
        block("main", "x end y", "x end", "y", operator("CONST", "", "yes"), loop),
        block("cond", "i more", "i", "more", operator("GREATER", "end i", "more")),
        block("body", "i next", "i", "next", branch),
        block("step", "sum", "", "sum", operator("ADD", "i x", "sum")),
    ]
    blocks[0]["tensors"].append(tensor("yes", "BOOL", [], np.array(True)))
    regions = [{"name": entry["name"], "blocks": [entry]} for entry in blocks]
    model = circletool.load(json.dumps({"version": {"_major": 1, "_minor": 0}, "regions": regions}).encode())
    for each in (model, circletool.load(model.to_bytes())):
        assert Interpreter(each).run(3, 10) == [12]


def test_equal_and_empty_names_are_told_apart():
    b = circletool.Builder("tosa")
    x = b.input("x", (1,), "int32")
    model = b.build(b.sub(b.add(x, b.constant([10], name="x")), [3]))
    for each in model.main.tensors[2:]:
        each.name = ""
    interpreter = Interpreter(circletool.load(model.to_bytes()))
    assert interpreter.run(x=[1])[0].tolist() == [8]


@pytest.mark.parametrize(("broken", "version", "error", "says"), [
    (operator("ABS", "z", "y"), (1, 0), InvalidModelError, "there is no tensor 'z'"),
    (operator("NEGATE", "x", "y"), (1, 0), InvalidModelError, "has 1 inputs, but takes 3"),
    (operator("REVERSE", "x", "y"), (1, 0), InvalidModelError, "must be a ReverseAttribute"),
    (operator("REVERSE", "x", "y"), (0, 80), InvalidModelError, "lacks the attribute that holds axis"),
    (operator("NEGATE", "x", "y", "Negate", input1_zp=300), (0, 80), InvalidModelError, "300 does not fit int8"),
    (operator("ABS", "x", "y"), (0, 60), UnsupportedError, "this is TOSA 0.60"),
])  # fmt: skip
def test_a_bad_file_says_why(broken, version, error, says):
    with pytest.raises(error, match=says):
        load([tensor("x", "INT8", [1]), tensor("y", "INT8", [1])], broken, version=version)
