"""A lowered model must give what its TOSA graph gives, here and on LiteRT."""

import numpy as np
import pytest

import circletool
from circletool import CircletoolWarning, Interpreter, InvalidModelError, UnsupportedError
from tests.support.models import const, one_operator
from tests.support.oracles import run_oracle

RNG = np.random.default_rng(5)


def numbers(dtype, *shape):
    """Small integers, so that float sums are exact in any order."""
    return RNG.integers(-9, 10, shape).astype(dtype)


def case(kind, *operands, **options):
    return pytest.param(kind, operands, options, id=kind)


IMAGE, BIAS = numbers("float32", 2, 5, 6, 3), const(np.float32([7]))
CASES = [
    case("GATHER", numbers("int8", 2, 65533, 1), const(RNG.integers(0, 65533, (2, 6), np.int32))),
    case("CONCAT", numbers("int16", 2, 1), numbers("int16", 2, 3), axis=1),
    case("PAD", numbers("int8", 2, 3), [1, 0, 0, 2], -5),
    case("RESHAPE", numbers("float16", 2, 3), [3, 1, 2]),
    case("IDENTITY", numbers("bool", 2)),
    case("REVERSE", numbers("int8", 2, 3), axis=1),
    case("SLICE", numbers("int32", 4, 3), [1, 0], [2, 2]),
    case("TILE", numbers("int8", 2, 1), [2, 3]),
    case("TRANSPOSE", numbers("int8", 2, 3, 4), perms=(2, 0, 1)),
    case("RESIZE", numbers("int8", 1, 3, 4, 2), [4, 2, 3, 1], [-1, 0], [1, 2]),
    case("GREATER_EQUAL", numbers("int32", 4, 1), numbers("int32", 1, 5)),
    case("LOGICAL_XOR", np.array([[True], [False]]), np.array([[True, False]])),
    case("SELECT", np.array([[True], [False]]), numbers("int8", 1, 3), numbers("int8", 2, 3)),
    case("ADD", np.float16([2048, 0.1]), np.float16([1, 0.2])),
    case("INTDIV", np.int32([7, -7]), np.int32([-2])),
    case("MUL", np.int16([-32768, 5]), np.int16([-32768])),
    case("MUL", np.int32([2**30 + 1]), np.int32([4])),
    case("NEGATE", np.int8([-128, 3, 127]), 5, -9),
    case("BITWISE_NOT", numbers("int16", 4)),
    case("RECIPROCAL", np.float32([3, -0.1])),
    case("CLAMP", numbers("int8", 9), min_val=-2, max_val=3),
    case("CAST", np.float32([0.5, 1.5, -2.5, 1e9]), dtype="int8"),
    case("CAST", np.int32([257, -129]), dtype="int8"),
    case("REDUCE_SUM", numbers("int32", 3, 4), axis=0),
    case("REDUCE_MIN", numbers("int16", 3, 4), axis=1),
    case("ARGMAX", numbers("int8", 3, 40), axis=1),
    case("MATMUL", numbers("float16", 2, 3, 4), numbers("float16", 2, 4, 5), dtype="float32"),
    case("CONV2D", IMAGE, const(numbers("float32", 4, 3, 3, 3)), BIAS, pad=(1, 1, 0, 1), stride=(2, 2)),
    case("CONV2D", IMAGE, numbers("float32", 4, 2, 2, 3), BIAS, pad=(2, 0, 0, 3), dilation=(2, 1)),
    case(
        "CONV3D", IMAGE[None], const(numbers("float32", 2, 2, 1, 2, 3)), BIAS, stride=(1, 2, 2), pad=(1, 0, 0, 0, 0, 0)
    ),
    case("DEPTHWISE_CONV2D", IMAGE, const(numbers("float32", 2, 2, 3, 2)), BIAS, dilation=(1, 2)),
    case("TRANSPOSE_CONV2D", IMAGE, const(numbers("float32", 2, 3, 2, 3)), BIAS, stride=(2, 1), out_pad=(-1, 2, 1, -1)),
    case("MAX_POOL2D", numbers("int8", 1, 5, 6, 3) - 20, kernel=(2, 2), stride=(2, 1), pad=(1, 0, 1, 1)),
    case("AVG_POOL2D", IMAGE, kernel=(2, 2), pad=(1, 0, 1, 1)),
]


