import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import circletool
from circletool import Builder, InputError, Interpreter, InvalidModelError, Operator, Quantization, UnsupportedError
from circletool.ir import Metadata


def difference(shape=(2,), dtype="int32"):
    b = Builder()
    return b.build(*b.operator("SUB", b.input("a", shape, dtype), b.input("b", shape, dtype)))


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(lambda run: run([5, 7], [1, 2]), id="in-order"),
        pytest.param(lambda run: run(b=[1, 2], a=[5, 7]), id="by-keyword"),
        pytest.param(lambda run: run([5, 7], b=[1, 2]), id="mixed"),
        pytest.param(lambda run: run({"b": [1, 2], "a": [5, 7]}), id="mapping"),
        pytest.param(lambda run: run(np.array([5, 7], ">i4"), np.int32([1, 0, 2])[::2]), id="big-endian-and-strided"),
    ],
)
def test_ways_to_give_inputs(call):
    assert_array_equal(call(Interpreter(difference()).run)[0], np.int32([4, 5]), strict=True)


@pytest.mark.parametrize(
    ("given", "named", "message"),
    [
        ([[1, 2]], {}, r"takes 2 inputs \('a', 'b'\), got 1"),
        ([[1, 2]], {"a": [1, 2]}, "'a' is given twice"),
        ([[1, 2]], {"c": [1, 2]}, "'c' is not an input"),
        ([[1, 2], [1, 2, 3]], {}, r"input 1 'b' int32\[2\] got shape \[3\]"),
        ([[1, 2], np.int64([1, 2])], {}, "got int64 data; convert it to int32"),
        ([[1, 2], [1.5, 2]], {}, "got float64 data"),
        ([[1, 2], [1, 2**31]], {}, "values outside"),
        ([[1, 2], [[1], [2, 3]]], {}, "unequal length"),
    ],
)
def test_wrong_inputs_are_named(given, named, message):
    with pytest.raises(InputError, match=message):
        Interpreter(difference()).run(*given, **named)


def test_likely_mistakes_get_a_hint():
    b = Builder()
    interpreter = Interpreter(b.build(b.input("image", (1, 4, 5, 3), "int8", Quantization(0.5, -3))))
    with pytest.raises(InputError, match="NCHW for NHWC"):
        interpreter.run(np.zeros((1, 3, 4, 5), np.int8))
    with pytest.raises(InputError, match=r"quantize it first, with Quantization\(0.5, -3\)"):
        interpreter.run(np.zeros((1, 4, 5, 3), np.float32))


def test_the_caller_owns_the_outputs():
    b = Builder()
    x = b.input("x", (2,), "int32")
    interpreter, given = Interpreter(b.build(x, b.constant([7, 8]))), np.int32([1, 2])
    for output in [*interpreter.run(given), *interpreter.trace(given).values()]:
        output[...] = 0
    assert [y.tolist() for y in interpreter.run(given)] == [[1, 2], [7, 8]]


def test_trace_has_every_tensor_by_index_and_name():
    b = Builder()
    (folded,) = b.operator("MUL", b.constant([2, 3]), b.constant([10, 10]))
    (total,) = b.operator("ADD", b.input("x", (2,), "int32"), folded)
    model = b.build(*b.operator("NEG", total))
    layers = Interpreter(model).trace([1, 1])
    assert list(layers) == list(range(len(model.main.tensors)))
    assert (layers[folded.name].tolist(), layers[total.name].tolist()) == ([20, 30], [21, 31])
    assert "nothing" not in layers
    with pytest.raises(InputError, match="no tensor 99"):
        layers[99]


def test_dynamic_axes_change_between_runs():
    interpreter = Interpreter(difference((None, 2)))
    for rows in (3, 0, 1, 3):
        assert_array_equal(interpreter.run(np.full((rows, 2), 3, np.int32), [[1, 2]])[0], np.tile([2, 1], (rows, 1)))
    with pytest.raises(InputError, match=r"do not fit: operator 0 \(SUB.*do not broadcast"):
        interpreter.run(np.zeros((2, 2), np.int32), np.zeros((3, 2), np.int32))


def test_the_inferred_shape_runs_not_the_stored_one():
    model = difference()
    model.main.outputs[0].shape = (9, 9)
    assert Interpreter(model).run([1, 2], [1, 1])[0].tolist() == [0, 1]


def test_weights_may_come_with_each_run():
    b = Builder()
    interpreter = Interpreter(b.build(*b.operator("FULLY_CONNECTED", b.input("x", (1, 2)), b.input("w", (1, 2)))))
    assert [interpreter.run([[1, 2]], [w])[0].item() for w in ([1, 1], [3, -1])] == [3, 1]


def test_contradicting_types_are_refused_before_any_run():
    model = difference((None, 2))
    model.main.inputs[1].dtype = circletool.DType.FLOAT32
    with pytest.raises(InvalidModelError, match=r"operator 0 \(SUB -> .*differ in type"):
        Interpreter(model)


def test_a_huge_result_is_refused_before_it_is_allocated():
    model = difference((1, 1))
    model.main.inputs[0].shape, model.main.inputs[1].shape = (2**20, 1), (1, 2**20)
    with pytest.raises(UnsupportedError, match="--limit tensor_bytes"):
        Interpreter(model)


