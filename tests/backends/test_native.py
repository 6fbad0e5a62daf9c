"""The native kernels against NumPy's, which are the arbiter, on each instruction set that this processor has."""

import math
import os
import pickle
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from circletool import Builder, InputError, Interpreter, Quantization, limits
from circletool.backends import native
from circletool.backends.native import instructions, patches
from circletool.backends.native.instruction_sets import available
from circletool.backends.native.memory import offsets, scratch
from circletool.numerics.fixed_point import Rounding
from circletool.numerics.runtimes import LITERT, MICRO
from tests.backends.native_graphs import RandomGraph
from tests.backends.test_requantize import by_hand

pytestmark = pytest.mark.skipif(not available(), reason="the native kernels were not built")

GRAPHS = int(os.environ.get("CIRCLETOOL_TEST_GRAPHS", "12"))
PROFILES = [MICRO, LITERT, MICRO.with_rounding(Rounding.SINGLE)]


@pytest.fixture(params=list(available()), autouse=True)
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("CIRCLETOOL_BACKEND", "native")
    monkeypatch.setenv("CIRCLETOOL_INSTRUCTION_SET", request.param)
    return available()[request.param]


def separately(lifetimes, _):
    """Each buffer is a block of its own, full of NaN, so that a sanitizer sees where it ends."""
    blocks = {buffer: np.full(buffer.capacity, 0xFF, np.uint8) for buffer in lifetimes}
    return blocks, {buffer: block.ctypes.data for buffer, block in blocks.items()}


def assert_same(got, want, note=""):
    if want.dtype.kind == "f":
        assert_allclose(got, want, rtol=1e-4, atol=1e-4 * max(1, np.abs(want).max()), strict=True, err_msg=note)
    else:
        assert_array_equal(got, want, strict=True, err_msg=note)


def native_operators(interpreter, *arrays):
    program = interpreter._runner.program(tuple(array.shape for array in arrays))
    return [interpreter.graph.operators[entry.operator].kind for entry in program.steps if entry.segment]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "float32"])
def test_random_graphs_equal_numpy_at_every_layer(dtype, instruction_set, monkeypatch):
    operators = native_count = 0
    for seed in range(GRAPHS):
        graph, numerics = (
            RandomGraph([seed, instruction_set.lanes, instruction_set.dot_depth], dtype),
            PROFILES[seed % 3],
        )
        with monkeypatch.context() as patch:
            if seed % 2:
                patch.setattr("circletool.backends.native.linker.place", separately)
                patch.setattr(patches, "_BAND_BYTES", 512)
                patch.setattr(patches, "_LEAST_BAND_ROWS", 1)
                patch.setattr("circletool.runtime.segments._LEAST_WEIGHTS_TO_SHARE", 1)
            ours, arbiter = Interpreter(graph.model, numerics), Interpreter(graph.model, numerics, backend="numpy")
            samples = graph.values((3, *graph.model.main.inputs[0].shape))
            trace, wanted = ours.trace(samples[0]), arbiter.trace(samples[0])
            for index, operator in enumerate(graph.model.main.operators):
                slot = graph.model.main.tensors.index(operator.outputs[0])
                assert_same(trace[slot], wanted[slot], f"seed {seed}, operator {index} ({operator.kind})")
            batch = ours.run_batch(samples, threads=1)
            for position, sample in enumerate(samples):
                for got, batched, want in zip(ours.run(sample), batch, arbiter.run(sample), strict=True):
                    assert_same(got, want, f"seed {seed}")
                    assert_same(batched[position], want, f"seed {seed}")
            operators += len(graph.model.main.operators)
            native_count += len(native_operators(ours, samples[0]))
    assert native_count > operators / 2


