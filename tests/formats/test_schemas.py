"""Our schemas against the pinned wheels', and the fields that only tflite's newest schema has."""

import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import DType, Graph, Model, Operator, Quantization, Tensor, UnsupportedError
from circletool.formats.circle.json_file import to_json
from circletool.formats.flatbuffer import UnknownField
from circletool.ir import QuantizationDetails
from circletool.schema import tflite
from tests.support.samples import odd_model, small_network


def wire_layout(module):
    """Each enum value, and each field's slot, type and default, from the source of flatc's bindings."""
    path = Path(find_spec(module).origin)
    text = "\n".join(file.read_text() for file in (path.parent.glob("*.py") if path.stem == "__init__" else [path]))
    facts = set(re.findall(r"^def (\w+Add\w+)\(.*\s+builder.Prepend(\w+)Slot\((\d+), .*, (\S+)\)", text, re.MULTILINE))
    for name, body in re.findall(r"^class (\w+)\(object\):\n((?:(?: .*)?\n)*)", text, re.MULTILINE):
        facts |= {(name, *value) for value in re.findall(r"^    (\w+) = (-?\d+)$", body, re.MULTILINE)}
        facts |= {(name, *kind) for kind in re.findall(r"def (\w+)AsNumpy.*\n.*\n.*\n.*\.(\w+)Flags", body)}
    return facts


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("format", "module"),
    [
        ("tflite", "ai_edge_litert.schema_py_generated"),
        ("tflite", "tflite_micro.tensorflow.lite.micro.python.schema_py_generated"),
        ("circle", "circle_schema.v0_10.circle"),
    ],
)
def test_our_schema_has_the_layout_of_the_wheels(format, module):
    theirs = wire_layout(module)
    assert {("TensorAddType", "Int8", "1", "0"), ("TensorType", "INT8", "9"), ("Tensor", "Shape", "Int32")} <= theirs
    assert wire_layout(f"circletool.schema.{format}") == theirs


def dense_options(model_t):
    operators = model_t.subgraphs[0].operators
    return next(op.builtinOptions for op in operators if isinstance(op.builtinOptions, tflite.FullyConnectedOptionsT))


def block_details(model_t):
    return next(t.quantization.details for t in model_t.subgraphs[0].tensors if t.name == b"nibbles")


@pytest.mark.parametrize(
    ("table", "attribute", "field"),
    [(dense_options, "quantSpec", "quant_spec"), (block_details, "blockShape", "block_shape")],
)
def test_a_tflite_only_field_survives_and_blocks_conversion(table, attribute, field):
    model_t = odd_model("tflite").to_object()
    model_t.subgraphs[0].tensors[0].name = "x"
    setattr(table(model_t), attribute, [3, 1])
    model = circletool.load(model_t)
    for saved in (model.to_bytes(), to_json(model).encode()):
        assert getattr(table(circletool.load(saved).to_object()), attribute).tolist() == [3, 1]
    with pytest.raises(UnsupportedError, match=f"circle .*{field}"):
        model.to_bytes("circle")


def test_an_absent_quant_spec_is_not_an_option():
    loaded = circletool.load(small_network("tflite").to_bytes())
    assert [op.options for op in loaded.main.operators] == [op.options for op in small_network().main.operators]


def test_quant_spec_refuses_the_run():
    model_t = small_network("tflite").to_object()
    dense_options(model_t).quantSpec = b"\1"
    with pytest.raises(UnsupportedError, match="quant_spec"):
        circletool.Interpreter(circletool.load(model_t))


def test_block_shape_overrides_block_size():
    scales = Tensor("scales", DType.FLOAT16, (2, 1), data=np.float16([1, 2]).view(np.uint8))
    fields = {"scales": scales, "zero_points": None, "block_size": 32}
    quantization = Quantization((), (), details=QuantizationDetails("BlockwiseQuantization", fields))
    x = Tensor("x", DType.INT4, (2, 32), quantization=quantization, data=np.full(32, 0x11, np.uint8))
    y = Tensor("y", DType.FLOAT32, (2, 32))
    graph = Graph(tensors=[scales, x, y], outputs=[y], operators=[Operator("DEQUANTIZE", [x], [y])])
    assert circletool.Interpreter(Model("tflite", [graph])).run()[0][:, 0].tolist() == [1, 2]
    fields["block_shape"] = (2, 16)
    assert circletool.Interpreter(Model("tflite", [graph])).run()[0][:, 15:17].tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize("in_quantization", [False, True])
def test_an_unknown_field_of_a_tensor_refuses_the_run(in_quantization):
    model, field = small_network(), {"#20": UnknownField(b"\1", may_be_offset=False)}
    model.main.tensors[1].extras |= {"quantization": field} if in_quantization else field
    with pytest.raises(UnsupportedError, match=r"tensor 1 .* newer than our schema"):
        circletool.Interpreter(circletool.load(model.to_bytes()))
