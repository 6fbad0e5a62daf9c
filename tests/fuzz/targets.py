"""What a fuzzer's bytes are fed to. A target raises nothing unless it has found a fault."""

import io
import re
import tempfile
import warnings
import zlib
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cache
from pathlib import Path

import numpy as np
import typer

import circletool
from circletool import CircletoolError, CircletoolWarning, DType, Tensor
from circletool.cli.commands import compare, convert, dump, plan, run, test, verify
from circletool.cli.inputs import DataSetOptions
from circletool.cli.runtime_options import RuntimeOptions
from circletool.formats.flatbuffer import decode, encode, load_schema
from circletool.formats.tensors import Conversion, read_tensor

EXAMPLE = Path(__file__).parents[2] / "examples/edges.tflite"
GESTURES = EXAMPLE.parent / "gestures/int8.tflite"
TENSOR_SUFFIXES = (
    ".csv",
    ".json",
    ".npy",
    ".npz",
    ".bin",
    ".h",
    ".log",
    ".h5",
    ".png",
    "",
    ".wav",
    ".jsonl",
    ".input0",
)
TENSOR_TYPES = ("int8", "float32", "uint8", "bool", "int64", "int4", "float16", "complex64", "string")
TENSOR_SHAPES = ((1, 2, 3, 1), (6,), (), (2, 3))
SCHEMAS = {b"CIR0": "circle", b"TFL3": "tflite", b"TOSA": "tosa"}
CHANGE_BYTES = 12
_EDGES = (
    0,
    1,
    -1,
    2,
    3,
    4,
    5,
    7,
    -2,
    8,
    16,
    31,
    32,
    64,
    127,
    -128,
    255,
    1000,
    2**15,
    2**16,
    2**24,
    2**31 - 1,
    -(2**31),
)
_REALS = (0, -1, 1e-45, 1e-30, 1e-8, 1, 1e8, 1e30, 3e38, np.inf, -np.inf, np.nan)


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


def _file(name, data):
    path = Path(_scratch().name, name)
    path.write_bytes(data)
    return path


@contextmanager
def _attempt():
    """A refusal is fine. Any other exception, and any warning but ours, is a fault."""
    with warnings.catch_warnings(), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", CircletoolWarning)
        with suppress(CircletoolError, typer.Exit):
            yield


def model(data):
    """Through load, dump, verify, plan, optimize, save, prepare and run."""
    path, loaded = _file("model", data), None
    with _attempt():
        verify.command(path)
    with _attempt():
        loaded = circletool.load(data)
    if loaded is None:
        return
    # Each input takes one of the longer ways, which keeps the fuzzer quick.
    turn = len(data) // 4 + sum(data[-64:])
    steps = [
        lambda: dump.command(path, as_json=bool(turn % 2)),
        lambda: run.command(path, DataSetOptions(seed=0), RuntimeOptions(("micro", "litert")[turn % 2])),
        lambda: convert.command(
            path, path.with_suffix((".circle", ".tflite", ".tosa", ".json", ".h", ".recipe")[turn // 3 % 6])
        ),
        (
            lambda: plan.command(path),
            lambda: circletool.verify(loaded, target=("micro", "litert", "onert-micro")[turn // 3 % 3]),
            lambda: circletool.diff(loaded, circletool.load(data)),
            lambda: circletool.optimize(loaded, (None, "cmsis-nn-mve", "onert-micro")[turn // 4 % 3], strip=True),
        )[turn % 4],
    ]
    for step in steps:
        with _attempt():
            step()


def fields(data):
    """The first bytes say which fields of the model that follows to change, so that the file itself stays sound."""
    changes, content, changed = data[:CHANGE_BYTES], data[CHANGE_BYTES:], None
    if name := SCHEMAS.get(content[4:8]):
        with _attempt():
            tree, _ = decode(content, schema := load_schema(name))
            places = list(_places(tree, schema.root, schema))
            for start in range(0, CHANGE_BYTES, 4):
                place, choice = (int.from_bytes(changes[at : at + 2], "little") for at in (start, start + 2))
                if place and places:
                    _change(*places[place % len(places)], choice, schema)
            changed = encode(tree, schema)
    if changed:
        model(changed)


def _places(table, name, schema):
    for key, field in schema.fields(name).items():
        if (value := table.get(key)) is None or (key == "name" and schema.name != "tosa"):
            continue
        if field.kind == "union":
            yield from _places(value, table[f"{key}_type"], schema)
        elif field.kind == "table":
            for child in value if field.vector else [value]:
                yield from _places(child, field.target, schema)
        # Shapes and connections have more ways to be wrong than a flag has.
        yield from [(table, field)] * (4 if field.vector and field.kind != "table" else 1)


def _change(table, field, choice, schema):
    value, (choice, way) = table.get(field.name), divmod(choice, 8)
    if field.is_inline:
        table[field.name] = _number(field, choice, schema)
    elif way == 0 or not field.vector or value is None:
        table[field.name] = None
    else:
        items = value.tolist() if isinstance(value, np.ndarray) else list(value)
        choice, position = divmod(choice, len(items) or 1)
        if way < 3 or field.kind != "scalar":
            items[position : position + 1] = items[position : position + 1] * (way % 2 * 2)
        else:
            items[position : position + 1] = [_number(field, choice, schema)]
        table[field.name] = items


def _number(field, choice, schema):
    options = list(schema.enums[field.target]) if field.target else _REALS if field.code == "f" else _EDGES
    number = options[choice % len(options)]
    return number if isinstance(number, str) else np.array(number).astype(field.code).item()


def kernel_test(data):
    with _attempt():
        test.command([_file("case.npz" if data.startswith(b"PK") else "case.h", data)])


def tensor(data):
    """The first two bytes choose the file's suffix and the tensor that it is read for."""
    first, second = data[:2].ljust(2, b"\0")
    quantization = circletool.Quantization(0.5)
    dtype, shape = DType(TENSOR_TYPES[second % len(TENSOR_TYPES)]), TENSOR_SHAPES[second // 16 % len(TENSOR_SHAPES)]
    wanted = Tensor("x", dtype, shape, quantization if dtype.is_integer else None)
    with _attempt():
        path = _file(f"values{TENSOR_SUFFIXES[first % len(TENSOR_SUFFIXES)]}", data[2:])
        values = read_tensor(path, wanted, Conversion(quantize=first >= 128))
        assert (values.dtype, values.shape) == (dtype.numpy, shape)


def layers(data):
    with _attempt():
        compare.command(EXAMPLE, against=str(_file("layers", data)), inputs=DataSetOptions(seed=0))


def board_log(data):
    """Each line gets the right CRC, so that changes reach more than the check."""
    signed = re.sub(rb"(@ct1 [^*\n]*) \*\w*", lambda line: b"%s *%08x" % (line[1], zlib.crc32(line[1])), data)
    inputs = DataSetOptions() if b"@ct1" in data else DataSetOptions(sources=["0," * 192])
    with _attempt():
        compare.command(GESTURES, against=str(_file("board.log", signed)), inputs=inputs)
