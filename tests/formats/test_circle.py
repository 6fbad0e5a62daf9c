import io
import struct
import zipfile
from importlib import import_module

import numpy as np
import pytest

import circletool
from circletool import DType, InvalidModelError, Operator, UnsupportedError
from circletool.formats.circle import binary
from circletool.formats.flatbuffer import UnknownField, decode, encode, load_schema
from tests.support.samples import labels_zip, odd_model, small_network

FORMATS = ["circle", "tflite"]


def by_flatc(data, format):
    """The file through flatc's accessors, which share no code with our reader."""
    return import_module(f"circletool.schema.{format}").Model.GetRootAs(data)


def changed(model, change):
    schema = load_schema(model.format)
    tree, _ = decode(model.to_bytes(), schema)
    change(tree)
    return encode(tree, schema)


@pytest.mark.parametrize("format", FORMATS)
def test_everything_survives_and_the_bytes_are_stable(format):
    data = odd_model(format).to_bytes()
    model = circletool.load(data)
    graph = model.main
    assert model.to_bytes() == data
    assert [(t.name, t.type, t.shape_signature, t.is_variable) for t in graph.tensors[:4]] == [
        (t.name, t.type, t.shape_signature, t.is_variable) for t in odd_model().main.tensors[:4]
    ]
    assert graph.tensor("twin").data is graph.tensor("w").data
    assert graph.tensor("nibbles").quantization.details.fields["scales"] is graph.tensor("scales")
    values = {name: graph.tensor(name).values().tolist() for name in ("nibbles", "scalar", "words", "sparse")}
    assert values == {"nibbles": [-8, 7, 1], "scalar": 1.5, "words": [b"one", b""], "sparse": [[0, 0, 7], [8, 9, 0]]}
    layer, custom, newer, composite, product, leaky = graph.operators
    assert (layer.inputs[2], layer.version, layer.options["keep_num_dims"]) == (None, 9, True)
    assert (custom.kind, custom.custom_options, newer.kind) == ("CUSTOM:Mine", b"\x01\x02\x03", "UNKNOWN:700")
    assert (composite.callees, product.options["adjoint_lhs"], str(leaky.options["alpha"])) == ([1], True, "-0.0")
    assert (model.signatures[0].inputs, model.metadata[0].data.tobytes()) == ({"in": graph.inputs[0]}, b"1.5.0")
    assert graph.inputs[0].extras["quantization"]["max"].tolist() == [1]


@pytest.mark.parametrize(("format", "version"), [("circle", 0), ("tflite", 3)])
def test_flatc_reads_what_we_write(format, version):
    data = odd_model().to_bytes(format)
    root = by_flatc(data, format)
    assert (root.Version(), root.Subgraphs(1).DebugMetadataIndex()) == (version, 0)
    assert root.Subgraphs(0).Operators(0).InputsAsNumpy().tolist() == [0, 1, -1]
    assert (root.OperatorCodes(2).DeprecatedBuiltinCode(), root.OperatorCodes(2).BuiltinCode()) == (127, 700)
    start = np.frombuffer(data, np.uint8).ctypes.data
    buffers = [root.Buffers(index).DataAsNumpy() for index in range(1, root.BuffersLength())]
    assert {(buffer.ctypes.data - start) % 16 for buffer in buffers} == {0}


@pytest.mark.parametrize("format", FORMATS)
def test_every_option_of_every_operator_survives(format):
    schema, model = load_schema(format), odd_model(format)
    for kind, table in schema.option_tables.items():
        options = {}
        for name, field in schema.fields(table).items():
            item = list(schema.enums[field.target])[-1] if field.target else schema.scalar(field, 3)
            value = "text" if field.kind == "string" else item
            name = {"adj_x": "adjoint_lhs", "adj_y": "adjoint_rhs"}.get(name, name)
            options[name] = (b"\x03" if field.code == "B" else (value, value)) if field.vector else value
        model.main.operators = [Operator(kind, [], [], options)]
        assert circletool.load(model.to_bytes()).main.operators[0].options == options, kind


@pytest.mark.parametrize(
    ("format", "old", "new", "kind"),
    [
        ("circle", -2, 0, "INSTANCE_NORM"),
        ("circle", 3, 0, "CONV_2D"),
        ("circle", 127, -6, "RMS_NORM"),
        ("tflite", 0, 150, "GELU"),
    ],
)
def test_both_opcode_fields(format, old, new, kind):
    data = changed(
        odd_model(format), lambda tree: tree["operator_codes"][2].update(deprecated_builtin_code=old, builtin_code=new)
    )
    assert circletool.load(data).main.operators[2].kind == kind


def test_options_of_the_wrong_kind_count_as_zero_and_are_kept():
    def renumber(tree):
        tree["subgraphs"][0]["operators"][3].update(
            builtin_options_type="LeakyReluOptions", builtin_options={"alpha": 2}
        )

    data = changed(small_network(), renumber)
    model = circletool.load(data)
    assert model.main.operators[3].options == {"beta": 0}
    assert decode(model.to_bytes(), load_schema("circle"))[0]["subgraphs"][0]["operators"][3]["builtin_options"] == {
        "alpha": 2
    }


