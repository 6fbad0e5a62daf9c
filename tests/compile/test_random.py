"""Random operators and graphs, against the NumPy kernels, which `tests/differential` holds to the runtimes.

CIRCLETOOL_TEST_GRAPHS sets the number of graphs of each kind.
"""

import os

import pytest

import circletool
from tests.backends.native_graphs import RandomGraph
from tests.compile.int8_layers import Int8Chain
from tests.differential.compare import all_cases, draw_case
from tests.support.c_programs import Case, check_cases, needs_emulator, needs_gcc

GRAPHS = int(os.environ.get("CIRCLETOOL_TEST_GRAPHS", "6"))
NUMERICS = ("micro", "micro", "litert")
KINDS = """
    ABS ADD ASSIGN_VARIABLE AVERAGE_POOL_2D BATCH_MATMUL CALL_ONCE CEIL CONCATENATION CONV_2D COS DEPTHWISE_CONV_2D
    DEPTH_TO_SPACE DEQUANTIZE DIV ELU EXP EXPAND_DIMS FLOOR FULLY_CONNECTED GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC
    MAXIMUM MAX_POOL_2D MEAN MINIMUM MUL NEG PACK PAD PRELU QUANTIZE READ_VARIABLE REDUCE_MAX REDUCE_MIN REDUCE_PROD
    RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RESHAPE ROUND RSQRT SIN SLICE SOFTMAX SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE
    SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM SVDF TANH TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM
    UNPACK VAR_HANDLE
"""
"""Each of these compiles in some of its types and forms."""


class CompilableGraph(RandomGraph):
    def add_resize(self, x):
        """There is no C kernel for a resize."""
        return self.add_slice(x)


def graph_case(graph, seed, numerics):
    (x,) = graph.model.main.inputs
    return Case(f"seed {seed}", graph.model, [[graph.values(x.shape)] for _ in range(2)], numerics, atol=1e-3)


def int8_chains(count):
    return [graph_case(Int8Chain(seed), seed, "micro") for seed in range(count)]


def operator_case(kind, variant, seed):
    """None if the compiler refuses this draw."""
    draw, model, runs = draw_case(kind, variant, seed)
    numerics = NUMERICS[seed % 3]
    try:
        circletool.compile_to_c(model, numerics=numerics)
    except circletool.UnsupportedError:
        return None
    return Case(f"{kind} {variant} seed {seed}", model, runs, numerics, atol=draw.atol, rtol=draw.rtol)


@needs_gcc
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "float32"])
def test_random_graphs(dtype, tmp_path):
    check_cases(
        [graph_case(CompilableGraph(seed, dtype), seed, NUMERICS[seed % 3]) for seed in range(GRAPHS)], tmp_path
    )


@needs_gcc
def test_int8_chains(tmp_path):
    check_cases(int8_chains(2 * GRAPHS), tmp_path, "cortex-m4")


@pytest.mark.corpus
@needs_emulator
@pytest.mark.parametrize(("level", "share"), [("-O2", 4), ("-Os", 1), ("-O0", 1)])
def test_int8_chains_on_a_cortex_m4(level, share, shared, tmp_path):
    check_cases(int8_chains(share * GRAPHS), tmp_path, "cortex-m4", shared / "cortex-m", [level])


@pytest.mark.corpus
@needs_gcc
@pytest.mark.parametrize("kind", KINDS.split())
def test_each_variant_of_an_operator(kind, tmp_path):
    cases = []
    for first, variant in enumerate(variant for other, variant in all_cases() if other == kind):
        drawn = (operator_case(kind, variant, seed) for seed in range(first, first + 8))
        cases += [case] if (case := next(filter(None, drawn), None)) else []
    assert cases
    check_cases(cases, tmp_path)
