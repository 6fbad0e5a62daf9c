import flatbuffers
import numpy as np
import pytest

import circletool
from tests.support.device import X, device_layers, network

MODEL = network()
LAYERS = device_layers({3: {"bias": lambda _: 0}})
INDICES = {tensor.name: index for index, tensor in enumerate(MODEL.main.tensors)}
INT8, NOT_APPLICABLE = 9, 2**32 - 1


def layer_dump(layers, dtype=INT8):
    """Written slot by slot, without our schema."""
    builder = flatbuffers.Builder()

    def table(*fields):
        builder.StartObject(len(fields))
        for slot, (kind, value) in enumerate(fields):
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
        return builder.EndObject()

    def tables(*offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return "UOffsetTRelative", builder.EndVector()

    def tensor(name, values, position, layer):
        shape, data = builder.CreateNumpyVector(np.int32(values.shape)), builder.CreateByteVector(values.tobytes())
        front = ("Uint32", position), ("Uint32", INDICES[name]), ("UOffsetTRelative", shape), ("Int8", dtype)
        return table(*front, ("UOffsetTRelative", data), ("Uint32", values.nbytes), ("Uint32", layer))

    outputs = [tensor(name, values, NOT_APPLICABLE, k) for k, (name, values) in enumerate(layers.items())]
    main, other = table(tables(*outputs), ("Uint32", 0)), table(tables(tensor("sum", X, 0, 0)), ("Uint32", 1))
    builder.Finish(table(tables(tensor("x", X, 0, NOT_APPLICABLE)), tables(main, other)))
    return bytes(builder.Output())


def causes(path, inputs=(X,)):
    return {layer.name: layer.cause for layer in circletool.compare(MODEL, path, inputs).layers}


def test_a_layer_dump_brings_its_inputs(tmp_path):
    (path := tmp_path / "dump.bin").write_bytes(layer_dump(LAYERS))
    assert causes(path, None) == {"x": None, "first": None, "second": None, "sum": None, "scores": "missing bias"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        pytest.param(layer_dump(LAYERS)[:-40], "no whole layer dump", id="cut"),
        pytest.param(b"", "no whole layer dump", id="empty"),
        pytest.param(layer_dump(LAYERS, dtype=7), "216 bytes of int16 for tensor 0", id="other-model"),
    ],
)
def test_a_bad_layer_dump(tmp_path, data, message):
    (path := tmp_path / "dump").write_bytes(data)
    with pytest.raises(circletool.InputError, match=message):
        causes(path)


@pytest.mark.parametrize(
    "name",
    [
        "{index}.bin",
        "{index}",
        "00{index}.npy",
        "tensor_{index}.raw",
        "{index}_{name}.bin",
        "{name}.npy",
        "op{operator}.bin",
        "{name}.csv",
    ],
)
def test_a_partial_folder(tmp_path, name):
    for operator, key in ((2, "sum"), (3, "scores")):
        path = tmp_path / name.format(index=INDICES[key], name=key, operator=operator)
        if path.suffix == ".npy":
            np.save(path, LAYERS[key])
        else:
            LAYERS[key].tofile(path, sep="," * (path.suffix == ".csv"))
    (tmp_path / ".DS_Store").write_bytes(b"")
    assert causes(tmp_path) == {"sum": None, "scores": "missing bias"}


def test_a_file_that_matches_nothing_is_named(tmp_path):
    LAYERS["sum"].tofile(tmp_path / "sum.bin")
    LAYERS["scores"].tofile(tmp_path / "layer3.bin")
    with pytest.warns(circletool.CircletoolWarning, match="'layer3' match no tensor"):
        assert causes(tmp_path) == {"sum": None}


