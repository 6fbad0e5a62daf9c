"""Describes a run's outputs as plain data, with dequantized values and top-k scores."""

from typing import Any

import numpy as np

from circletool.ir import Array, Shape, Tensor


def class_count(shape: Shape) -> int:
    """Scores lie along the last axis that is longer than 1."""
    return next((size for size in reversed(shape) if size != 1), 1)


def describe_output(
    name: str, tensor: Tensor, values: Array, top: int | None = None, labels: list[str] | None = None
) -> dict[str, Any]:
    real = dequantized(tensor, values)
    document: dict[str, Any] = {
        "name": name,
        "dtype": tensor.dtype,
        "shape": values.shape,
        "values": values,
        "real": real,
    }
    if top is not None and values.size and (tensor.dtype.is_float or tensor.dtype.is_integer):
        count = class_count(values.shape)
        names = labels if labels and len(labels) == count else None
        quantized, scores = values.reshape(-1, count), (values if real is None else real).reshape(-1, count)
        # Sorting the reversed rows and reading them backwards puts the lower index first among equals.
        best = count - 1 - np.argsort(scores[:, ::-1], kind="stable")[:, : -top - 1 : -1]
        document["top"] = [
            [
                {
                    "index": index,
                    "value": quantized[row, index],
                    "real": None if real is None else scores[row, index],
                    "label": names and names[index],
                }
                for index in indices
            ]
            for row, indices in enumerate(best.tolist())
        ]
    return document


def dequantized(tensor: Tensor, values: Array) -> Array | None:
    """None unless the tensor has scales that fit the values."""
    quantization = tensor.quantization
    if not (quantization and tensor.dtype.is_integer and quantization.scales.size):
        return None
    if quantization.per_channel:
        axis = quantization.axis if values.ndim > 1 else 0
        if not 0 <= axis < values.ndim or values.shape[axis] != quantization.scales.size:
            return None
    if quantization.zero_points.size not in (0, 1, quantization.scales.size):
        return None
    with np.errstate(all="ignore"):
        return quantization.dequantize(values)
