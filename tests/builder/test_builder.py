import numpy as np
import pytest

import circletool
from circletool import Builder, InputError, Interpreter, InvalidModelError, Quantization, UnsupportedError
from circletool.builder.builder import TosaBuilder
from circletool.ops import CIRCLE, TOSA
from tests.differential.compare import all_cases, draw_case
from tests.support.oracles import run_oracle


def run(model, *inputs):
    return Interpreter(circletool.load(model.to_bytes())).run(*inputs)


def batch_to_space_sample():
    b = Builder()
    ifm = b.input("ifm", (4, 1, 1, 1))
    crops = b.constant([[0, 0], [0, 0]], name="crops")
    ofm = b.batch_to_space_nd(ifm, b.constant([2, 2], name="block_shape"), crops)
    ofm.name = "ofm"
    return b.build(ofm)


def test_batch_to_space_sample_interleaves_its_batch():
    (got,) = run(batch_to_space_sample(), np.float32([1, 2, 3, 4]).reshape(4, 1, 1, 1))
    np.testing.assert_array_equal(got, np.float32([[[[1], [2]], [[3], [4]]]]), strict=True)


@pytest.mark.corpus
def test_batch_to_space_sample_equals_the_original(shared):
    def structure(model):
        graph = model.main
        return (
            [(t.name, t.type, t.is_constant and t.values().tolist()) for t in graph.tensors],
            [(op.kind, op.version, op.options, [t.name for t in op.inputs + op.outputs]) for op in graph.operators],
            [[t.name for t in side] for side in (graph.inputs, graph.outputs)],
        )

    original, rebuilt = circletool.load(shared / "samples/batch_to_space_nd.circle"), batch_to_space_sample()
    assert structure(circletool.load(rebuilt.to_bytes())) == structure(original)
    x = np.float32([-3.5, 0.25, 7, 1]).reshape(4, 1, 1, 1)
    np.testing.assert_array_equal(run(rebuilt, x), run(original, x))


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("float32", 1), ("float16", 1.5), ("int64", 2**40), ("int32", 3.0), ("float32", np.ones(2)), ("int64", [1, 2])],
)
def test_plain_values_take_the_type_of_their_place(dtype, value):
    b = Builder()
    x = b.input("x", (2,), dtype)
    for got in run(b.build(b.add(x, value), b.add(value, x)), np.ones(2, dtype)):
        np.testing.assert_array_equal(got, (np.ones(2) + value).astype(dtype), strict=True)


def test_indices_stay_integers_beside_floats():
    b = Builder()
    model = b.build(b.padv2(b.gather(b.input("x", (3,)), np.array([2, 0])), [[1, 0]], 7))
    assert [str(t.dtype) for t in model.main.tensors if t.is_constant] == ["int32", "int32", "float32"]
    assert run(model, np.float32([1, 2, 3]))[0].tolist() == [7, 3, 1]