@pytest.mark.parametrize("rounding", [Rounding.DOUBLE, Rounding.SINGLE, Rounding.FLOAT])
def test_the_float_estimate_is_exact_on_both_sides_of_every_threshold(rounding):
    rng = np.random.default_rng(0)
    scales = np.float32(2.0 ** rng.uniform(-22, 0, 700))
    scales[::7] = 2.0 ** np.round(np.log2(scales[::7]))
    bias = np.int32(
        [
            round((level + Fraction(1, 2)) / Fraction(float(s)))
            for level, s in zip(rng.integers(-131, 131, 700).tolist(), scales, strict=True)
        ]
    )
    b, weights_scales = Builder(), Quantization(scales)
    x, weights = (
        b.input("x", (9, 1), "int8", Quantization(1.0)),
        b.constant(np.ones((700, 1), np.int8), quantization=weights_scales),
    )
    y = b.fully_connected(x, weights, b.constant(bias, quantization=weights_scales), quantization=Quantization(1.0, 3))
    interpreter, data = Interpreter(b.build(y), MICRO.with_rounding(rounding)), np.arange(-4, 5, dtype=np.int8)[:, None]
    want = [
        [by_hand(int(base) + near, float(scale), rounding) + 3 for base, scale in zip(bias, scales, strict=True)]
        for near in range(-4, 5)
    ]
    assert native_operators(interpreter, data) == ["FULLY_CONNECTED"]
    assert_array_equal(interpreter.run(data)[0], np.clip(want, -128, 127))


@pytest.mark.parametrize("operation", ["add", "sub", "mul"])
def test_every_pair_of_int8_values(operation):
    rng, values = np.random.default_rng(1), np.arange(-128, 128, dtype=np.int8)
    for _ in range(12):
        a_scale, b_scale, factor = 2.0 ** rng.uniform([-8, -8, -5], [-2, -2, 2])
        scale = factor * (64 * a_scale * b_scale if operation == "mul" else max(a_scale, b_scale))
        first, second, result = (Quantization(s, int(rng.integers(-128, 128))) for s in (a_scale, b_scale, scale))
        b = Builder()
        y = getattr(b, operation)(
            b.input("a", (256, 1), "int8", first), b.input("b", (256,), "int8", second), quantization=result
        )
        got, want = (Interpreter(b.build(y), backend=name).run(values[:, None], values) for name in ("native", "numpy"))
        assert_array_equal(got, want)


@pytest.mark.parametrize(("dtype", "depth"), [("int8", 33_000), ("int16", 33_000), ("int8", 40_000)])
def test_the_largest_accumulators(dtype, depth):
    b, limits = Builder(), np.iinfo(dtype)
    x = b.input("x", (2, depth), dtype, Quantization(1.0, 127 * (dtype == "int8")))
    weights = b.constant(np.int8([[-128], [127]]).repeat(depth, 1), quantization=Quantization(1.0))
    model = b.build(b.fully_connected(x, weights, quantization=Quantization(depth * 300.0)))
    data = np.array([[limits.min], [limits.max]], dtype).repeat(depth, 1)
    assert_array_equal(Interpreter(model).run(data), Interpreter(model, backend="numpy").run(data))


def test_special_floats_are_treated_as_in_numpy():
    data = np.float32([np.nan, np.inf, -np.inf, 0.5, -0.5, 2.5, 0.49999997, -3e38] * 3).reshape(1, 2, 3, 4)
    b = Builder()
    x = b.input("x", data.shape)
    pooled = b.max_pool_2d(x, filter_height=2, filter_width=2)
    model = b.build(
        b.add(x, x), b.relu6(x), b.softmax(x), pooled, b.quantize(x, dtype="int8", quantization=Quantization(1.0, 7))
    )
    for got, want in zip(Interpreter(model).run(data), Interpreter(model, backend="numpy").run(data), strict=True):
        assert_allclose(got, want, rtol=1e-6)


