"""Describes a run's outputs as a user reads them: ranked classes with their names, or detected boxes."""

from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from circletool.analysis.summary.results import class_count, dequantized, describe_output
from circletool.errors import located, warn
from circletool.formats.labels import embedded_labels, read_labels
from circletool.ir import Array, Graph, Operator, Tensor
from circletool.ops.custom_options import decode_custom_options
from circletool.runtime.interpreter import Interpreter

_DEFAULT_TOP = 5
_DETECTOR = "CUSTOM:TFLite_Detection_PostProcess"
_KEEP_MEANING = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "QUANTIZE", "DEQUANTIZE", "CAST")
_NO_SCORES = {"ARG_MAX": "indices", "ARG_MIN": "indices", "TOPK_V2": "a ranking", _DETECTOR: "detections"}


class OutputReader:
    """`labels` is a file. Without it, the labels that the model embeds are used where they are needed."""

    def __init__(self, interpreter: Interpreter, top: int | None, labels: Path | None) -> None:
        self._interpreter = interpreter
        operators, outputs = interpreter.graph.operators, set(interpreter.outputs)
        self._detector = next((op for op in operators if op.kind == _DETECTOR and set(op.outputs) <= outputs), None)
        counts = [class_count(tensor.shape) for tensor in interpreter.outputs]
        if self._detector:
            self._options = decode_custom_options(
                self._detector.custom_options, ("num_classes", "max_classes_per_detection")
            )
            counts = [int(self._options["num_classes"]) + background for background in (0, 1)]
        self.labels = read_labels(labels, counts) if labels else embedded_labels(interpreter.model, counts)
        self.top = top or (_DEFAULT_TOP if labels and not self._detector else None)
        if top and self._detector:
            warn("--top ranks class scores, but the model gives detections")
        for position, tensor in enumerate(interpreter.outputs if top and not self._detector else ()):
            if reason := why_no_scores(interpreter.graph, tensor, len(self.labels or ())):
                name = interpreter.output_names[position]
                warn(f"--top ranks class scores, but output {position} {name!r} {tensor.type} {reason}")

    def describe(self, outputs: Sequence[Array]) -> dict[str, Any]:
        """The key "outputs", and for a detector "detections" too."""
        named = zip(self._interpreter.output_names, self._interpreter.outputs, outputs, strict=True)
        labels = None if self._detector else self.labels
        with located("the outputs"):
            document: dict[str, Any] = {"outputs": [describe_output(*output, self.top, labels) for output in named]}
        if self._detector:
            arrays = [outputs[self._interpreter.outputs.index(tensor)] for tensor in self._detector.outputs]
            document["detections"] = self._detections(*arrays)
        return document

    def _detections(self, boxes: Array, classes: Array, scores: Array, count: Array) -> list[dict[str, Any]]:
        rows = int(count[0]) * int(self._options.get("max_classes_per_detection", 1))
        # The operator's classes leave out the background, which a labels file may have as its first line.
        names = self.labels and self.labels[-int(self._options["num_classes"]) :]
        return [
            {"class": int(index), "label": names and names[int(index)], "score": score, "box": box}
            for box, index, score in zip(boxes[0, :rows], classes[0], scores[0], strict=False)
            if score or box.any()
        ]


def real_rows(tensor: Tensor, stacked: Array) -> Array:
    """An output's real values as float64, with a row for each sample."""
    # Per-channel scales refer to an axis of one sample.
    pieces = stacked if tensor.quantization and tensor.quantization.per_channel else [stacked]
    reals = [dequantized(tensor, values) for values in pieces]
    values = stacked if reals[0] is None else np.array(reals)
    return (np.abs(values) if values.dtype.kind == "c" else values).reshape(len(stacked), -1).astype(np.float64)


def producer(graph: Graph, tensor: Tensor) -> Operator | None:
    """The operator that computes the tensor's values, before any reshaping or change of type."""
    for operator in reversed(graph.operators):
        if tensor in operator.outputs:
            if operator.kind not in _KEEP_MEANING or not operator.present_inputs:
                return operator
            tensor = operator.present_inputs[0]
    return None


def why_no_scores(graph: Graph, tensor: Tensor, label_count: int = 0) -> str | None:
    """Why an output is not one score for each class, as the end of a sentence; or None if it may well be."""
    kind, count = (source := producer(graph, tensor)) and source.kind, class_count(tensor.shape)
    if kind in _NO_SCORES:
        return f"holds {_NO_SCORES[kind]}"
    if not (tensor.dtype.is_float or tensor.dtype.is_integer):
        return "holds no numbers"
    if count == 1:
        return "has only one value"
    if kind in ("SOFTMAX", "LOG_SOFTMAX") or label_count == count:
        return None
    if prod(tensor.shape[1:]) > count:
        return "has several rows, as a feature map does"
    if source and any(x.shape == tensor.shape for x in graph.inputs):
        return "has the shape of the input, as an autoencoder's output does"
    return None