@pytest.mark.parametrize(
    ("values", "dtype", "message"),
    [
        ([1, 128], "int8", "128 does not fit int8"),
        (np.int16([-1]), "uint8", "-1 does not fit uint8"),
        (np.int8([8]), "int4", "8 does not fit int4"),
        (2**31, None, "does not fit int32"),
        (1.5, "int32", "not a whole number"),
        (np.nan, "int32", "not a whole number"),
        (1e5, "float16", "too large for float16"),
        (2, "bool", "2 does not fit bool"),
        (1j, "float32", "cannot be float32"),
        ("text", "int8", "cannot be int8"),
        ([[1], [1, 2]], None, "equal lengths"),
        (2**70, None, "up to 64 bits"),
    ],
)
def test_constants_that_do_not_fit_are_refused(values, dtype, message):
    with pytest.raises(InputError, match=message):
        Builder().constant(values, dtype)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda b, x, n: b.add(n, 0.5), InputError, "ADD: 0.5 is not a whole number"),
        (lambda b, x, n: b.add(n, 2**31), InputError, "does not fit int32"),
        (lambda b, x, n: b.add(x, [1, 2]), InvalidModelError, r"float32\[2\] do not broadcast"),
        (lambda b, x, n: b.add(x, n), InvalidModelError, "differ in type"),
        (lambda b, x, n: b.add(x, np.int8(1)), InvalidModelError, "differ in type"),
        (lambda b, x, n: b.transpose(x, [0.5, 1]), InvalidModelError, "perm must be int32 or int64"),
        (lambda b, x, n: b.sum(np.int16([1]), [0]), InvalidModelError, "has no quantization"),
        (
            lambda b, x, n: b.resize_bilinear(
                np.ones((1, 1, 1, 1)), [2, 2], align_corners=True, half_pixel_centers=True
            ),
            InvalidModelError,
            "exclude each other",
        ),
        (lambda b, x, n: b.softmax(x, bta=2), InputError, "no option 'bta'.*did you mean beta"),
        (lambda b, x, n: b.softmax(x, beta="hot"), InputError, "beta must be a float32"),
        (lambda b, x, n: b.add(x, x, fused_activation_function="RELU7"), InputError, "must be NONE or RELU"),
        (lambda b, x, n: b.pack(x, x, axis=1.5), InputError, "axis must be an int32"),
        (lambda b, x, n: b.mean(x, 0, keep_dims="no"), InputError, "True or False"),
        (lambda b, x, n: b.operator("SPLIT", 0, x), InputError, "needs the option num_splits"),
        (lambda b, x, n: b.operator("CONV2D", x), InputError, "did you mean CONV_2D"),
        (lambda b, x, n: b.operator("CUSTOM:mine", x), UnsupportedError, "give the result's shape"),
        (lambda b, x, n: b.operator("CUSTOM:mine", x, shape=(), a=object()), InputError, "custom options must be"),
        (lambda b, x, n: Builder("tflite").rms_norm([1.0], [1.0]), InputError, "tflite has no such operator"),
        (lambda b, x, n: b.concatenation([x, x], 1), InputError, "one by one"),
        (lambda b, x, n: b.reshape(x, n), InputError, "is not constant"),
        (lambda b, x, n: b.relu(x, shape=(3, 2)), InvalidModelError, r"has shape \[2, 3\], not \[3, 2\]"),
        (lambda b, x, n: b.relu(x, quantization=0.5), InputError, "must be a Quantization"),
        (lambda b, x, n: b.relu(Builder().input("y", (1,))), InputError, "another graph or builder"),
        (lambda b, x, n: b.subgraph(lambda: b.relu(x)), InputError, "pass it to the subgraph"),
        (lambda b, x, n: b.input("x", (1,)), InputError, "already has an input"),
        (lambda b, x, n: b.input("y", (-2,)), InputError, "dynamic dimension"),
        (lambda b, x, n: b.input("y", 3), InputError, "a shape is a sequence"),
        (lambda b, x, n: b.build([x]), InputError, r"unpack it with \*"),
    ],
)
def test_a_mistake_is_raised_at_the_call_and_leaves_nothing(mistake, error, message):
    b = Builder()
    x, n = b.input("x", (2, 3)), b.input("n", (2,), "int32")
    with pytest.raises(error, match=message):
        mistake(b, x, n)
    (graph,) = b.build(x).graphs
    assert (graph.tensors, graph.operators) == ([x, n], [])


def test_options_that_follow_from_the_inputs_are_filled_in():
    b = Builder()
    x = b.input("x", (1, 4, 4, 2))
    b.depthwise_conv_2d(x, np.ones((1, 1, 1, 6)))
    b.pack(x, x, x)
    b.unpack(x, axis=-1)
    b.split_v(x, [1, 1, 2], 1)
    b.cast(x, dtype="int16")
    got = [operator.options for operator in b.build().main.operators]
    assert (got[0]["depth_multiplier"], got[1]["values_count"], got[2]["num"], got[3]["num_splits"]) == (3, 3, 2, 3)
    assert got[4] == {"in_data_type": "FLOAT32", "out_data_type": "INT16"}


@pytest.mark.parametrize(
    ("method", "arguments"), [("input", ("x", (2,))), ("variable", ("x", (2,))), ("constant", ([1, 2],))]
)
@pytest.mark.parametrize(
    ("quantization", "fault"),
    [(Quantization(-1), "negative"), (Quantization(1, 200), "outside int8"), (Quantization([1, 2, 3]), "3 scales for")],
)
def test_an_impossible_quantization_needs_unchecked(method, arguments, quantization, fault):
    b = Builder()
    with pytest.raises(InputError, match=fault):
        getattr(b, method)(*arguments, "int8", quantization)
    with b.unchecked():
        assert getattr(b, method)(*arguments, "int8", quantization).quantization == quantization