def test_fields_and_tables_of_a_newer_schema_are_kept_but_not_run():
    number = UnknownField(struct.pack("<i", 7), may_be_offset=False)

    def extend(tree):
        operators = tree["subgraphs"][0]["operators"]
        operators[0]["builtin_options"]["#20"] = number
        operators[1].update(builtin_options_2_type=99, builtin_options_2={"#1": number})

    again = circletool.load(circletool.load(changed(small_network(), extend)).to_bytes())
    table = by_flatc(again.to_bytes(), "circle").Subgraphs(0).Operators(1).BuiltinOptions2()
    assert struct.unpack_from("<i", table.Bytes, table.Pos + table.Offset(6)) == (7,)
    with pytest.raises(UnsupportedError, match="newer than our schema"):
        circletool.Interpreter(again)


def test_buffers_keep_their_numbers():
    data = changed(small_network(), lambda tree: tree["buffers"].append({"data": b"known only to metadata"}))
    before, after = by_flatc(data, "circle"), by_flatc(circletool.load(data).to_bytes(), "circle")
    for index in range(before.BuffersLength()):
        np.testing.assert_array_equal(after.Buffers(index).DataAsNumpy(), before.Buffers(index).DataAsNumpy())


@pytest.mark.parametrize("format", FORMATS)
def test_buffers_too_large_for_a_flatbuffer_follow_it(format, monkeypatch):
    model = odd_model(format)
    model.archive, inline = labels_zip(), odd_model(format).to_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(binary, "MOST_INLINE_BYTES", 0)
        data = model.to_bytes()
    buffer = by_flatc(data, format).Buffers(1)
    assert (buffer.DataIsNone(), buffer.Offset() % 16, data[buffer.Offset() :][: buffer.Size()]) == (
        True,
        0,
        bytes(range(1, 7)),
    )
    assert circletool.load(data).to_bytes().startswith(inline)
    assert circletool.load(data).archive == labels_zip()
    with pytest.raises(InvalidModelError, match="past the file"):
        circletool.load(data[: buffer.Offset() + 2])


@pytest.mark.parametrize("offsets", ["absolute", "relative"])
def test_an_appended_zip_follows_the_model(offsets):
    file = io.BytesIO(small_network().to_bytes() + (labels_zip() if offsets == "relative" else b""))
    if offsets == "absolute":
        with zipfile.ZipFile(file, "a") as archive:
            archive.writestr("labels.txt", "cat\ndog\n")
    model = circletool.load(file.getvalue())
    model.description = "longer " * 50
    data = model.to_bytes()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        assert archive.read("labels.txt") == b"cat\ndog\n"
        assert struct.unpack("<I", data[-6:-2]) == (archive.start_dir,)


def test_conversion_names_all_that_the_target_lacks():
    model = odd_model()
    model.main.operators += [Operator("RMS_NORM", [], []), Operator("RMS_NORM", [], [])]
    model.main.tensors[2].dtype = DType.GGML_Q4_0
    model.main.tensors[3].extras["compression_type"] = "HUFFMAN"
    lacking = (
        r"ggml_q4_0 \(tensor 2\); the field Tensor.compression_type \(tensor 3\); RMS_NORM \(operator 6 and 1 more\)"
    )
    with pytest.raises(UnsupportedError, match=lacking):
        model.to_bytes("tflite")


def test_uint4_changes_its_code_with_the_format():
    model = odd_model()
    model.main.tensors[0].dtype = DType.UINT4
    codes = [by_flatc(model.to_bytes(format), format).Subgraphs(0).Tensors(0).Type() for format in FORMATS]
    assert codes == [-1, 20]


def test_every_truncation_is_refused():
    data = small_network().to_bytes()
    for length in range(len(data) - 8):
        with pytest.raises(InvalidModelError):
            circletool.load(data[:length])


def test_a_negative_offset_does_not_wrap():
    data = bytearray(small_network().to_bytes())
    struct.pack_into("<i", data, struct.unpack_from("<I", data)[0], len(data))
    with pytest.raises(InvalidModelError, match="outside the file"):
        circletool.load(data)


def test_all_dangling_indices_are_collected():
    def damage(tree):
        tree["subgraphs"][0]["operators"][1].update(inputs=[-2], opcode_index=9)
        tree["subgraphs"][0]["tensors"][1]["buffer"] = 50

    with pytest.raises(InvalidModelError, match=r"tensor 1: there is no buffer 50.*and 2 more"):
        circletool.load(changed(small_network(), damage))


def test_a_shared_vector_cannot_blow_a_file_up():
    def add_tensors(tree):
        tree["subgraphs"][0]["tensors"] = [{"shape": [1] * 50_000}] + [{"shape": [1]}] * 2000

    data = bytearray(changed(small_network(), add_tensors))
    graph = by_flatc(data, "circle").Subgraphs(0)
    large, *small = (graph.Tensors(index)._tab for index in range(graph.TensorsLength()))
    for table in small:
        field = table.Pos + table.Offset(4)
        struct.pack_into("<I", data, field, large.Vector(large.Offset(4)) - 4 - field)
    with pytest.raises(UnsupportedError, match="sharing_factor"):
        circletool.load(data)
