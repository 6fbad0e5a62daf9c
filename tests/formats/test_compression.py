"""TFLite Micro's lookup-table compression. The indices are packed here through strings of binary digits."""

import numpy as np
import pytest

import circletool
from circletool import CircletoolWarning, Quantization, UnsupportedError
from circletool.formats.flatbuffer import decode, encode, load_schema
from tests.differential.verdicts import judge

TFLITE, COMPRESSION = load_schema("tflite"), load_schema("compression")
X = np.float32([[1, -2, 3, -4]])
TABLE = np.float32([-1, -0.5, 0.5, 1])
INDICES = np.random.default_rng(0).integers(0, 4, (3, 4))


def compressed(model, name, indices, table, bits, version=1):
    tree, _ = decode(model.to_bytes(), TFLITE)
    number = model.main.tensors.index(model.main.tensor(name))
    digits = "".join(f"{index:0{bits}b}" for index in indices.flat)
    packed = bytes(int(digits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(digits), 8))
    tree["buffers"][tree["subgraphs"][0]["tensors"][number]["buffer"]]["data"] = packed
    listed = {"tensor": number, "value_buffer": len(tree["buffers"]), "index_bitwidth": bits}
    entry = encode({"schema_version": version, "subgraphs": [{"lut_tensors": [listed]}]}, COMPRESSION)
    tree["buffers"] += [{"data": table.tobytes()}, {"data": entry}]
    tree["metadata"] = [{"name": "COMPRESSION_METADATA", "buffer": len(tree["buffers"]) - 1}]
    return encode(tree, TFLITE)


def dense(table=TABLE, **options):
    b = circletool.Builder("tflite")
    y = b.fully_connected(b.abs(b.input("x", (1, 4))), b.constant(np.zeros((3, 4), np.float32), name="w"))
    return compressed(b.build(y), "w", INDICES, table, 2, **options)


def stored_form(data):
    """The name, the indices and the table of the compressed tensor, found as TFLite Micro finds them."""
    tree, _ = decode(data, TFLITE)
    buffers = [bytes(buffer.get("data", b"")) for buffer in tree["buffers"]]
    (listed,) = decode(buffers[tree["metadata"][0]["buffer"]], COMPRESSION)[0]["subgraphs"][0]["lut_tensors"]
    tensor = tree["subgraphs"][0]["tensors"][listed["tensor"]]
    return tensor.get("name"), buffers[tensor["buffer"]], buffers[listed["value_buffer"]], listed["index_bitwidth"]


@pytest.mark.parametrize("bits", range(1, 8))
@pytest.mark.parametrize(("axis", "dtype"), [(None, "float32"), (None, "int64"), (0, "int8"), (2, "int16")])
def test_indices_select_from_the_table_of_their_channel(bits, axis, dtype):
    random, shape = np.random.default_rng(bits), (3, 1, 5)
    channels = 1 if axis is None else shape[axis]
    tables, indices = random.integers(-99, 99, (channels, 2**bits)).astype(dtype), random.integers(0, 2**bits, shape)
    quantization = None if axis is None else Quantization([1.0] * channels, [0] * channels, axis)
    w = circletool.Tensor.constant("w", np.zeros(shape, dtype), quantization=quantization)
    model = circletool.Model("tflite", [circletool.Graph(tensors=[w])])
    values = circletool.load(compressed(model, "w", indices, tables, bits)).main.tensor("w").values()
    for at in np.ndindex(shape):
        assert values[at] == tables[0 if axis is None else at[axis], indices[at]]


def test_weights_stay_compressed_when_edits_renumber_them():
    model = circletool.load(data := dense())
    editor = circletool.Editor(model)
    editor.remove(0)
    assert model.to_bytes() == data
    for each, x in ((model, abs(X)), (editor.build(), X), (circletool.extract(model, [1]), X)):
        saved = each.to_bytes()
        assert stored_form(saved) == stored_form(data)
        np.testing.assert_array_equal(circletool.Interpreter(circletool.load(saved)).run(X)[0], x @ TABLE[INDICES].T)


@pytest.mark.parametrize("target", [None, "micro"])
def test_stripping_keeps_weights_compressed(target):
    stripped = circletool.optimize(circletool.load(data := dense()), strip=True, target=target)
    assert stored_form(stripped.to_bytes())[1:] == stored_form(data)[1:]


@pytest.mark.parametrize("change", ["values", "consumer", "data input"])
def test_what_tflite_micro_could_not_decompress_is_stored_plain(change):
    model = circletool.load(dense())
    if change == "values":
        model.main.tensor("w").data = TABLE[INDICES].reshape(-1).view(np.uint8)
    else:
        editor = circletool.Editor(model)
        w = editor.tensor("w")
        model = editor.build(editor.neg(w) if change == "consumer" else editor.fully_connected(w, editor.tensor("x")))
    with pytest.warns(CircletoolWarning, match="stored uncompressed"):
        saved = circletool.load(model.to_bytes())
    assert (saved.metadata, saved.main.tensor("w").values().tolist()) == ([], TABLE[INDICES].tolist())


@pytest.mark.parametrize(
    ("options", "reason"), [({"version": 2}, "newer than our schema"), ({"table": TABLE[:3]}, "has 3 values")]
)
def test_an_entry_that_cannot_be_followed_is_kept_but_refuses_runs_and_edits(options, reason):
    with pytest.warns(CircletoolWarning, match=reason):
        model = circletool.load(data := dense(**options))
    assert model.to_bytes() == data
    for use in (circletool.Interpreter, lambda model: circletool.extract(model, [1])):
        with pytest.raises(UnsupportedError, match="compressed"):
            use(model)


@pytest.mark.parametrize(
    ("target", "findings"),
    [
        ("micro", ["target-build"]),
        ("micro-32", ["target-build"]),
        ("cmsis-nn-mve", ["target-build", "target-wrong"]),
        ("esp-nn", ["target-build", "target-wrong"]),
        ("litert", ["target-wrong"]),
    ],
)
def test_only_tflite_micros_reference_kernels_decompress(target, findings):
    assert [found.code for found in circletool.verify(circletool.load(dense()), target)] == findings


USES = {
    "weights": (lambda b, x, w: b.fully_connected(x, w), "agrees"),
    "joined": (lambda b, x, w: b.concatenation(x, w), "agrees"),
    "data": (lambda b, x, w: b.fully_connected(w, x), "differs"),
    "added": (lambda b, x, w: b.add(x, w), "differs"),
    "output": (lambda b, x, w: w, "differs"),
}


def using(make):
    b = circletool.Builder("tflite")
    y = make(b, b.input("x", (1, 4)), b.constant(np.zeros((3, 4), np.float32), name="w"))
    return circletool.load(compressed(b.build(y), "w", INDICES, TABLE, 2))


@pytest.mark.parametrize(("make", "outcome"), USES.values(), ids=USES)
def test_verify_finds_an_input_that_is_not_decompressed(make, outcome):
    assert any(found.code == "target-wrong" for found in circletool.verify(using(make), "micro")) == (
        outcome == "differs"
    )


@pytest.mark.oracle
@pytest.mark.parametrize(("make", "outcome"), USES.values(), ids=USES)
def test_the_wheel_decompresses_only_those_inputs(make, outcome):
    assert judge(using(make), [[X]], "micro") == (outcome, None)