def test_a_result_without_a_scale_says_how_to_give_one():
    b = Builder()
    x = b.input("x", (2,), "int8", Quantization(0.5))
    with pytest.raises(InvalidModelError, match="ADD: the int8 result has no quantization; pass quantization="):
        b.add(x, x)


@pytest.mark.parametrize(
    ("format", "make", "want"),
    [
        ("circle", lambda b, x: b.reshape(x, -1), [1, 2]),
        ("circle", lambda b, x: b.broadcast_to(b.sum(x, [0, 1]), 2), [3, 3]),
        ("circle", lambda b, x: b.concatenation([x, [[3]]], axis=-1), [[1, 2, 3]]),
        ("circle", lambda b, x: b.add(x, b.concatenation([np.ones(1), np.zeros(1)], axis=0)), [[2, 2]]),
        ("circle", lambda b, x: b.pack((x, x), axis=0), [[[1, 2]], [[1, 2]]]),
        ("circle", lambda b, x: b.add_n([x, x, x]), [[3, 6]]),
        ("tosa", lambda b, x: b.reshape(b.concat([x, x], axis=0), 4), [1, 2, 1, 2]),
    ],
)
def test_numpys_spellings(format, make, want):
    b = Builder(format)
    assert run(b.build(make(b, b.input("x", (1, 2)))), [[1.0, 2.0]])[0].tolist() == want


@pytest.mark.parametrize(("builder", "operators"), [(Builder, CIRCLE), (TosaBuilder, TOSA)])
def test_a_method_is_its_kind_in_lower_case(builder, operators):
    methods = {name.rstrip("_").upper() for name in dir(builder)}
    assert [kind for kind in operators.definitions if kind not in methods and not kind.startswith("CUSTOM:")] == []


def test_built_options_equal_loaded_ones():
    for kind, variant in dict(all_cases()).items():
        model = draw_case(kind, variant, 0)[1]
        loaded = circletool.load(model.to_bytes())
        assert [op.options for op in model.main.operators] == [op.options for op in loaded.main.operators], kind


def test_a_plain_bias_gets_the_type_and_scale_of_the_sum():
    b = Builder()
    x = b.input("x", (1, 2), "int16", Quantization(0.5))
    weights = b.constant([[1, 2], [3, 4]], "int8", Quantization([0.25, 0.125]))
    bias = b.build(b.fully_connected(x, weights, [1, 2], quantization=Quantization(1))).main.operators[0].inputs[2]
    assert (bias.dtype, bias.quantization) == ("int64", Quantization([0.125, 0.0625]))


@pytest.mark.parametrize(
    ("make", "signature"),
    [
        (lambda b, x: b.relu(x), (-1, -1, 4, 2)),
        (lambda b, x: b.conv_2d(x, np.ones((5, 3, 3, 2)), padding="VALID"), (-1, -1, 2, 5)),
        (lambda b, x: b.split(1, x, num_splits=5)[0], (-1, -1, 4, 2)),
        (lambda b, x: b.max_pool_2d(b.transpose(x, [2, 0, 1, 3]), filter_height=2, filter_width=2), (4, -1, -1, 2)),
        (lambda b, x: b.mean(x, [1, 2]), (-1, 2)),
        (lambda b, x: b.mean(x, [0, 1]), None),
        (lambda b, x: b.transpose(b.add(x, x), [3, 2, 1, 0]), (2, 4, -1, -1)),
        (lambda b, x: b.reshape(x, [-1, 8]), (-1, 8)),
        (lambda b, x: b.fill(b.shape(x), 1.0), (-1, -1, 4, 2)),
        (lambda b, x: b.where(b.greater(x, 0)), (-1, 4)),
    ],
)
def test_dynamic_dimensions_are_followed(make, signature):
    b = Builder()
    y = make(b, b.input("x", (None, -1, 4, 2)))
    assert y.shape_signature == signature
    (got,) = run(b.build(y), np.ones((3, 5, 4, 2), np.float32))
    assert all(size in (-1, actual) for size, actual in zip(signature or y.shape, got.shape, strict=True))


