"""When no type suits a Python number, the error is the one for the type that the definition declares."""

import numpy as np
import pytest

from circletool import Builder, CircletoolError, Quantization
from circletool.ops import CIRCLE, TOSA


@pytest.mark.parametrize(
    ("format", "dtype", "make", "message"),
    [
        ("circle", "int8", lambda b, x: b.add(x, 300), "300 does not fit int8"),
        ("circle", "int32", lambda b, x: b.add(0.5, x), "0.5 is not a whole number"),
        ("circle", "int8", lambda b, x: b.add(x, 1), r"b int8\[\] has no quantization"),
        ("circle", "int16", lambda b, x: b.fully_connected(x, [[1, 2]], [3]), r"weights int8\[1,2\] has no quant"),
        ("circle", "int8", lambda b, x: b.gather(x, [0.5]), "indices must be .*, got float32"),
        ("circle", "float32", lambda b, x: b.add(x, True), "differ in type"),
        ("circle", "float32", lambda b, x: b.add(x, np.ones(3)), "do not broadcast"),
        ("tosa", "int8", lambda b, x: b.pad(x, [0, 0, 1, 1], [300]), "300 does not fit int8"),
    ],
)
def test_the_error_is_about_the_declared_type(format, dtype, make, message):
    b = Builder(format)
    quantized = format == "circle" and dtype in ("int8", "int16")
    with pytest.raises(CircletoolError, match=message):
        make(b, b.input("x", (1, 2), dtype, Quantization(0.5) if quantized else None))


def test_declared_literals_name_inputs():
    for definition in (*CIRCLE.definitions.values(), *TOSA.definitions.values()):
        assert set(definition.literals) <= {entry.name for entry in definition.inputs}, definition.kind