@pytest.mark.parametrize(
    ("method", "options", "formula"),
    [
        ("logistic", {}, lambda x: 1 / (1 + math.exp(-x))),
        ("tanh", {}, math.tanh),
        ("gelu", {}, lambda x: x / 2 * math.erfc(-x / math.sqrt(2))),
        (
            "gelu",
            {"approximate": True},
            lambda x: x / 2 * (1 + math.tanh((2 / math.pi) ** 0.5 * (x + 0.044715 * x**3))),
        ),
        ("hard_swish", {}, lambda x: x * min(max(x + 3, 0), 6) / 6),
    ],
)
def test_float_functions_follow_their_formulas(method, options, formula):
    sizes = np.float32([0, *np.geomspace(1e-20, 200, 2000)])
    data, b = np.concatenate([sizes, -sizes, np.float32([np.nan])]), Builder()
    interpreter = Interpreter(b.build(getattr(b, method)(b.input("x", data.shape), **options)))
    assert native_operators(interpreter, data) == [method.upper()]
    want = [formula(x) for x in data.tolist()]
    assert_allclose(interpreter.run(data)[0], want, rtol=1e-6, atol=5e-7 if method == "gelu" else 1e-37)


@pytest.mark.parametrize("is_output", [False, True])
def test_a_relu_is_folded_only_into_a_result_that_nothing_else_reads(is_output):
    b = Builder()
    y = b.fully_connected(b.input("x", (1, 2)), np.float32([[1, 1], [-1, -1], [9, 0]]))
    results = Interpreter(b.build(b.relu6(y), *[y] * is_output)).run([[1, 2]])
    assert [result.tolist() for result in results] == [[[3, 0, 6]], [[3, -3, 9]]][: 1 + is_output]


def test_a_tensor_can_be_the_data_and_also_the_weights_or_the_bias():
    b = Builder()
    x, row = b.input("x", (2, 2)), b.input("row", (2,))
    model = b.build(b.fully_connected(x, x), b.fully_connected(row, np.float32([[0, 1], [1, 0]]), row))
    results = Interpreter(model).run([[1, 2], [3, 4]], [5, 7])
    assert [result.tolist() for result in results] == [[[5, 11], [11, 25]], [[12, 12]]]


def test_a_float_sum_that_decides_an_integer_stays_on_numpy():
    b, weights = Builder(), np.ones((3, 4), np.float32)
    x = b.input("x", (2, 4))
    model = b.build(b.arg_max(b.relu(b.fully_connected(x, weights)), 1), b.softmax(x))
    assert native_operators(Interpreter(model), np.zeros((2, 4))) == ["RELU", "SOFTMAX"]


def tosa_layer(shift):
    b, rng = Builder("tosa"), np.random.default_rng(2)
    x = b.input("x", (1, 7, 5, 3), "int8")
    weights, bias = rng.integers(-127, 128, (19, 3, 3, 3), np.int8), rng.integers(-999, 999, 19, np.int32)
    acc = b.conv2d(x, weights, bias, np.int8([-3]), np.int8([5]), pad=(1, 1, 0, 2))
    multipliers, shifts = rng.integers(2**30, 2**31, 19, np.int32), np.full(19, shift, np.int8)
    y = b.rescale(acc, multipliers, shifts, per_channel=True, rounding_mode="DOUBLE_ROUND", dtype="int8")
    return b.build(y), rng.integers(-128, 128, x.shape, np.int8)


def test_tosa_convolution_and_rescale():
    model, data = tosa_layer(shift=39)
    assert native_operators(Interpreter(model), data) == ["CONV2D", "RESCALE"]
    assert_array_equal(Interpreter(model).run(data), Interpreter(model, backend="numpy").run(data))


def test_a_value_outside_the_domain_of_rescale_is_named():
    model, data = tosa_layer(shift=9)
    fault = r"operator 1 \(RESCALE[^:]*: x\[0, 0, 0, \d+\] is -?\d+, too large"
    with pytest.raises(InputError, match=f"^{fault}"):
        Interpreter(model).run(data)
    with pytest.raises(InputError, match=f"^sample 0: {fault}"):
        Interpreter(model).run_batch(np.stack([data, data]), threads=1)


def test_more_tensors_than_one_call_takes():
    b = Builder()
    x = b.input("x", (3,))
    results = Interpreter(b.build(*(b.add(x, float(count)) for count in range(150)))).run([0, 1, 2])
    assert_array_equal(results, np.arange(150)[:, None] + np.arange(3))