def test_a_dynamic_dimension_whose_stored_size_does_not_fit_may_need_a_stated_shape():
    b = Builder()
    x, ids = b.input("x", (None, 2)), b.input("ids", (7,), "int32")
    assert b.reshape(x, [-1, 7]).shape_signature == (-1, 7)
    with pytest.raises(InvalidModelError, match="if other sizes of the dynamic dimensions fit, give the result's"):
        b.unsorted_segment_sum(x, ids, 3)
    assert b.unsorted_segment_sum(x, ids, 3, shape=(3, 2)).shape == (3, 2)


def test_computed_constants_serve_as_shapes():
    b = Builder()
    x = b.input("x", (2, 6))
    assert b.reshape(x, b.reverse_v2(b.shape(x), [0])).shape == (6, 2)
    assert b.tile(x, b.add([1, 1], [1, 0])).shape == (4, 6)


def test_a_shape_that_only_a_run_knows_is_stated():
    b = Builder()
    x, sizes = b.input("x", (6,), "int8", Quantization(0.5, 3)), b.input("sizes", (2,), "int32")
    y = b.reshape(x, sizes, result_shape=(None, 2))
    assert (y.dtype, y.shape_signature, y.quantization) == ("int8", (-1, 2), x.quantization)
    assert run(b.build(y), np.zeros(6, np.int8), [3, 2])[0].shape == (3, 2)


def test_types_are_inferred_though_the_shape_is_stated():
    b = Builder()
    x, n = b.input("x", (4, 4)), b.input("n", (), "int32")
    results = [b.arg_max(x, n, shape=(4,)), *b.topk_v2(x, n, shape=(4, None))]
    results.append(b.random_uniform(b.reshape(n, [1]), shape=(None,)))
    assert [y.dtype for y in results] == ["int32", "float32", "int32", "float32"]
    assert [y.shape for y in run(b.build(*results), np.eye(4, dtype="f"), 1)] == [(4,), (4, 1), (4, 1), (1,)]


def doubling_model():
    """Doubles x three times if flag is set, and otherwise negates it."""
    b = Builder()
    flag, x = b.input("flag", (), "bool"), b.input("x", (2,))
    start = b.constant(0)

    def doubled(x):
        goes_on = b.subgraph(lambda i, _: b.less(i, 3), start, x)
        body = b.subgraph(lambda i, x: [b.add(i, 1), b.mul(x, 2)], start, x)
        return b.while_(start, x, cond_subgraph_index=goes_on, body_subgraph_index=body)[1]

    (y,) = b.if_(flag, x, then_subgraph_index=b.subgraph(doubled, x), else_subgraph_index=b.subgraph(b.neg, x))
    assert (y.shape, y.dynamic_axes) == ((2,), ())
    return b.build(y)


def test_subgraphs_nest():
    model = doubling_model()
    assert [run(model, flag, [1.0, 2.0])[0].tolist() for flag in (np.True_, np.False_)] == [[8, 16], [-1, -2]]


@pytest.mark.oracle
def test_litert_runs_nested_subgraphs():
    steps = [[np.array(flag), np.float32([1, 2])] for flag in (True, False)]
    assert [y.tolist() for (y,) in run_oracle("litert", doubling_model(), *steps)] == [[8, 16], [-1, -2]]


def test_signatures_name_entry_points():
    b = Builder("tflite")
    x = b.input("x", (1,))
    b.signature("square", inputs=["side"], outputs=["area"])
    b.signature("negate", subgraph=b.subgraph(b.neg, x), inputs=["value"])
    model = circletool.load(b.build(b.square(x)).to_bytes())
    assert Interpreter(model, signature="square").run(side=[3.0])[0] == 9
    assert Interpreter(model, signature="negate").run(value=[3.0])[0] == -3
    with pytest.raises(InputError, match="signature 'square': it needs a different name for each of 2 outputs"):
        b.build(x, x)


