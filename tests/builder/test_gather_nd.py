import json
from math import prod

import numpy as np
import pytest

import circletool
from circletool import Builder, CircletoolError, InputError, Interpreter, InvalidModelError
from tests.support.oracles import run_oracle

CASES = [
    pytest.param((4, 3), (2, 2), 0, id="no-batch"),
    pytest.param((2, 3, 4), (2, 1), 1, id="rows"),
    pytest.param((2, 3, 4), (2, 3, 1), 2, id="elements"),
    pytest.param((2, 3, 4, 2, 3), (2, 3, 2, 2, 2), 2, id="deep-indices"),
    pytest.param((2, 3), (2, 4, 0), 1, id="no-coordinates"),
    pytest.param((3,), (1,), 0, id="scalar"),
]


def by_definition(data, indices, batch_dims, flatten_batch):
    places = indices.shape[:-1]
    picked = np.array([data[(*place[:batch_dims], *indices[place])] for place in np.ndindex(places)])
    if flatten_batch and batch_dims:
        places = (prod(places[:batch_dims]), *places[batch_dims:])
    return picked.reshape(places + picked.shape[1:])


def operands(data_shape, indices_shape, batch_dims, dtype=np.int32):
    sizes = np.array(data_shape[batch_dims:][: indices_shape[-1]], int)
    indices = np.random.default_rng(0).integers(-sizes, sizes, indices_shape).astype(dtype)
    return np.arange(prod(data_shape), dtype=np.float32).reshape(data_shape), indices


def build(data, indices, form, **options):
    """The model, its result, and its inputs."""
    b = Builder("tflite")
    x = b.input("data", (None,) * data.ndim if form == "dynamic" else data.shape, data.dtype)
    shape = (*[None] * (indices.ndim - 1), indices.shape[-1]) if form == "dynamic" else indices.shape
    y = b.gather_nd(x, b.constant(indices) if form == "constant" else b.input("at", shape, indices.dtype), **options)
    return circletool.load(b.build(y).to_bytes()), y, [data] if form == "constant" else [data, indices]


@pytest.mark.parametrize("flatten_batch", [False, True])
@pytest.mark.parametrize(
    ("form", "dtype"), [("constant", "i8"), ("input", "i2"), ("input", "i8"), ("dynamic", "i4"), ("dynamic", "i8")]
)
@pytest.mark.parametrize(("data_shape", "indices_shape", "batch_dims"), CASES)
def test_gives_what_the_definition_says(data_shape, indices_shape, batch_dims, form, dtype, flatten_batch):
    data, indices = operands(data_shape, indices_shape, batch_dims, dtype)
    model, y, inputs = build(
        data, indices, form, batch_dims=batch_dims, flatten_batch=flatten_batch, wrap_negative=True
    )
    want = by_definition(data, indices, batch_dims, flatten_batch)
    np.testing.assert_array_equal(Interpreter(model).run(*inputs)[0], want, strict=True)
    assert (y.shape_signature or y.shape) == ((-1,) * want.ndim if form == "dynamic" else want.shape)


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("oracle", "form"), [("litert", "dynamic"), ("litert", "input"), ("micro", "input"), ("micro", "constant")]
)
@pytest.mark.parametrize(("data_shape", "indices_shape", "batch_dims"), CASES[:4])
def test_other_runtimes_agree(data_shape, indices_shape, batch_dims, oracle, form):
    data, indices = operands(data_shape, indices_shape, batch_dims)
    model, _, inputs = build(data, indices, form, batch_dims=batch_dims, wrap_negative=True)
    want = by_definition(data, indices, batch_dims, False)
    np.testing.assert_array_equal(run_oracle(oracle, model, inputs)[0][0], want, strict=True)


@pytest.mark.parametrize(("form", "options"), [("input", {}), ("constant", {}), ("constant", {"batch_dims": 1})])
def test_one_operator_is_enough(form, options):
    model, _, _ = build(np.zeros((2, 3), np.float32), np.int32([[1], [0]]), form, **options)
    assert [operator.kind for operator in model.main.operators] == ["GATHER_ND"]


@pytest.mark.parametrize(
    ("indices", "options", "message"),
    [
        ([[0], [0], [0]], {"batch_dims": 1}, "differ in batch axis 0"),
        ([[0, 0], [0, 0]], {"batch_dims": 1}, "more than the axes"),
        ([[0], [0]], {"batch_dims": 2}, "below the ranks"),
        ([[0], [0]], {"batch_dims": -1}, "0 or more"),
        ([[0.5], [0]], {"batch_dims": 1}, "must be integers"),
        ([[0], [-1]], {"batch_dims": 1}, r"indices\[1, 0\] is -1.*wrap_negative"),
        ([[0], [-4]], {"batch_dims": 1, "wrap_negative": True}, "out of range for an axis of size 3$"),
    ],
)
def test_invalid_operands_are_refused(indices, options, message):
    b = Builder()
    with pytest.raises(InvalidModelError, match=message):
        b.gather_nd(b.input("data", (2, 3)), indices, **options)


@pytest.mark.parametrize("index", [3, -4])
def test_wrapping_does_not_hide_an_index_out_of_range(index):
    model, _, inputs = build(np.zeros((2, 3), "f"), np.int32([[0], [index]]), "input", batch_dims=1, wrap_negative=True)
    with pytest.raises(InputError, match="out of range"):
        Interpreter(model).run(*inputs)


@pytest.mark.corpus
@pytest.mark.parametrize("form", ["constant", "input"])
@pytest.mark.parametrize("runtime", ["circletool", pytest.param("litert", marks=pytest.mark.oracle)])
def test_openvinos_cases(shared, form, runtime):
    with np.load(shared / "corpus/gather-nd.npz") as archive:
        arrays = dict(archive)
    cases = json.loads((shared / "corpus/gather-nd.json").read_text())
    assert len(cases) == 41
    for case in cases:
        data, indices = (arrays[f"{case['name']}.{part}"] for part in ("data", "indices"))
        for opset, flatten_batch in (("v5", True), ("v8", False)):
            options = {"batch_dims": case["batch_dims"], "flatten_batch": flatten_batch}
            if case.get("reject"):
                with pytest.raises(CircletoolError):
                    build(data, indices, form, **options)
                continue
            want = arrays[f"{case['name']}.{opset}"]
            for wrap_negative in {True, bool((indices < 0).any())}:
                model, y, inputs = build(data, indices, form, wrap_negative=wrap_negative, **options)
                got = (
                    Interpreter(model).run(*inputs)
                    if runtime == "circletool"
                    else run_oracle(runtime, model, inputs)[0]
                )
                np.testing.assert_array_equal(got[0], want, case["name"], strict=True)
                assert y.shape == want.shape
