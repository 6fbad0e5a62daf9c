"""What firmware sees of a compiled model: the header, the arena, state, the self-test and the log."""

import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import Quantization, compile_to_c
from circletool.formats.board_log import model_id, read_runs
from tests.compile.int8_layers import Int8Chain
from tests.support.c_programs import SANITIZED, WARNINGS, Case, check_cases, execute, needs_gcc
from tests.support.models import one_operator, quantized

pytestmark = needs_gcc


def run_main(folder, body, *models, flags=(), before=""):
    """What a program prints whose `main` has this body. It must return 0."""
    for model in models:
        model.save(folder)
    includes = "".join(f'#include "{next(iter(model.files))}"\n' for model in models)
    main = (
        f"#include <assert.h>\n#include <stdio.h>\n#include <string.h>\n{includes}{before}\nint main(void) {{{body}}}\n"
    )
    (folder / "main.c").write_text(main)
    execute(["gcc", *WARNINGS, *SANITIZED, *flags, *folder.glob("*.c"), "-o", folder / "program", "-lm"])
    return execute([folder / "program"])


def running_sum():
    """Each run adds x to a variable that starts at [10, 20]."""
    b = circletool.Builder()

    def initialize():
        b.assign_variable(b.var_handle(shared_name="sum"), b.constant(np.int32([10, 20])))

    x = b.input("x", (2,), "int32")
    b.operator("CALL_ONCE", init_subgraph_index=b.subgraph(initialize))
    handle = b.var_handle(shared_name="sum")
    total = b.add(b.read_variable(handle, dtype="int32", shape=(2,)), x)
    b.assign_variable(handle, total)
    return b.build(total)


ADD_ONES = """
static int32_t add_ones(void) {
  memcpy(net_input(0), (int32_t[]){1, 1}, 8);
  assert(net_invoke() == 0);
  return ((const int32_t *)net_output(0))[1];
}"""


def test_the_header_describes_each_input_and_output(tmp_path):
    b = circletool.Builder()
    x = b.input("sound", (2, 3), "int8", Quantization(0.1, -5))
    body = """
      static const int shape[] = NET_INPUT0_SHAPE;
      assert(NET_INPUT_COUNT == 1 && NET_OUTPUT_COUNT == 1 && !strcmp(NET_INPUT0_NAME, "sound"));
      assert(NET_INPUT0_RANK == 2 && shape[0] == 2 && shape[1] == 3 && NET_INPUT0_SIZE == 6 && NET_OUTPUT0_BYTES == 24);
      assert(NET_INPUT0_SCALE == 0.1f && -NET_INPUT0_ZERO_POINT == 5);
      assert(sizeof(net_input0_t) == 1 && (net_output0_t)0.5 > 0);
      assert(!net_input(1) && !net_input(-1) && !net_output(1));
    """
    run_main(tmp_path, body, compile_to_c(b.build(b.dequantize(x))))


def test_state_lasts_until_a_reset(tmp_path):
    body = "assert(add_ones() == 21 && add_ones() == 22); net_reset(); assert(add_ones() == 21);"
    run_main(tmp_path, body, compile_to_c(running_sum()), before=ADD_ONES)


def test_the_caller_may_place_the_arena(tmp_path):
    body = """
      static int64_t first[NET_ARENA_BYTES / 8], second[NET_ARENA_BYTES / 8];
      assert(net_invoke() == -1 && !net_input(0));
      net_set_arena(first);
      assert(add_ones() == 21 && add_ones() == 22 && !memcmp(first, (int32_t[]){12, 22}, NET_STATE_BYTES));
      net_set_arena(second);
      assert(add_ones() == 21);
    """
    run_main(tmp_path, body, compile_to_c(running_sum()), flags=["-DNET_EXTERNAL_ARENA"], before=ADD_ONES)


def test_a_value_outside_an_operators_domain_ends_the_run(tmp_path):
    model, _ = one_operator("RSQRT", quantized(np.int8([0]), 0.5, 3), quantization=Quantization(0.01, -128))
    body = "*(int8_t *)net_input(0) = 2; assert(net_invoke() == 1); *(int8_t *)net_input(0) = 4; return net_invoke();"
    run_main(tmp_path, body, compile_to_c(model))


