import subprocess
import sys
from importlib import import_module
from pathlib import Path

import flatbuffers
import numpy as np
import pytest

import circletool
from circletool import CircletoolWarning, InputError, InvalidModelError, UnsupportedError
from circletool.formats.circle import binary
from circletool.formats.flatbuffer import UnknownField
from circletool.schema import circle, tflite
from tests.support.samples import labels_zip, odd_model, small_network

OURS = {"circle": circle, "tflite": tflite}
WHEELS = ["ai_edge_litert.schema_py_generated", "tflite_micro.tensorflow.lite.micro.python.schema_py_generated"]


def packed(model_t, identifier):
    builder = flatbuffers.Builder()
    builder.Finish(model_t.Pack(builder), identifier)
    return builder.Output()


@pytest.mark.parametrize("format", OURS)
def test_a_model_survives_as_an_object(format):
    model = odd_model(format)
    data, model_t = model.to_bytes(), model.to_object()
    assert type(model_t) is OURS[format].ModelT
    assert circletool.load(model_t).to_bytes() == data
    assert circletool.load(packed(model_t, data[4:8])).to_object().subgraphs[0].inputs.tolist() == [0]


@pytest.mark.parametrize("format", OURS)
@pytest.mark.parametrize("version", [0, 3])
def test_the_bindings_decide_the_format(format, version):
    class Subclass(OURS[format].ModelT):
        pass

    model_t = Subclass()
    vars(model_t).update(vars(small_network(format).to_object()), version=version, cache={})
    assert circletool.load(model_t).format == format


def test_an_object_and_its_model_share_no_memory():
    model = small_network()
    before, model_t = model.to_bytes(), model.to_object()
    loaded = circletool.load(model_t)
    model_t.buffers[1].data[:] = 0
    assert model.to_bytes() == loaded.to_bytes() == before != circletool.load(model_t).to_bytes()


def test_arrays_are_read_by_value_whatever_their_dtype():
    model_t = small_network().to_object()
    tensor = model_t.subgraphs[0].tensors[0]
    tensor.name, tensor.shape, tensor.shapeSignature = "größe", np.int64([1, 4, 4, 2]), (np.int64(-1), 4, 4, 2)
    tensor.quantization = circle.QuantizationParametersT(scale=np.float64([0.5]), zeroPoint=np.int8([-3]))
    got = circletool.load(model_t).main.tensors[0]
    assert (got.name, got.shape, got.shape_signature) == ("größe", (1, 4, 4, 2), (-1, 4, 4, 2))
    assert got.quantization == circletool.Quantization(0.5, -3)


@pytest.mark.parametrize(
    ("table", "attribute", "value", "message"),
    [
        ("tensor", "shape", [2**31], r"tensors\[0\].shape\[0\]: 2147483648 is not a valid int32"),
        ("tensor", "shape", np.float32([1.5]), "1.5 is not a valid int32"),
        ("tensor", "shape", 4, r"shape: expected \[...\]"),
        ("tensor", "name", 4, "4 is not a valid string"),
        ("tensor", "buffer", 99, "there is no buffer 99"),
        ("tensor", "quantization", {}, "expected QuantizationParametersT, got dict"),
        ("buffer", "data", np.float32([1]), r"buffers\[1\].data: expected bytes"),
        ("buffer", "offset", 64, "stored after the FlatBuffer"),
        ("operator", "builtinOptionsType", 0, "must be BuiltinOptions.Conv2DOptions"),
        ("code", "builtinCode", circle.BuiltinOperator.CONCATENATION, "deprecatedBuiltinCode says CONV_2D"),
    ],
)
def test_a_wrong_field_is_named(table, attribute, value, message):
    model_t = small_network().to_object()
    graph = model_t.subgraphs[0]
    tables = {"tensor": graph.tensors[0], "operator": graph.operators[0], "buffer": model_t.buffers[1]}
    setattr((tables | {"code": model_t.operatorCodes[0]})[table], attribute, value)
    with pytest.raises(InvalidModelError, match=message):
        circletool.load(model_t)


