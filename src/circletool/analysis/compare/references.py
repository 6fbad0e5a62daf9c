"""What a model is compared with: a device's dump, or a run of another model or with other numerics."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from circletool.analysis.compare.dumps import Dump, fitted, from_mapping, read_dump
from circletool.analysis.pairing import paired_layers
from circletool.errors import InputError, UnreadableModelError, located
from circletool.formats.files import PathLike
from circletool.formats.recognize import is_model_file
from circletool.formats.tensors.conversion import is_quantized, quantized
from circletool.formats.tensors.sources import Form, form_of_file
from circletool.ir import Array, DType, Graph, Network, Tensor
from circletool.model import load
from circletool.numerics.runtimes import RUNTIMES
from circletool.runtime.interpreter import Interpreter
from circletool.transforms.to_tosa.names import tosa_names

Against: TypeAlias = str | PathLike | Network | Mapping[int | str, ArrayLike]
Layers: TypeAlias = Mapping[int | str, Array]


@dataclass(frozen=True, slots=True)
class Counterpart:
    """The other side's values for one of our tensors, in our shape. `tensor` says what they stand for."""

    values: Array
    tensor: Tensor
    seen: Array | None = None
    """Which values are the other side's, if not all are. Ours fill the gaps."""
    checksum: int | None = None
    """That of all the other side's values, if it is known not to be that of `values`."""
    is_missing: bool = False
    """The other side stopped before it had computed them."""

    @property
    def is_whole(self) -> bool:
        return self.seen is None

    @property
    def count(self) -> int:
        return self.values.size if self.seen is None else int(np.count_nonzero(self.seen))

    @property
    def differs_unseen(self) -> bool:
        return self.checksum is not None or self.is_missing

    @property
    def leading(self) -> Array:
        """The values before the first gap, flat."""
        return self.values.reshape(-1)[: None if self.seen is None or self.seen.all() else self.seen.argmin()]


class Dumped:
    def __init__(self, graph: Graph, dump: Dump, batch: bool) -> None:
        self.graph, self.batch = graph, batch
        self.dump = {index: values for index, values in dump.items() if is_comparable(graph.tensors[index])}
        counts = {len(values) if values.ndim else 0 for values in self.dump.values()}
        if batch and len(counts) > 1:
            raise InputError(f"every array of the dump needs one row for each sample, but they have {sorted(counts)}")
        self.samples = max(counts, default=0) if batch else 1

    def inputs(self) -> dict[int, Array]:
        """Those that were dumped too, by position."""
        indices, found = self.graph.indices(), {}
        for position, tensor in enumerate(self.graph.inputs):
            if (values := self.dump.get(indices[tensor])) is not None:
                shape = (self.samples, *tensor.shape) if self.batch else tensor.shape
                if values.size == np.prod(shape):
                    found[position] = values.reshape(shape)
                elif tensor.dynamic_axes or values.size > np.prod(shape):
                    found[position] = values
        return found

    def counterparts(self, sample: int, inputs: Sequence[Array], ours: Layers) -> dict[int, Counterpart]:
        if sample >= self.samples:
            raise InputError(f"the dump has {self.samples} samples, and the inputs have more")
        found = {}
        for index, stored in self.dump.items():
            if index in ours:
                tensor = self.graph.tensors[index]
                values, seen = fitted(np.asarray(stored[sample] if self.batch else stored), ours[index], tensor)
                found[index] = Counterpart(values, tensor, seen)
        return found