@pytest.mark.parametrize("name", ["is", "log", "golden", "own"])
def test_a_models_name_does_not_clash_with_the_generated_ones(name, tmp_path):
    compiled = compile_to_c(running_sum(), name, self_test=[np.int32([3, 4])], log=True)
    run_main(tmp_path, f"return {name}_self_test();", compiled)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_several_models_link_into_one_cpp_program(tmp_path):
    for name, seed in ("one", 1), ("two", 2):
        chain = Int8Chain(seed)
        golden = [chain.values(chain.model.main.inputs[0].shape)]
        compile_to_c(chain.model, name, self_test=golden, log=True).save(tmp_path)
        execute(["gcc", *WARNINGS, "-O2", "-c", tmp_path / f"{name}.c", "-o", tmp_path / f"{name}.o"])
    main = '#include "one.h"\n#include "two.h"\nint main() { return one_self_test() || two_self_test(); }\n'
    (tmp_path / "main.cc").write_text(main)
    execute(["g++", "-Wall", "-Werror", tmp_path / "main.cc", *tmp_path.glob("*.o"), "-o", tmp_path / "program"])
    execute([tmp_path / "program"])


@pytest.mark.parametrize(
    "name", ["*/ #error x /*", "end\\", "a\n#error x", 'x"; int y = "', "??/", "{0} %s", "\N{SNOWMAN}\0" + "7" * 5]
)
def test_a_tensors_name_stays_text(name, tmp_path):
    b = circletool.Builder()
    y = b.neg(b.input(name, (1,)))
    y.name = name + "!"
    body = "fwrite(NET_INPUT0_NAME, 1, sizeof NET_INPUT0_NAME - 1, stdout); return net_invoke();"
    assert run_main(tmp_path, body, compile_to_c(b.build(y))) == name


@pytest.mark.parametrize(
    ("dtype", "constant", "wrong"), [("int32", "12345", "12346"), ("float32", "12345.0f", "12400.f")]
)
def test_the_self_test_finds_a_changed_constant(dtype, constant, wrong, tmp_path):
    b = circletool.Builder()
    model = b.build(b.add(b.input("x", (2,), dtype), b.constant(np.array([5, 12345], dtype))))
    compiled = compile_to_c(model, self_test=[np.array([1, 2], dtype)])
    run_main(tmp_path, "return net_self_test();", compiled)
    compiled.files["net_constants.h"] = compiled.files["net_constants.h"].replace(constant, wrong)
    run_main(tmp_path, "return net_self_test() != 1;", compiled)


def test_the_self_test_allows_for_integers_from_computed_floats(tmp_path):
    b = circletool.Builder()
    y = b.quantize(b.add(b.input("x", (2,)), b.constant([0.0, 100.0])), dtype="int8", quantization=Quantization(1.0))
    compiled = compile_to_c(b.build(y), self_test=[np.float32([1, 2])])
    constants = compiled.files["net_constants.h"]
    for changed, status in ("101.0f", 0), ("102.0f", 1):
        compiled.files["net_constants.h"] = constants.replace("100.0f", changed)
        run_main(tmp_path, f"return net_self_test() != {status};", compiled)


def test_the_self_test_allows_a_bool_no_difference():
    b = circletool.Builder()
    y = b.quantize(b.relu(b.input("x", (2,))), dtype="int8", quantization=Quantization(1.0))
    model = b.build(y, b.reshape(b.input("flags", (2,), "bool"), (1, 2)))
    compiled = compile_to_c(model, self_test=[np.float32([1, 2]), np.array([True, False])])
    assert "memcmp(net_output(1)" in compiled.files["net.c"]


def test_the_golden_input_must_have_the_compiled_batch():
    b = circletool.Builder()
    with pytest.raises(circletool.InputError, match=r"self-test: input 0 'x' float32\[1,4\] got shape \[5, 4\]"):
        compile_to_c(b.build(b.relu(b.input("x", (None, 4)))), self_test=[np.zeros((5, 4), np.float32)])


def test_the_self_test_leaves_no_state_behind(tmp_path):
    compiled = compile_to_c(running_sum(), self_test=[np.int32([3, 4])])
    run_main(tmp_path, "add_ones(); assert(!net_self_test() && add_ones() == 21);", compiled, before=ADD_ONES)


def test_the_log_has_every_layer(tmp_path):
    chain = Int8Chain(3)
    graph = chain.model.main
    x, listed = chain.values(graph.inputs[0].shape), graph.indices()[graph.operators[0].outputs[0]]
    compiled = compile_to_c(chain.model, self_test=[x], log=True)
    printed = run_main(tmp_path, "return net_self_test();", compiled, flags=[f"-DNET_LOG_WHOLE=9999,{listed}"])
    (run,) = read_runs(printed.encode(), model_id(chain.model))
    trace = circletool.Interpreter(chain.model).trace(x)
    layers = [graph.indices()[tensor] for tensor in (*graph.inputs, *(op.outputs[0] for op in graph.operators))]
    assert (run.number, run.kernels, run.status) == (0, "compiled", 0)
    assert {i: tensor.checksum for i, tensor in run.tensors.items()} == {
        i: zlib.crc32(trace[i].tobytes()) for i in layers
    }
    assert b"".join(run.tensors[listed].pieces.values()) == trace[listed].tobytes()


