"""What the cases of the operators that move elements share."""

import numpy as np

import circletool

TYPES = ("float32", "int8", "uint8", "int16", "int32", "int64", "bool", "float16")


def data(draw, shape, dtype):
    return draw.input(shape, dtype, draw.quantization(dtype))


def like(draw, x, shape):
    return draw.input(shape, x.dtype, x.quantization)


def any_shape(draw, least_rank=0, most_rank=5):
    """Now and then empty."""
    return tuple(size if draw.integer(0, 40) else 0 for size in draw.shape(least_rank, most_rank, largest=4))


def either_end(draw, axis, rank):
    return draw.choice(axis, axis, axis - rank)


def ints(draw, values):
    return np.array(values, draw.choice("int32", "int32", "int64"))


def operator(draw, kind, *operands, **options):
    """Lists and arrays among the operands are all constants or, now and then, all given with the run."""
    arrays = {i: np.asarray(x, getattr(x, "dtype", np.int32)) for i, x in enumerate(operands) if not _is_tensor(x)}
    make = draw.builder.constant
    if arrays and not draw.integer(0, 3):
        trial = circletool.Builder("circle")
        stand_ins = [
            trial.constant(arrays[i]) if i in arrays else trial.input(f"x{i}", x.shape, x.dtype, x.quantization)
            for i, x in enumerate(operands)
        ]
        options["shape"] = [result.shape for result in trial.operator(kind, *stand_ins, **options)]
        make = draw.given
    return draw.operator(kind, *(make(arrays[i]) if i in arrays else x for i, x in enumerate(operands)), **options)


def _is_tensor(x):
    return isinstance(x, circletool.Tensor)
