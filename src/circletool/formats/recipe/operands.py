"""A recipe's operands to tensors, and back."""

import zlib
from contextlib import suppress
from math import prod

import numpy as np

from circletool.errors import InvalidModelError, UnsupportedError, located
from circletool.formats.flatbuffer import Schema, Tree, load_schema
from circletool.formats.recipe.fillers import filled_values, filler_entries
from circletool.formats.recipe.syntax import Entries, Value, quoted, repeated
from circletool.formats.recipe.vocabulary import INDEX_VECTORS
from circletool.formats.text import real_text
from circletool.ir import Array, DType, Quantization, QuantizationDetails, Shape, Tensor, storage
from circletool.ir.sparsity import Sparsity, stored_positions
from circletool.limits import limits

_FIELDS = ("name", "type", "shape", "shape_signature", "filler", "quant", "mx_quant", "is_variable", "sparsity")
_LEVEL_VECTORS = ("array_segments", "array_indices")
_VECTOR_TYPES = {name: number for number, name in enumerate(INDEX_VECTORS, 1)}
_MX = "MXQuantization"


class OperandReader:
    def __init__(self, schema: Schema) -> None:
        self.schema, self.filled_bytes = schema, 0

    def tensor(self, operand: Value, graph_number: int) -> Tensor:
        operand.fields((*_FIELDS, "make_sparse"))
        type_name, is_variable = operand.optional("type"), operand.optional("is_variable")
        tensor = Tensor(
            operand.required("name").text(),
            DType[type_name.member(self.schema.enums["TensorType"])] if type_name else DType.FLOAT32,
            _dimensions(operand.optional("shape")),
            is_variable=bool(is_variable and is_variable.flag()),
            shape_signature=_dimensions(operand.optional("shape_signature")) or None,
        )
        if quant := operand.optional("quant"):
            _read_quantization(quant, tensor)
        if mx_quant := operand.optional("mx_quant"):
            if quant:
                raise mx_quant.fault("an operand cannot have both quant and mx_quant")
            mx_quant.fields(["axis"])
            tensor.quantization = Quantization((), (), 0, QuantizationDetails(_MX, {"axis": _number(mx_quant, "axis")}))
        if sparsity := operand.optional("sparsity"):
            tensor.sparsity = _read_sparsity(sparsity)
        if operand.optional("filler"):
            self.fill(tensor, operand, graph_number)
        return tensor

    def fill(self, tensor: Tensor, operand: Value, graph_number: int) -> None:
        filler, make_sparse = operand.required("filler"), operand.optional("make_sparse")
        with located(f"line {filler.line}"):
            tensor.type.check_size()
            self.filled_bytes += tensor.type.size * tensor.dtype.numpy.itemsize
            limits.check("tensor_bytes", self.filled_bytes, "bytes of all fillers")
        # Seeding by name keeps an operand's values when other operands are added or removed.
        seed = [graph_number, zlib.crc32(operand.required("name").data())]
        values = filled_values(filler, tensor.dtype, _stored_count(tensor) or len(filler.many("arg")), seed)
        if make_sparse and make_sparse.flag():
            if tensor.sparsity or not (tensor.shape and tensor.type.size) or tensor.dtype is DType.STRING:
                raise make_sparse.fault("make_sparse needs numbers, at least one dimension, and no sparsity block")
            values, tensor.sparsity = _compressed_rows(values.reshape(tensor.shape))
        tensor.data = storage.pack(values, tensor.dtype) if values.size else None


def _stored_count(tensor: Tensor) -> int:
    if tensor.sparsity is not None:
        # Faulty sparsity still loads, for `verify` to report.
        with suppress(InvalidModelError):
            return stored_positions(tensor.sparsity, tensor.shape).size
    return tensor.type.size


def _number(block: Value, key: str) -> int:
    value = block.optional(key)
    return value.integer() if value else 0


def _dimensions(block: Value | None) -> Shape:
    return tuple(value.integer() for value in block.fields(["dim"]).get("dim", ())) if block else ()


def _read_quantization(quant: Value, tensor: Tensor) -> None:
    quant.fields(("min", "max", "scale", "zero_point", "quantized_dimension"))
    table: Tree = {key: np.array([x.real() for x in quant.many(key)], np.float32) for key in ("min", "max", "scale")}
    table["zero_point"] = np.array([value.integer("q") for value in quant.many("zero_point")], np.int64)
    axis = _number(quant, "quantized_dimension")
    if table["scale"].size:
        tensor.quantization = Quantization(table.pop("scale"), table.pop("zero_point"), axis)
    elif axis:
        table["quantized_dimension"] = axis
    if rest := {key: value for key, value in table.items() if np.size(value)}:
        tensor.extras["quantization"] = rest


