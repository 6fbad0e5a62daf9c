"""A classifier's accuracy on a data set, measured a chunk at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from circletool.analysis.evaluation.outputs import producer, real_rows, why_no_scores
from circletool.analysis.evaluation.truth import Classes, true_classes
from circletool.analysis.summary.results import class_count
from circletool.errors import InputError, advice, located, warn
from circletool.formats.labels import embedded_labels, read_labels
from circletool.formats.tensors import Conversion, open_samples
from circletool.formats.tensors.conversion import is_quantized
from circletool.formats.tensors.numpy_files import check_size
from circletool.formats.tensors.samples import Progress, no_progress
from circletool.formats.tensors.sources import Form, form_of
from circletool.ir import Array, Graph, Tensor
from circletool.runtime.data_sets import run_data_set
from circletool.runtime.interpreter import Interpreter


@dataclass(frozen=True)
class LabelledData:
    """A data set and where its true classes are. Without `truth` or `label_column`, it has a folder for each class.

    With both, the column is one of `truth`.
    """

    source: str
    conversion: Conversion = field(default_factory=Conversion)
    truth: Path | None = None
    label_column: str | None = None

    def __post_init__(self) -> None:
        if not self.truth and self.label_column is None and form_of(self.source) is not Form.FOLDER:
            raise InputError(f"{self.source}: say where its true classes are, with --label-column NAME or --truth FILE")


@dataclass(frozen=True)
class Accuracy:
    """The arrays have an element for each sample."""

    name: str
    classes: Classes
    samples: Sequence[int | str]
    truth: Array
    predicted: Array
    ranks: Array
    """How many classes come before the true one. Among equal scores, the lower index comes first."""
    ties: int
    """The number of samples whose highest score is shared by several classes."""

    def top(self, k: int) -> float:
        return float(np.mean(self.ranks < k))

    def label(self, index: int) -> str:
        return (self.classes.labels[index] if self.classes.labels else "") or str(index)

    def confusion(self) -> Array:
        """A row for each true class and a column for each predicted one."""
        count = self.classes.count
        with located("the confusion matrix"):
            check_size((count, count), 8)
        return np.bincount(self.truth * count + self.predicted, minlength=count * count).reshape(count, count)

    def present(self) -> list[int]:
        """The classes that some sample has or is predicted to have."""
        return [int(index) for index in np.union1d(self.truth, self.predicted)]

    def mistakes(self) -> list[tuple[int, int, int]]:
        """Each true class, wrong prediction and count, the most frequent first."""
        pairs, counts = np.unique(np.stack([self.truth, self.predicted], 1)[self.ranks > 0], axis=0, return_counts=True)
        return [(int(pairs[at, 0]), int(pairs[at, 1]), int(counts[at])) for at in np.argsort(-counts, kind="stable")]

    def per_class(self) -> list[dict[str, Any]]:
        """Precision is None for a class that is never predicted, and recall for one that has no sample."""
        tallies = (self.truth, self.predicted, self.truth[self.ranks == 0])
        counts = zip(*(np.bincount(tally, minlength=self.classes.count).tolist() for tally in tallies), strict=True)
        return [
            {
                "index": index,
                "label": self.classes.labels and self.classes.labels[index],
                "samples": samples,
                "precision": right / predicted if predicted else None,
                "recall": right / samples if samples else None,
            }
            for index, (samples, predicted, right) in enumerate(counts)
        ]

    def to_json(self, k: int) -> dict[str, Any]:
        return {
            "model": self.name,
            "samples": len(self.truth),
            "top1": self.top(1),
            "k": k,
            "topk": self.top(k),
            "ties": self.ties,
            "classes": self.per_class(),
            "confusion": self.confusion(),
        }

    def disagreements(self, other: "Accuracy") -> list[dict[str, Any]]:
        return [
            {"sample": self.samples[at], "truth": self.truth[at], "predicted": ours, "against": other.predicted[at]}
            for at, ours in enumerate(self.predicted)
            if ours != other.predicted[at]
        ]


class Classifier:
    """A model's class scores. `output` chooses them by index or name, if the model has several outputs."""

    def __init__(self, name: str, interpreter: Interpreter, output: int | str | None = None) -> None:
        self.name, self.interpreter = name, interpreter
        with located(name):
            self._position = self._scores_position(output)
        self._tensor = interpreter.outputs[self._position]
        self.count = max(class_count(self._tensor.shape), 2)

    def classes(self, labels: Path | None, other: "Classifier | None" = None) -> Classes:
        """The classes that this model and `other` share, named by the file or else by a model's own labels."""
        if other and other.count != self.count:
            raise InputError(f"{self.name} has {self.count} classes, but {other.name} has {other.count}")
        if labels:
            return Classes(self.count, read_labels(labels, [self.count]))
        ours, theirs = (embedded_labels(side.interpreter.model, [self.count]) for side in (self, other or self))
        if ours and theirs and ours != theirs:
            warn("the two models embed different labels; classes are compared by index, under the first model's names")
        return Classes(self.count, ours or theirs)

    def warn_of_unlike_inputs(self, other: "Classifier", conversion: Conversion) -> None:
        """Without a conversion, each model takes the data as its own quantized values."""
        ours, theirs = ([is_quantized(x) and x.quantization for x in side.interpreter.inputs] for side in (self, other))
        if ours != theirs and not (conversion.quantize or conversion.pixels or conversion.full_scale):
            warn("the models' inputs differ in scale, so the same numbers mean other values to each; add --quantize")

    def evaluate(self, data: LabelledData, classes: Classes, progress: Progress = no_progress) -> Accuracy:
        interpreter, results = self.interpreter, []
        names, tensors = interpreter.input_names, interpreter.inputs
        column = None if data.truth else data.label_column
        with open_samples([data.source], names, tensors, data.conversion, progress, label_column=column) as samples:
            truth, done = true_classes(samples, data.source, data.truth, data.label_column, classes), 0
            with progress(len(samples), "samples") as advance:
                for outputs in run_data_set(interpreter, samples, self.name, advance):
                    scores = self._scores(outputs[self._position], done)
                    results.append(_ranked(scores, truth[done : done + len(scores)]))
                    done += len(scores)
        predicted, ranks, tied = map(np.concatenate, zip(*results, strict=True))
        return Accuracy(self.name, classes, samples.files or range(done), truth, predicted, ranks, int(tied.sum()))

    def _scores(self, values: Array, first: int) -> Array:
        scores = real_rows(self._tensor, values)
        if scores.shape[1] != class_count(self._tensor.shape):
            shape = list(values.shape[1:])
            raise InputError(f"{self.name}: a sample gives scores of shape {shape}, not one for each class")
        if (wrong := np.flatnonzero(np.isnan(scores).any(1))).size:
            raise InputError(f"{self.name}: sample {first + wrong[0]}: its scores hold NaN, so they have no order")
        return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores

    def _scores_position(self, output: int | str | None) -> int:
        graph, names, tensors = self.interpreter.graph, self.interpreter.output_names, self.interpreter.outputs
        listed = ", ".join(f"{position} {name!r}" for position, name in enumerate(names)) or "none"
        faults = [why_no_scores(graph, tensor) for tensor in tensors]
        usable = [position for position, tensor in enumerate(tensors) if _is_one_row_of_scores(graph, tensor)]
        if output is not None:
            position = names.index(str(output)) if str(output) in names else output
            if not isinstance(position, int) or not 0 <= position < len(names):
                raise InputError(f"there is no output {output!r}; the outputs are {listed}")
        elif len(usable) == 1 or len(tensors) == 1:
            position = (usable or [0])[0]
        elif not usable:
            reasons = dict.fromkeys(fault or "has several rows" for fault in faults)
            raise InputError("no output is class scores" + "".join(f"; one {reason}" for reason in reasons))
        else:
            raise InputError(
                f"its outputs are {listed}" + advice("--scores", "; choose the class scores with --scores")
            )
        if position not in usable:
            fault = faults[position] or "has several rows"
            raise InputError(f"output {names[position]!r} {tensors[position].type} is not class scores: it {fault}")
        return position


def _is_one_row_of_scores(graph: Graph, tensor: Tensor) -> bool:
    """A sigmoid's one value counts too, as the probability of class 1."""
    if tensor.type.size == 1:
        return bool((source := producer(graph, tensor)) and source.kind == "LOGISTIC")
    return tensor.type.size == class_count(tensor.shape) and not why_no_scores(graph, tensor, tensor.type.size)


def _ranked(scores: Array, truth: Array) -> tuple[Array, Array, Array]:
    """Each sample's prediction, the rank of its true class, and whether its highest score is tied."""
    own = np.take_along_axis(scores, truth[:, None], 1)
    before = (scores > own) | ((scores == own) & (np.arange(scores.shape[1]) < truth[:, None]))
    return scores.argmax(1), before.sum(1), (scores == scores.max(1, keepdims=True)).sum(1) > 1
