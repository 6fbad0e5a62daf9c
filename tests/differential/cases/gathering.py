import numpy as np

from circletool.ir import Quantization, QuantizationDetails
from tests.differential.draw import case
from tests.differential.movement import TYPES, data, either_end, ints, operator


def _index_type(draw):
    return draw.choice(*["int32"] * 4, "int64", "int16")


@case("GATHER", *TYPES, "int4")
def gather(draw, kind, dtype):
    shape = draw.shape(1, 5, largest=4)
    axis = draw.integer(0, len(shape) - 1)
    batch = draw.choice(0, draw.integer(0, axis))
    indices = draw.values((*shape[:batch], *draw.shape(0, 2, 3)), _index_type(draw), 0, shape[axis] - 1)
    options = {"axis": axis, "batch_dims": draw.choice(batch, batch - indices.ndim) if batch < indices.ndim else batch}
    if dtype == "int4":
        # LiteRT copies whole bytes, and no runtime gives an int4 tensor to Python.
        table = draw.constant((*shape, 2), dtype, Quantization(0.5))
        return draw.operator("DEQUANTIZE", *draw.operator(kind, table, draw.given(indices), **options))
    options["axis"] = either_end(draw, axis, len(shape))
    return operator(draw, kind, data(draw, shape, dtype), indices, **options)


@case("GATHER_ND", *TYPES)
def gather_nd(draw, kind, dtype):
    shape = draw.shape(1, 5, largest=4)
    depth = draw.integer(1, len(shape))
    indices = draw.rng.integers(0, shape[:depth], (*draw.shape(0, 3, 3), depth)).astype(_index_type(draw))
    return operator(draw, kind, data(draw, shape, dtype), indices)


@case("REVERSE_V2", *TYPES)
def reverse(draw, kind, dtype):
    shape = draw.shape(1, 5, largest=4)
    first = draw.integer(0, len(shape) - 1)
    axes = draw.rng.permutation(range(first, draw.integer(first, len(shape) - 1) + 1))
    return operator(draw, kind, data(draw, shape, dtype), [either_end(draw, axis, len(shape)) for axis in axes])


@case("REVERSE_SEQUENCE", "float32", "uint8", "int16", "int32", "int64")
def reverse_sequence(draw, kind, dtype):
    shape = draw.shape(2, 5, largest=4)
    batch, sequence = draw.rng.permutation(len(shape))[:2].tolist()
    lengths = ints(draw, draw.rng.integers(0, shape[sequence] + 1, shape[batch]))
    return operator(draw, kind, data(draw, shape, dtype), lengths, seq_dim=sequence, batch_dim=batch)


@case("EMBEDDING_LOOKUP", "float32", "int8", "uint8", "int16", "int32")
def embedding_lookup(draw, kind, dtype):
    shape = draw.shape(2, 4)
    table = draw.choice(draw.input, draw.constant)(shape, dtype, draw.quantization(dtype))
    return draw.operator(kind, draw.input(draw.shape(1, 1), "int32", None, 0, shape[0] - 1), table)


@case("EMBEDDING_LOOKUP", "hybrid-int8", "hybrid-uint8", "hybrid-int4", "blockwise")
def dequantizing_lookup(draw, kind, variant):
    rows, block = draw.integer(1, 6), draw.choice(2, 16, 32)
    if variant == "blockwise":
        blocks = draw.integer(1, 3)
        scales = draw.constant((rows, blocks), "float16", None, 0.01, 2)
        fields = {"scales": scales, "zero_points": None, "block_size": block}
        quantization = Quantization([], [], details=QuantizationDetails("BlockwiseQuantization", fields))
        table = draw.constant((rows, blocks * block), "int4", quantization)
    else:
        quantization = Quantization([draw.log_uniform(0.001, 1) for _ in range(draw.choice(1, rows))])
        table = draw.constant((rows, *draw.shape(0, 2, 3), block), variant.removeprefix("hybrid-"), quantization)
        if quantization.per_channel:
            draw.distrust("micro", "it uses the first row's scale for every row")
    ids = draw.input(draw.shape(1, 1), "int32", None, 0, rows - 1)
    draw.rtol = draw.atol = 0
    return draw.operator(kind, ids, table, dtype=draw.choice("float32", "float32", "float16"))


@case("EMBEDDING_LOOKUP_SPARSE", "SUM", "MEAN", "SQRTN")
def embedding_lookup_sparse(draw, kind, combiner):
    dense, table, count = draw.shape(1, 3, 4), data(draw, draw.shape(2, 3), "float32"), draw.integer(1, 10)
    indices = np.stack(np.unravel_index(np.sort(draw.rng.integers(0, np.prod(dense), count)), dense), axis=1)
    ids, weights = draw.input([count], "int32", None, 0, table.shape[0] - 1), draw.input([count], "float32", None, 0.1)
    return operator(draw, kind, ids, indices.tolist(), list(dense), weights, table, combiner=combiner)


@case("HASHTABLE_LOOKUP", "float32", "int8", "uint8", "int32")
def hashtable_lookup(draw, kind, dtype):
    values = data(draw, draw.shape(1, 3), dtype)
    keys = np.sort(draw.rng.permutation(11)[: values.shape[0]] - 5)
    return operator(draw, kind, draw.input(draw.shape(1, 1), "int32", None, -6, 6), keys.tolist(), values)