def test_compare_reads_the_log_and_finds_a_damaged_layer(cli, tmp_path):
    edges = Path(__file__).parents[2] / "examples/edges.tflite"
    compiled = compile_to_c(circletool.load(edges), log=True)
    body = "for (int i = 0; i < NET_INPUT0_SIZE; i++) ((int8_t *)net_input(0))[i] = (int8_t)(i * 37); net_invoke();"

    def compared():
        (tmp_path / "board.log").write_text(run_main(tmp_path, body, compiled))
        return cli("compare", edges, "--against", tmp_path / "board.log")

    assert compared().status == 0
    compiled.files["net.c"] = compiled.files["net.c"].replace(".input_zero_point = -128", ".input_zero_point = 0")
    finished = compared()
    assert finished.status == 1
    assert "operator 1 (DEPTHWISE_CONV_2D" in finished.out


def test_the_log_counts_runs_from_a_reset_and_goes_to_the_callers_function(tmp_path):
    model, before = running_sum(), ADD_ONES + 'void uart(const char *line) { printf("uart: %s\\n", line); }'
    body, flags = "add_ones(); add_ones(); net_reset(); add_ones();", ["-DNET_LOG_PRINT=uart"]
    printed = run_main(tmp_path, body, compile_to_c(model, log=True), flags=flags, before=before)
    assert all(line.startswith("uart: ") for line in printed.splitlines())
    assert [run.number for run in read_runs(printed.encode(), model_id(model))] == [0, 1, 0]


def test_a_streaming_convolution_keeps_its_ring_buffers(tmp_path):
    rng, b, quantization = np.random.default_rng(0), circletool.Builder(), Quantization(0.05, -7)
    x = b.input("x", (1, 1, 1, 8), "int8", quantization)
    for layer in "ab":
        handle = b.var_handle(shared_name=layer)
        past = b.read_variable(handle, dtype="int8", shape=(1, 4, 1, 8), quantization=quantization)
        window = b.concatenation(past, x, axis=1)
        b.assign_variable(handle, b.slice(window, [0, 1, 0, 0], [1, 4, 1, 8]))
        weights = b.constant(rng.integers(-127, 127, (8, 5, 1, 8), np.int8), quantization=Quantization(0.002))
        x = b.conv_2d(window, weights, padding="VALID", quantization=quantization)
    model, runs = b.build(x), [[frame] for frame in rng.integers(-128, 127, (12, 1, 1, 1, 8), np.int8)]
    assert compile_to_c(model).state_bytes == 64
    check_cases([Case("streaming", model, runs)], tmp_path)


def test_unusual_graphs(tmp_path):
    def case(title, outputs):
        b = circletool.Builder()
        model = b.build(*outputs(b, b.input("x", (2, 3)), b.input("y", ())))
        return Case(title, model, [[np.float32([[1, -2, 3], [np.inf, np.nan, 0]]), np.float32(2)]] * 2)

    graphs = {
        "no operators": lambda b, x, y: [y, x],
        "an unused input": lambda b, x, y: [b.neg(x)],
        "an input that is an output": lambda b, x, y: [b.neg(x), x],
        "one operand twice": lambda b, x, y: [b.mul(x, x)],
        "a reshape that outlives its source": lambda b, x, y: [b.reshape(x, [6]), b.add(x, y)],
        "a constant output": lambda b, x, y: [b.add(b.constant([1.0]), b.constant([2.0])), b.relu(x)],
        "an empty tensor": lambda b, x, y: [b.concatenation(b.slice(x, [0, 0], [0, 3]), x, axis=0)],
        "a padding value": lambda b, x, y: [b.padv2(x, [[1, 0], [0, 2]], b.constant(-np.inf))],
    }
    check_cases([case(*graph) for graph in graphs.items()], tmp_path)


def test_a_state_that_is_also_another_input_is_refused():
    b = circletool.Builder()
    x, state = b.input("x", (1, 3, 2)), b.variable("state", (1, 2))
    y = b.lstm_layer(x, np.ones((8, 2)), np.ones((8, 2)), hidden_state=state, cell_state=state)
    z = b.svdf(state, np.ones((1, 2)), np.ones((1, 2)), None, state, rank=1)
    with pytest.raises(circletool.UnsupportedError, match=r"LSTM with a state that is also .*; SVDF with a state that"):
        compile_to_c(b.build(y, z))