def test_what_run_saves_is_a_dump(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("model.tflite")
    np.save("x.npy", X)
    assert cli("run", "model.tflite", "-i", "x.npy", "-o", "outputs.npz", "--trace", "layers.npz").status == 0
    assert causes("outputs.npz") == {"scores": None}
    assert list(causes("layers.npz", None)) == ["x", "first", "second", "sum", "scores"]


SCORES = device_layers()["scores"].ravel()


def in_rows(words, prefix=""):
    words = list(words)
    return "".join(f"{prefix}{' '.join(words[at : at + 16])}\r\n" for at in range(0, len(words), 16)).encode()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("y.bin", SCORES.tobytes()),
        ("y", SCORES.tobytes()),
        ("y.txt", "\n".join(map(str, SCORES)).encode()),
        ("y.out", ", ".join(map(str, SCORES)).encode("utf-16")),
        ("y.json", str([SCORES.tolist()]).encode()),
        ("y.h", f"const int8_t y[40] = {{{str(SCORES.tolist())[1:-1]}}};".encode()),
        ("y.h", f"const int8_t output[40] = {{{str(SCORES.tolist())[1:-1]}}};".encode()),
        ("y.log", "".join(f"output[{index}] = {value}\n" for index, value in enumerate(SCORES)).encode()),
        ("y.hex", SCORES.tobytes().hex().encode()),
        ("y.txt", in_rows(f"0x{byte:X}," for byte in SCORES.tobytes())),
        ("y.txt", in_rows(f"{value % 2**32:02x}" for value in SCORES.tolist())),
        ("y.log", in_rows((f"{byte:02x}" for byte in SCORES.tobytes()), "\x1b[0;32mI (31) app: ")),
        ("y.log", in_rows((f"{byte:#04x}" for byte in SCORES.tobytes()), "0x20001000 <arena+16>:\t")),
        ("y.log", b"boot: 3 cores\nOutput:\n" + in_rows(map(str, SCORES), "[00:00:01.250,000] <inf> app: ")),
    ],
)
def test_a_lone_output(tmp_path, name, data):
    (path := tmp_path / name).write_bytes(data)
    (layer,) = circletool.compare(MODEL, path, [X]).layers
    assert (layer.values, layer.mismatches) == (40, 0)


@pytest.mark.parametrize("name", ["y.csv", "y.bin"])
def test_a_lone_output_of_several_samples(tmp_path, name):
    rows, path = np.stack([device_layers(x=x)["scores"][0] for x in (X, ~X)]), tmp_path / name
    np.savetxt(path, rows, "%d", ",") if name == "y.csv" else rows.tofile(path)
    assert circletool.compare(MODEL, path, [np.stack([X, ~X])], batch=True).first_difference is None


def test_the_first_values_of_each_layer(tmp_path):
    layers = device_layers({1: {"bias": lambda _: 0}}).values()
    lines = [f"12:00:01.5 -> op {k} (LAYER): {str(y.ravel()[:30].tolist())[1:-1]}, ...\n" for k, y in enumerate(layers)]
    (path := tmp_path / "mine.log").write_text("op 0: 120 us\n" + "".join(lines))
    result = circletool.compare(MODEL, path, [X])
    first = result.first_difference
    assert (first.operator, first.suspects, first.cause) == (1, (0, 1), "missing bias")
    assert [(layer.values, layer.is_whole) for layer in result.layers] == [(30, False)] * 4
    assert [layer.new_mismatches for layer in result.layers[2:]] == [None, None]


def test_the_values_that_were_not_dumped_are_no_evidence():
    floored = device_layers({0: {"rounding": "floor"}})["first"].ravel()
    count = np.argmax(floored != device_layers()["first"].ravel()) + 1
    assert count < 5
    assert circletool.compare(MODEL, {"first": floored[:count]}, [X]).first_difference.cause == "unknown"


def test_an_empty_cell_does_not_shift_the_first_values(tmp_path):
    (path := tmp_path / "y.csv").write_text("1,,3,4\n")
    with pytest.raises(circletool.InputError, match="line 1, value 2"):
        circletool.compare(MODEL, path, [X])


@pytest.mark.parametrize(
    ("text", "message"),
    [("Layer 1: 4, 5", "'layer1'; name each .* op3"), ("boot\nready", "no line is the logging header's")],
)
def test_a_log_without_known_labels(tmp_path, text, message):
    (path := tmp_path / "board.log").write_text(text)
    with pytest.raises(circletool.InputError, match=message):
        circletool.compare(MODEL, path, [X])


def test_a_smaller_array_with_a_shape_is_refused():
    with pytest.raises(circletool.InputError, match=r"int8\[1, 4, 8, 4\] for 'first'"):
        circletool.compare(MODEL, {"first": LAYERS["first"][:, :4]}, [X])