def test_unchecked_operators_make_invalid_models():
    b = Builder()
    x, n = b.input("x", (2,)), b.input("n", (3,), "int32")
    with b.unchecked():
        mixed, retyped = b.add(x, n), b.relu(x, dtype="int8", shape=(5,))
    assert [str(y.type) for y in (mixed, retyped)] == ["float32[2]", "int8[5]"]
    for index, y in enumerate((mixed, retyped)):
        with pytest.raises(InvalidModelError):
            Interpreter(circletool.extract(b.build(y), [index]))
    with pytest.raises(InvalidModelError):
        b.add(x, n)


def test_a_custom_operator_takes_its_result_from_the_user():
    b = Builder()
    (y,) = b.operator("CUSTOM:Halve", b.input("x", (4,)), shape=(2,), step=2)
    model = circletool.load(b.build(y).to_bytes())
    assert b"step" in model.main.operators[0].custom_options
    assert Interpreter(model, kernels={"Halve": lambda _, x: x[::2]}).run([1.0, 2, 3, 4])[0].tolist() == [1, 3]


def test_a_built_model_is_not_changed_by_later_calls():
    b = Builder()
    y = b.relu(b.input("x", (2,)))
    model = b.build(y)
    before = model.to_bytes()
    b.subgraph(b.neg, y)
    b.signature()
    b.build(b.add(y, b.input("z", (2,))))
    assert model.to_bytes() == before


@pytest.mark.parametrize(
    ("dtype", "make", "version"),
    [
        ("float32", lambda b, x: b.softmax(x), 1),
        ("int8", lambda b, x: b.softmax(x), 2),
        ("int16", lambda b, x: b.softmax(x), 3),
        ("float32", lambda b, x: b.broadcast_to(x, [2, 4, 4, 2]), 2),
        ("float32", lambda b, x: b.depthwise_conv_2d(x, np.ones((1, 2, 2, 2)), dilation_h_factor=2), 2),
        ("float32", lambda b, x: b.conv_2d(x, np.ones((2, 1, 1, 1))), 6),
        ("int8", lambda b, x: b.resize_bilinear(x, [8, 8], half_pixel_centers=True), 3),
        ("int8", lambda b, x: b.split(3, x, num_splits=2), 2),
    ],
)
def test_versions_are_those_of_tflites_converter(dtype, make, version):
    b = Builder()
    make(b, b.input("x", (1, 4, 4, 2), dtype, None if dtype == "float32" else Quantization(0.1)))
    assert b.build().main.operators[0].version == version


@pytest.mark.oracle
@pytest.mark.parametrize("oracle", ["micro", "litert", "onert"])
def test_runtimes_load_operators_whose_optional_inputs_are_left_out(oracle):
    b = Builder()
    y = b.conv_2d(b.pad(b.input("x", (1, 1, 1, 2)), [[0, 0], [0, 1], [0, 0], [0, 0]]), np.ones((3, 1, 1, 2)))
    y = b.fully_connected(b.depthwise_conv_2d(y, np.full((1, 1, 1, 3), 2)), np.ones((1, 3)))
    ((got,),) = run_oracle(oracle, b.build(y), [np.float32([[[[1, 2]]]])])
    assert got.ravel().tolist() == [18, 0]


def test_tosa_methods_type_their_constants_and_fill_their_options():
    b = Builder("tosa")
    assert isinstance(b, TosaBuilder)
    sums = b.conv2d(b.input("x", (1, 1, 2, 1), "int8"), [[[[3]]]], [10], [1])
    model = b.build(b.reshape(b.clamp(b.cast(sums, dtype="float32"), min_val=0.1, max_val=15), [2]))
    assert run(model, np.int8([[[[2], [5]]]]))[0].tolist() == [13, 15]
    loaded = circletool.load(model.to_bytes())
    assert [op.options for op in model.main.operators] == [op.options for op in loaded.main.operators]


def test_a_tosa_variable_lasts_from_run_to_run():
    b = TosaBuilder()
    total = b.variable("total", (1,), "int32", initial=[10])
    y = b.add(b.identity(total), b.input("x", (1,), "int32"))
    b.assign(total, y)
    interpreter = Interpreter(circletool.load(b.build(y).to_bytes()))
    assert [interpreter.run([1])[0].item() for _ in range(2)] == [11, 12]
