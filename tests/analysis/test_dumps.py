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