def with_kinds(*kinds):
    model = difference()
    graph = model.main
    for kind in kinds:
        graph.tensors.append(circletool.Tensor(kind, circletool.DType.INT32, (2,)))
        graph.operators.append(Operator(kind, [graph.outputs[0]], [graph.tensors[-1]], custom_options=b"\x03"))
        graph.outputs = [graph.tensors[-1]]
    return model


def test_all_missing_operators_are_listed_at_once():
    with pytest.raises(UnsupportedError, match="CUSTOM:Mine, SKIP_GRAM, UNKNOWN:400"):
        Interpreter(with_kinds("SKIP_GRAM", "UNKNOWN:400", "CUSTOM:Mine"))


def test_user_kernels_hold_for_one_interpreter():
    kernels = {"Scale": lambda operator, x: x * operator.custom_options[0], "SUB": lambda _, a, b: a + b}
    assert Interpreter(with_kinds("CUSTOM:Scale"), kernels=kernels).run([1, 2], [1, 1])[0].tolist() == [6, 9]
    assert Interpreter(difference()).run([1, 2], [1, 1])[0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("kernels", "message"),
    [
        ({"SUB": lambda _, a, b: a / b}, "returned float64"),
        ({"SUB": lambda _, a, b: [a, b]}, "2 arrays"),
        ({"Sub": min}, "only SUB"),
    ],
)
def test_faulty_user_kernels_are_named(kernels, message):
    with pytest.raises(InputError, match=message):
        Interpreter(difference(), kernels=kernels).run([1, 2], [1, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"numerics": "xnnpack"}, "one of micro, litert, micro-2026.08"),
        ({"signature": "s"}, "no signature 's'"),
        ({"subgraph": 1}, "no subgraph 1"),
    ],
)
def test_wrong_choices_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Interpreter(difference(), **options)


def test_interpreters_pickle():
    interpreter = pickle.loads(pickle.dumps(Interpreter(circletool.load(difference().to_bytes()), "litert")))
    assert (interpreter.numerics, interpreter.run([5, 5], [1, 2])[0].tolist()) == ("litert", [4, 3])


def test_compressed_weights_are_refused_not_misread():
    model = difference()
    model.metadata.append(Metadata("COMPRESSION_METADATA", np.zeros(4, np.uint8)))
    with pytest.raises(UnsupportedError, match="compressed"):
        Interpreter(model)
    model = difference()
    model.main.tensors[0].extras["compression_type"] = "HUFFMAN"
    with pytest.raises(UnsupportedError, match=r"tensor 0 \('a'\): its data is compressed"):
        Interpreter(model)


def test_a_channels_first_subgraph_is_refused():
    model = difference()
    model.main.extras["deprecated_data_format"] = "CHANNELS_FIRST"
    with pytest.raises(UnsupportedError, match="CHANNELS_FIRST"):
        Interpreter(model)


def test_a_variable_starts_at_zero_whatever_its_buffer_holds():
    b = Builder()
    model = b.build(b.add(b.input("x", (2,), "int32"), variable := b.variable("v", (2,), "int32")))
    model.main.tensor(variable.name).data = np.int32([5, 6]).view(np.uint8)
    assert Interpreter(model).run([1, 1])[0].tolist() == [1, 1]
    assert [finding.code for finding in circletool.verify(model)] == ["variable-data"]


def test_a_python_number_never_turns_into_infinity():
    interpreter = Interpreter(difference(dtype="float32"))
    with pytest.raises(InputError, match="too large"):
        interpreter.run([1e40, 1], [0, 0])
    assert interpreter.run([1, 1], [np.inf, 0])[0][0] < -1e38


@pytest.mark.parametrize(
    ("scale", "zero_point", "fault"), [(-1, 0, "negative"), (np.nan, 0, "non-finite"), (1, 300, "outside int8")]
)
def test_impossible_quantization_is_a_finding_even_where_no_kernel_needs_it(scale, zero_point, fault):
    b = Builder()
    model = b.build(b.input("x", (2,), "int8"))
    model.main.inputs[0].quantization = Quantization(scale, zero_point)
    assert [fault in finding.message for finding in circletool.verify(model)] == [True]


def test_a_zero_point_is_never_rounded():
    with pytest.raises(InputError, match="zero points integers"):
        Quantization(0.1, 1.5)


@pytest.mark.parametrize("shape", [(None, 4, 4, 1), (1, None, None, 1)])
def test_a_fault_that_no_size_of_a_free_axis_cures_is_refused_before_any_run(shape):
    b = Builder()
    model = b.build(b.max_pool_2d(b.input("x", shape), filter_height=1, filter_width=1))
    model.main.operators[0].options["stride_h"] = 0
    with pytest.raises(InvalidModelError, match="strides must be positive"):
        Interpreter(model)


def test_a_declared_size_that_is_only_a_placeholder_is_no_fault():
    b = Builder()
    with b.unchecked():
        model = b.build(b.reshape(b.input("x", (None,), "int32"), [-1, 11], result_shape=(None, 11)))
    assert Interpreter(model).run(list(range(22)))[0].shape == (2, 11)


@pytest.mark.parametrize("method", ["run", "trace"])
def test_running_out_of_memory_is_a_refusal(method):
    b = Builder()
    circletool.limits.tensor_bytes = 2**62
    interpreter = Interpreter(b.build(b.input("x", (2**30, 2**28), "int8")))
    with pytest.raises(UnsupportedError, match="not enough memory"):
        getattr(interpreter, method)(np.broadcast_to(np.int8(0), (2**30, 2**28)))
