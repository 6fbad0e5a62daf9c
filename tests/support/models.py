"""One-operator models, for tests that state a case in a line."""

from dataclasses import dataclass

import numpy as np

import circletool


@dataclass
class Value:
    array: np.ndarray
    quantization: circletool.Quantization | None = None
    dtype: str | None = None
    is_constant: bool = False


def const(values, quantization=None, dtype=None):
    """A constant operand. Python numbers become int32 or float32."""
    return Value(values, quantization, dtype, is_constant=True)


def quantized(array, scale, zero_point=0):
    """A graph input with one scale."""
    return Value(array, circletool.Quantization(scale, zero_point))


def one_operator(kind, *operands, format="circle", **options):
    """The model and its input arrays. An array is a graph input, a list is a constant, and None is absent."""
    builder, tensors, arrays = circletool.Builder(format), [], []
    for operand in operands:
        value = Value(operand) if isinstance(operand, np.ndarray) else operand
        if not isinstance(value, Value):
            tensors.append(value)
        elif value.is_constant:
            tensors.append(builder.constant(value.array, value.dtype, value.quantization))
        else:
            dtype = value.dtype or value.array.dtype
            tensors.append(builder.input(f"x{len(arrays)}", value.array.shape, dtype, value.quantization))
            arrays.append(value.array)
    return builder.build(*builder.operator(kind, *tensors, **options)), arrays


def run_one(kind, *operands, numerics="micro", **options):
    """The operator's output, or a list if it has several."""
    model, arrays = one_operator(kind, *operands, **options)
    outputs = circletool.Interpreter(model, numerics).run(*arrays)
    return outputs[0] if len(outputs) == 1 else outputs