def here(model, arrays):
    return Interpreter(circletool.load(model.to_bytes("circle"))).run(*arrays)


def on_litert(model, arrays):
    return run_oracle("litert", model, arrays)[0]


@pytest.fixture(params=[here, pytest.param(on_litert, marks=pytest.mark.oracle)])
def assert_same(request):
    def check(model, *arrays):
        for got, want in zip(request.param(model, arrays), Interpreter(model).run(*arrays), strict=True):
            np.testing.assert_array_equal(got, want, strict=True)

    return check


@pytest.mark.parametrize(("kind", "operands", "options"), CASES)
def test_operator(assert_same, kind, operands, options):
    model, arrays = one_operator(kind, *operands, format="tosa", **options)
    assert_same(model, *arrays)


def test_a_loop_with_a_branch(assert_same):
    b = circletool.Builder("tosa")
    n, x = b.input("n", (1,), "int32"), b.input("x", (2,))
    branches = {"then_graph": b.subgraph(lambda y: b.add(y, y), x), "else_graph": b.subgraph(b.negate, x)}
    body = b.subgraph(lambda i, y: [b.sub(i, [1]), *b.cond_if(b.greater(i, [1]), y, **branches)], n, x)
    _, y = b.while_loop(n, x, cond_graph=b.subgraph(lambda i, y: b.greater(i, [0]), n, x), body_graph=body)
    assert_same(b.build(y), np.int32([3]), np.float32([1, 2]))


def test_gather_becomes_one_operator_and_names_stay():
    model, _ = one_operator("GATHER", numbers("int8", 2, 9, 1), [[1], [2]], format="tosa")
    lowered = circletool.load(model.to_bytes("tflite")).main
    assert [(op.kind, op.options) for op in lowered.operators] == [("GATHER", {"axis": 1, "batch_dims": 1})]
    assert [t.name for t in (*lowered.inputs, *lowered.outputs)] == ["x0", model.main.outputs[0].name]


def test_operators_on_constants_need_no_equivalent():
    b = circletool.Builder("tosa")
    model = b.build(b.add(b.input("x", (1,), "int32"), b.clz([1])))
    assert here(model, [np.int32([1])])[0].tolist() == [32]


def test_all_that_has_no_equivalent_is_listed_and_nothing_written(tmp_path):
    b = circletool.Builder("tosa")
    x = b.clz(b.clz(b.input("x", (1,), "int32")))
    (x,) = b.operator("CUSTOM:mine", x, shape=(1,))
    model = b.build(b.rescale(b.mul(x, x, 1), [1], [20]))
    listed = r"CLZ \(operator 0 and 1 more\); CUSTOM:mine \(operator 2\); MUL with a shift \(operator 3\); RESCALE"
    with pytest.raises(UnsupportedError, match=listed):
        model.save(tmp_path / "model.circle")
    assert not list(tmp_path.iterdir())


def test_an_invalid_graph_is_not_lowered():
    b = circletool.Builder("tosa")
    with b.unchecked():
        model = b.build(b.abs(b.input("x", (2,)), shape=(3,)))
    with pytest.raises(InvalidModelError, match=r"declared float32\[3\]"):
        model.to_bytes("tflite")


def test_nan_modes_are_refused_or_warned_of():
    x = np.float32([1])
    with pytest.raises(UnsupportedError, match="MAXIMUM that ignores NaN"):
        one_operator("MAXIMUM", x, x, format="tosa", nan_mode="IGNORE")[0].to_bytes("circle")
    with pytest.warns(CircletoolWarning, match="MAXIMUM"):
        one_operator("MAXIMUM", x, x, format="tosa")[0].to_bytes("circle")
