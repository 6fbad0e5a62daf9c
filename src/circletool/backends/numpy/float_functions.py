"""Functions of one float."""

from functools import partial
from math import pi, sqrt

import numpy as np

from circletool.backends import Kernel
from circletool.backends.numpy.elementwise import in_float32, leak
from circletool.ir import Array
from circletool.numerics.special import erf
from circletool.numerics.tables import RealFunction
from circletool.primitives import FloatFunction


def float_function(primitive: FloatFunction) -> Kernel:
    if primitive.name == "leaky_relu":
        return in_float32(primitive.x, partial(leak, slopes=np.array(primitive.alpha, np.float32)))
    return in_float32(primitive.x, _FUNCTIONS.get(primitive.name) or getattr(np, primitive.name))


def sigmoid(values: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-values)))


def rsqrt(values: Array) -> Array:
    return np.asarray(1 / np.sqrt(values))


def erf_gelu(one_plus_erf: RealFunction) -> RealFunction:
    return lambda real: 0.5 * real * one_plus_erf(real * sqrt(0.5))


def tanh_gelu(tanh: RealFunction) -> RealFunction:
    return lambda real: 0.5 * real * (1 + tanh(sqrt(2 / pi) * (real + 0.044715 * real * real * real)))


_FUNCTIONS: dict[str, Kernel] = {
    "elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "gelu": erf_gelu(lambda x: 1 + erf(x)),
    "hard_swish": lambda x: x * (x + 3).clip(0, 6) / 6,
    "logistic": sigmoid,
    "negate": np.negative,
    "round": np.rint,
    "rsqrt": rsqrt,
    "tanh_gelu": tanh_gelu(np.tanh),
}
"""The other names are NumPy's."""