class SecondRun:
    def __init__(self, ours: Interpreter, interpreter: Interpreter) -> None:
        self.graph, self.interpreter = ours.graph, interpreter
        graph, other = ours.graph, interpreter.graph
        only_one_is_tosa = (ours.model.format == "tosa") != (interpreter.model.format == "tosa")
        for role, here, there in (("inputs", graph.inputs, other.inputs), ("outputs", graph.outputs, other.outputs)):
            if len(here) != len(there):
                raise InputError(f"the models have {len(here)} and {len(there)} {role}")
        indices = graph.indices() | other.indices()
        pairs = _pairs_by_name(graph, other) if only_one_is_tosa else paired_layers(graph, other)
        self.meanings = {
            one: replace(match, quantization=one.quantization)
            if only_one_is_tosa and one.dtype is match.dtype
            else match
            for one, match in (pairs | dict(zip(graph.inputs, other.inputs, strict=True))).items()
        }
        """What the other side's values stand for. TOSA stores no scales, so its integers are read with ours."""
        self.pairs = {indices[one]: indices[match] for one, match in pairs.items() if is_comparable(one)}

    def counterparts(self, sample: int, inputs: Sequence[Array], ours: Layers) -> dict[int, Counterpart]:
        targets = [self.meanings[tensor] for tensor in self.graph.inputs]
        with located("the second model"):
            theirs = self.interpreter.trace(*map(converted, inputs, self.graph.inputs, targets))
        found = {}
        for index, match in self.pairs.items():
            values, shape = theirs[match], ours[index].shape
            if values.squeeze().shape == ours[index].squeeze().shape:
                found[index] = Counterpart(values.reshape(shape), self.meanings[self.graph.tensors[index]])
            elif (tensor := self.graph.tensors[index]) in self.graph.outputs:
                raise InputError(
                    f"output {tensor.name!r} has shape {list(shape)}, and {list(values.shape)} in the other"
                )
        return found


Reference: TypeAlias = Dumped | SecondRun


def open_reference(against: Against, ours: Interpreter, numerics: str, batch: bool) -> Reference:
    graph = ours.graph
    if isinstance(against, Network):
        with located("the second model"):
            return SecondRun(ours, Interpreter(against, numerics))
    if isinstance(against, Mapping):
        return Dumped(graph, from_mapping(against, graph), batch)
    if not isinstance(against, str | os.PathLike):
        raise InputError(f"compare with a dump, the name of a runtime or a model, not a {type(against).__name__}")
    if isinstance(against, str) and against.lower() in RUNTIMES:
        return SecondRun(ours, Interpreter(ours.model, against))
    if not is_model_file(path := Path(against)):
        return Dumped(graph, read_dump(path, graph, batch), batch)
    try:
        other = load(path)
    except UnreadableModelError as no_model:
        # JSON and C source hold either a model or an output.
        if path.is_file() and form_of_file(path) is Form.TEXT:
            with located(f"{no_model}; read as an output"):
                return Dumped(graph, read_dump(path, graph, batch), batch)
        raise
    return open_reference(other, ours, numerics, batch)


def is_alike(one: Tensor, other: Tensor) -> bool:
    """Whether equal quantized values mean the same."""
    return one.dtype is other.dtype and (not one.dtype.is_integer or one.quantization == other.quantization)


def real_values(values: Array, tensor: Tensor) -> Array:
    if tensor.quantization and is_quantized(tensor):
        scales, zero_points = tensor.quantization.along(values.ndim)
        return np.asarray((values.astype(np.float64) - zero_points) * scales)
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def converted(values: Array, source: Tensor, target: Tensor) -> Array:
    """The nearest values that `target` can hold."""
    if is_alike(source, target):
        return values.astype(target.dtype.numpy, copy=False)
    real = real_values(values, source)
    return quantized(real, target) if is_quantized(target) else real.astype(target.dtype.numpy)


def is_comparable(tensor: Tensor) -> bool:
    """A variable has several values in one run, and a handle means nothing outside its runtime."""
    return not tensor.is_variable and tensor.dtype not in (DType.RESOURCE, DType.VARIANT, DType.STRING)


def _pairs_by_name(graph: Graph, other: Graph) -> dict[Tensor, Tensor]:
    """For a model and its TOSA form: the results with the same name and type; and the outputs, by position."""

    def results(graph: Graph) -> dict[tuple[str, DType], Tensor]:
        names = tosa_names(graph)
        return {(names[x], x.dtype): x for operator in graph.operators for x in operator.outputs}

    ours, theirs = results(graph), results(other)
    pairs = {tensor: theirs[key] for key, tensor in ours.items() if key in theirs}
    return pairs | dict(zip(graph.outputs, other.outputs, strict=True))