def _read_sparsity(block: Value) -> Sparsity:
    block.fields(("traversal_order", "block_map", "dim_metadata"))
    orders = {key: np.array(_dimensions(block.optional(key)), np.int32) for key in ("traversal_order", "block_map")}
    return orders | {"dim_metadata": [_read_level(level) for level in block.many("dim_metadata")]}


def _read_level(block: Value) -> Tree:
    block.fields(("format", "dense_size", *_LEVEL_VECTORS))
    schema, format = load_schema("tflite"), block.optional("format")
    level = _level(format.member(schema.enums["DimensionType"]) if format else "DENSE", _number(block, "dense_size"))
    for key in _LEVEL_VECTORS:
        if (vector := block.optional(key)) and vector.fields(("dim", "type")):
            table = INDEX_VECTORS[vector.required("type").member(_VECTOR_TYPES)]
            code = schema.fields(table)["values"].code
            values = np.array([value.integer(code) for value in vector.many("dim")], code)
            level |= {f"{key}_type": table, key: {"values": values}}
    return level


def _level(format: str, dense_size: int) -> Tree:
    return {"format": format, "dense_size": dense_size} | {f"{key}_type": "NONE" for key in _LEVEL_VECTORS}


def _compressed_rows(dense: Array) -> tuple[Array, Sparsity]:
    """The nonzero values, and the description of a tensor whose last axis alone is compressed (CSR)."""
    rows = dense.reshape(prod(dense.shape[:-1]), -1)
    kept = rows != 0
    last = _level("SPARSE_CSR", 0)
    for key, values in zip(_LEVEL_VECTORS, (np.cumsum([0, *kept.sum(axis=1)]), kept.nonzero()[1]), strict=True):
        last |= {f"{key}_type": "Int32Vector", key: {"values": values.astype(np.int32)}}
    return rows[kept], {
        "traversal_order": np.arange(dense.ndim, dtype=np.int32),
        "block_map": np.zeros(0, np.int32),
        "dim_metadata": [*(_level("DENSE", size) for size in dense.shape[:-1]), last],
    }


def operand_entries(tensor: Tensor, name: str) -> Entries:
    if tensor.dtype is DType.UNKNOWN:
        raise UnsupportedError(f"tensor {tensor.name!r}: a recipe cannot express a type that is not in our schema")
    entries: Entries = [("name", quoted(name)), ("type", tensor.dtype.name), ("shape", repeated("dim", tensor.shape))]
    if tensor.shape_signature:
        entries.append(("shape_signature", repeated("dim", tensor.shape_signature)))
    entries += _quantization_entries(tensor)
    if tensor.is_variable:
        entries.append(("is_variable", "true"))
    if tensor.sparsity is not None:
        entries.append(("sparsity", _sparsity_entries(tensor.sparsity)))
    if tensor.data is not None:
        entries.append(("filler", filler_entries(tensor)))
    return entries


def _quantization_entries(tensor: Tensor) -> Entries:
    table = dict(tensor.extras.get("quantization", {}))
    if quantization := tensor.quantization:
        if details := quantization.details:
            if details.kind != _MX or quantization.scales.size:
                raise UnsupportedError(f"tensor {tensor.name!r}: a recipe cannot express {details.kind}")
            return [("mx_quant", [("axis", str(details.fields["axis"]))])]
        table |= {"scale": quantization.scales, "zero_point": quantization.zero_points}
        table["quantized_dimension"] = quantization.axis
    entries: Entries = []
    for key in ("min", "max", "scale"):
        entries += repeated(key, map(real_text, np.asarray(table.get(key, ()), np.float32)))
    entries += repeated("zero_point", table.get("zero_point", ()))
    entries += repeated("quantized_dimension", filter(None, [table.get("quantized_dimension")]))
    return [("quant", entries)] if entries else []


def _sparsity_entries(sparsity: Sparsity) -> Entries:
    entries: Entries = [(key, repeated("dim", sparsity.get(key, ()))) for key in ("traversal_order", "block_map")]
    names = {table: name for name, table in INDEX_VECTORS.items()}
    for level in sparsity.get("dim_metadata", ()):
        block: Entries = [("format", str(level["format"])), ("dense_size", str(level["dense_size"]))]
        for key in _LEVEL_VECTORS:
            if key in level and (name := names.get(level[f"{key}_type"])):
                block.append((key, [*repeated("dim", level[key].get("values", ())), ("type", name)]))
        entries.append(("dim_metadata", block))
    return entries
