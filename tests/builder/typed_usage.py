"""What mypy must accept and reject. It is checked with the source, where an ignore that is not needed is an error."""

from typing import assert_type

import numpy as np

from circletool import Builder, DType, Editor, Tensor, TosaBuilder


def accepted() -> None:
    tosa = assert_type(Builder("tosa"), TosaBuilder)
    tosa.conv2d(tosa.input("x", (1, 1, 2, 1), "int8"), weights=[[[[3]]]], bias=[10], input_zp=[1], name="y")
    b = assert_type(Builder("tflite"), Builder)
    x = b.input("x", (None, 3), np.float32)
    y = assert_type(2 * x[0, 1:, None] + x, Tensor)
    b.cast(b.cast(y, "int32"), dtype=DType.INT8)
    b.while_(x, cond=lambda x: b.less(x, 3), body=lambda x: x + 1)
    assert_type(Editor(b.build(y)), Editor)


def rejected(b: Builder, x: Tensor) -> None:
    b.input("x", (1,), "flaot32")  # type: ignore[arg-type]
    b.cast(x, "itn32")  # type: ignore[arg-type]
    b.quantize(x, dtype="int7")  # type: ignore[arg-type]
    b.relu(x, nmae="y")  # type: ignore[call-arg]
    Builder("tosa").conv_2d(x, x)  # type: ignore[attr-defined]
    Builder("tflit")  # type: ignore[call-overload]