def test_repeated_runs_still_check_their_inputs_and_give_new_arrays():
    b = Builder()
    interpreter = Interpreter(b.build(b.relu(b.input("x", (2, 2)))))
    data = np.float32([[1, -2], [3, 4]])
    results = [interpreter.run(array)[0].tolist() for array in (data, data, data.T, -data, data.astype(">f4"))]
    assert results == [[[1, 0], [3, 4]]] * 2 + [[[1, 3], [0, 4]], [[0, 2], [0, 0]], [[1, 0], [3, 4]]]
    for wrong in (data.reshape(4), data.view(np.int32)):
        with pytest.raises(InputError):
            interpreter.run(wrong)
    copy = pickle.loads(pickle.dumps(interpreter))
    assert (copy.backend, copy.run(data)[0].tolist()) == ("native", [[1, 0], [3, 4]])


def test_the_linker_refuses_an_access_outside_a_buffer(instruction_set):
    from circletool.backends.native.linker import Executable

    with pytest.raises(AssertionError, match="Copy would touch 1016 bytes"):
        Executable(
            instruction_set, [instructions.Copy(scratch(16), offsets([0, 1000]), scratch(32), offsets([0, 16]), 2, 16)]
        )


def test_the_linker_refuses_an_offset_that_would_wrap_in_32_bits(instruction_set):
    from circletool.backends.native.linker import Executable

    copy = instructions.Copy(scratch(2**32), offsets([2**31]), scratch(16), offsets([0]), 1, 16)
    with pytest.raises(AssertionError, match="to 2147483648"):
        Executable(instruction_set, [copy])


def test_instructions_mirror_the_c_structs():
    header = re.sub("//.*", "", (Path(native.__file__).parent / "c" / "instructions.h").read_text())
    structs = {
        name.title().replace("_", ""): body for name, body in re.findall(r"struct (\w+) \{(.*?)\};", header, re.S)
    }
    for kind in (*instructions.Instruction.__args__, instructions.Operands, instructions.Requantization):
        declared = re.findall(r"(address|word|double|struct \w+) ([^;]+);", structs[kind.__name__])
        fields = [(name.strip(), ctype == "double") for ctype, names in declared for name in names.split(",")]
        assert fields == [(name, annotation is float) for name, annotation in kind.__annotations__.items()]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "float32"])
@pytest.mark.parametrize("is_mixed", [False, True])
def test_layers_with_few_rows_take_many_samples_at_once(dtype, is_mixed):
    graph = RandomGraph(0, dtype)
    b = graph.b = Builder()
    y = x = b.input("x", (1, 2, 3, 9), dtype, graph.quantization())
    y = b.conv_2d(y, *graph.weights(y, (70, 3, 3, 9), 0), **graph.result())
    y = b.reshape(b.tanh(y, **graph.result()), (2, 210)) if is_mixed else y
    y = b.fully_connected(y, *graph.weights(y, (61, 210), 0), **graph.result())
    y = b.batch_matmul(y, b.constant(graph.values((61, 5)), **graph.result()), **graph.result())
    ours, arbiter = (Interpreter(b.build(y), backend=name) for name in ("native", "numpy"))
    assert len(ours._runner.program((x.shape,)).batched_layers) == (2 if dtype == "int16" else 3)
    samples = graph.values((53, *x.shape))
    want = np.stack([arbiter.run(sample)[0] for sample in samples])
    for threads in (1, 2):
        assert_same(ours.run_batch(samples, threads=threads)[0], want)
    assert_same(ours.run_stream(samples)[0], want)


def test_the_limit_on_an_operator_holds_for_one_sample_and_not_for_a_batch(monkeypatch):
    b = Builder()
    model = b.build(b.fully_connected(b.input("x", (1, 256)), np.ones((128, 256), np.float32)))
    monkeypatch.setattr(limits, "operator_terms", 128 * 256)
    (result,) = Interpreter(model).run_batch(np.ones((8, 1, 256), np.float32), threads=1)
    assert_array_equal(result, np.full((8, 1, 128), 256))
