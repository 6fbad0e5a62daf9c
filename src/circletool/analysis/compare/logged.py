"""A board's log as the other side of a comparison."""

import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from circletool.analysis.compare.references import Against, Counterpart, Layers, is_comparable
from circletool.errors import InputError, located, warn
from circletool.formats.board_log import COMPILED, LoggedRun, LoggedTensor, is_board_log, model_id, read_runs
from circletool.formats.files import read_bytes
from circletool.formats.tensors.sources import Form, form_of_file
from circletool.ir import Array, Network, Tensor
from circletool.numerics.runtimes import RUNTIMES


def checksum(values: Array) -> int:
    return zlib.crc32(values.tobytes())


def open_log(against: Against, model: Network) -> "Logged | None":
    """None if `against` is something else."""
    if not isinstance(against, str | os.PathLike) or str(against).lower() in RUNTIMES:
        return None
    path = Path(against)
    if not path.is_file() or form_of_file(path) in (Form.NPZ, Form.NPY) or not is_board_log(data := read_bytes(path)):
        return None
    with located(path):
        return Logged(path, model, read_runs(data, model_id(model)))


class Logged:
    """Each run is a sample."""

    def __init__(self, path: Path, model: Network, runs: list[LoggedRun]) -> None:
        self.path, self.graph, self.runs = path, model.main, runs
        self._indices = self.graph.indices()
        self._writers = {self._indices[y]: at for at, op in enumerate(self.graph.operators) for y in op.outputs}
        if not runs:
            raise InputError("the log ends before the first input")
        if (last := max(index for run in runs for index in run.tensors)) >= len(self.graph.tensors):
            raise InputError(f"it has tensor {last}, and the model has only {len(self.graph.tensors)}")
        if all(run.status == 0 and self._writers.keys().isdisjoint(run.tensors) for run in runs):
            raise InputError(
                "it has no layer; give the interpreter the BoardLog as its profiler, "
                "and build TFLite Micro without TF_LITE_STRIP_ERROR_STRINGS"
            )
        self._ever_finishes = any(run.status == 0 or self._next_result(run) is None for run in runs)
        logged = {index for run in runs for index in run.tensors}
        # Compiled C does not store every result.
        expected = self.graph.outputs if self.kernels == COMPILED else map(self.graph.tensor, self._writers)
        lost = [x for x in expected if is_comparable(x) and self._indices[x] not in logged]
        if lost and any(run.status == 0 for run in runs):
            warn(f"the log lacks {len(lost):,} of the model's results, such as tensor {self._indices[lost[0]]}")

    @property
    def samples(self) -> int:
        return len(self.runs)

    @property
    def kernels(self) -> str | None:
        return next((run.kernels for run in self.runs if run.kernels), None)

    def starts_afresh(self, sample: int) -> bool:
        return sample < self.samples and self.runs[sample].number == 0

    def keep_first_run(self) -> None:
        if self.runs[1:]:
            warn(f"only the first of the log's {self.samples:,} runs is compared; without -i, all are")
        self.runs = self.runs[:1]

    def keep_runs_with_inputs(self) -> None:
        with located(self.path):
            kept = [run for run in self.runs if all(self._input(run, x) is not None for x in self.graph.inputs)]
            if not kept:
                raise InputError("no run has its inputs whole; capture the log again, or give the inputs with -i")
        self._keep(kept, "lines of the input are lost")

    def keep_runs_with_known_state(self) -> None:
        kept: list[LoggedRun] = []
        for previous, run in zip([None, *self.runs], self.runs, strict=False):
            if run.number == 0 or (kept and previous is kept[-1] and run.number == kept[-1].number + 1):
                kept.append(run)
        if not kept:
            raise InputError(
                f"{self.path}: the model has state, and the log's first usable run is run {self.runs[0].number}; "
                "capture it from the board's start"
            )
        self._keep(kept, "the state depends on a run that is lost")

    def inputs_by_run(self) -> Iterator[list[Array]]:
        for run in self.runs:
            yield [values for x in self.graph.inputs if (values := self._input(run, x)) is not None]

    def counterparts(self, sample: int, inputs: Sequence[Array], ours: Layers) -> dict[int, Counterpart]:
        if sample >= self.samples:
            raise InputError(f"the log has {self.samples} runs, and the inputs have more")
        run, tensors = self.runs[sample], self.graph.tensors
        with located(self.path):
            found = {
                index: self._counterpart(logged, ours[index], tensors[index])
                for index, logged in run.tensors.items()
                if index in ours and is_comparable(tensors[index]) and tensors[index].dtype.bits >= 8
            }
        if run.status != 0 and (index := self._next_result(run)) is not None:
            # Where other runs have their end, this may just be where the capture was stopped.
            if run.status is None and self._ever_finishes:
                warn(f"run {run.number} ends before operator {self._writers[index]}: it is cut, or the board halted")
            else:
                unseen = np.zeros(ours[index].shape, bool)
                found[index] = Counterpart(ours[index], tensors[index], unseen, is_missing=True)
        return found

    def _keep(self, kept: list[LoggedRun], reason: str) -> None:
        if lost := self.samples - len(kept):
            warn(f"{lost:,} of the log's {self.samples:,} runs cannot be compared, as {reason}")
        self.runs = kept

    def _next_result(self, run: LoggedRun) -> int | None:
        """The index of the result of the first operator after those that the run has logged."""
        done = max((self._writers.get(index, -1) for index in run.tensors), default=-1)
        tensors = self.graph.tensors
        return next((index for index, at in self._writers.items() if at > done and is_comparable(tensors[index])), None)

    def _input(self, run: LoggedRun, tensor: Tensor) -> Array | None:
        logged = run.tensors.get(self._indices[tensor])
        if logged is None or not is_comparable(tensor):
            return None
        blank = np.zeros(tensor.shape, tensor.dtype.numpy)
        is_printed = sum(map(len, logged.pieces.values())) >= blank.nbytes
        found = self._counterpart(logged, blank, tensor)
        return found.values if is_printed and found.is_whole else None

    def _counterpart(self, logged: LoggedTensor, ours: Array, tensor: Tensor) -> Counterpart:
        """Our values fill the gaps, and the checksum says whether they are right."""
        with located(f"tensor {self._indices[tensor]} is {tensor.type.with_shape(ours.shape)}"):
            if logged.size not in (None, ours.nbytes):
                raise InputError(f"it has {logged.size} bytes on the board")
            data, seen = logged.laid_over(np.frombuffer(ours.tobytes(), np.uint8))
        values = data.view(ours.dtype).reshape(ours.shape)
        if logged.checksum == checksum(values) or (logged.checksum is None and seen.all()):
            return Counterpart(values, tensor)
        seen_values = np.asarray(seen.reshape(-1, ours.itemsize).all(1)).reshape(ours.shape)
        return Counterpart(values, tensor, seen_values, logged.checksum)