def test_a_field_of_newer_bindings_is_refused_only_if_it_is_set():
    class BufferT(circle.BufferT):
        _UnPack = None

        def __init__(self):
            super().__init__()
            self.codec = 0

    model_t = small_network().to_object()
    model_t.buffers[0] = BufferT()
    assert circletool.load(model_t).to_bytes() == small_network().to_bytes()
    model_t.buffers[0].codec = 1
    with pytest.raises(UnsupportedError, match=r"buffers\[0\].codec is set"):
        circletool.load(model_t)


def test_other_objects_are_refused():
    with pytest.raises(InputError, match="not a TensorT"):
        circletool.load(circle.TensorT())
    with pytest.raises(InputError, match="InitFromObj"):
        circletool.load(circle.Model.GetRootAs(small_network().to_bytes()))


@pytest.mark.parametrize(
    ("key", "value"), [("deprecated_data_format", "CHANNELS_FIRST"), ("#9", UnknownField(b"\7", may_be_offset=False))]
)
def test_a_field_that_the_object_would_lose_is_refused(key, value):
    model = small_network()
    model.main.extras[key] = value
    with pytest.raises(UnsupportedError, match=rf"cannot hold Model.subgraphs\[0\].{key}"):
        model.to_object()


def test_the_tag_that_early_converters_gave_a_signature_is_left_out():
    model = small_network()
    model.signatures = [circletool.Signature("predict", 0, {}, {}, {"deprecated_tag": "serve"})]
    with pytest.warns(CircletoolWarning, match="deprecated tag 'serve'"):
        assert model.to_object().signatureDefs[0].signatureKey == b"predict"
    assert model.signatures[0].extras == {"deprecated_tag": "serve"}


def test_data_after_the_flatbuffer_is_not_lost_in_silence(monkeypatch):
    model = small_network()
    model.archive = labels_zip()
    with pytest.warns(CircletoolWarning, match="appended zip"):
        model.to_object()
    monkeypatch.setattr(binary, "MOST_INLINE_BYTES", 0)
    with pytest.raises(UnsupportedError, match="after its FlatBuffer"):
        model.to_object()


def test_a_plain_import_reaches_the_bindings():
    subprocess.run([sys.executable, "-c", "import circletool; circletool.schema.tflite.ModelT()"], check=True)


def test_dump_does_not_import_the_bindings():
    example = Path(__file__).parents[2] / "examples/edges.tflite"
    program = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from circletool.cli import main; main()"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, "dump", example], encoding="utf-8")
    assert "circletool.formats.circle.reader" in printed
    assert "circletool.schema" not in printed


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("format", "module"),
    [*(("tflite", name) for name in WHEELS), *(("circle", f"circle_schema.v0_{v}.circle.Model") for v in range(4, 11))],
)
def test_objects_of_other_bindings_load(format, module):
    data = small_network(format).to_bytes()
    assert circletool.load(import_module(module).ModelT.InitFromPackedBuf(data, 0)).to_bytes() == data


@pytest.mark.oracle
def test_old_circle_bindings_are_read_by_name():
    old = import_module("circle_schema.v0_4.circle")
    model_t = old.Model.ModelT.InitFromPackedBuf(small_network().to_bytes(), 0)
    graph = model_t.subgraphs[0]
    graph.dataFormat = old.DataFormat.DataFormat.CHANNELS_FIRST
    # Schema 0.4 stores this seed in 32 bits, and 0.10 in 64.
    graph.operators[0].builtinOptions = old.RandomOptions.RandomOptionsT()
    graph.operators[0].builtinOptions.seed = -7
    graph.operators[0].builtinOptionsType = old.BuiltinOptions.BuiltinOptions.RandomOptions
    code = model_t.operatorCodes[0]
    code.builtinCode = circle.BuiltinOperator.RANDOM_UNIFORM
    main = circletool.load(model_t).main
    assert (main.operators[0].options["seed"], main.extras["deprecated_data_format"]) == (-7, "CHANNELS_FIRST")
