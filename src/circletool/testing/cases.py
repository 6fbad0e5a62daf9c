"""A test case, and the result of running it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from numpy.typing import ArrayLike

from circletool.errors import CircletoolError, InputError, UnsupportedError
from circletool.formats.files import PathLike
from circletool.ir import Array
from circletool.model import Model
from circletool.numerics.runtimes import numerics_named
from circletool.targets.tosa_levels import level_named
from circletool.testing import running, saving
from circletool.testing.arguments import as_array, as_path, require_list
from circletool.testing.assertions import Tolerance
from circletool.testing.contents import Contents
from circletool.testing.judging import Judge


@dataclass(frozen=True, slots=True)
class Result:
    name: str
    path: Path | None
    status: Literal["passed", "failed", "skipped"]
    message: str
    """Where and by how much it failed, why it was skipped, or why a negative case's model was refused."""
    seconds: float


@dataclass(eq=False)
class Case:
    """A model with inputs and the outputs that they must give, or a model that must be refused.

    Its files are read on first use, so an unreadable case does not affect the others. `str(case)` is its name.
    """

    name: str
    path: Path | None
    """The file that it came from."""
    _read: Callable[[], Contents] = field(repr=False)

    def __str__(self) -> str:
        return self.name

    @cached_property
    def _contents(self) -> Contents:
        return self._read()

    @property
    def negative(self) -> bool:
        """Whether the model must be refused. Such a case has no expected outputs."""
        return self._contents.fault is not None

    @property
    def model(self) -> Model:
        return self._contents.model()

    @property
    def inputs(self) -> list[Array]:
        """In the order of the model's inputs."""
        return list(self._contents.inputs)

    @property
    def expected(self) -> list[Array]:
        """In the order of the model's outputs."""
        return list(self._contents.expected)

    def run(
        self,
        *,
        numerics: str = "micro",
        atol: float | None = None,
        rtol: float = 0.0,
        int_atol: int = 0,
        level: str | None = None,
        written: bool = False,
    ) -> Result:
        """Run it on circletool. A case that circletool does not support is skipped, and never passes.

        Without `atol` and `rtol`, floats must meet the bounds that a TOSA test states, or else be within 1e-4. A TOSA
        graph that exceeds `level` counts as refused. With `written`, only the outputs that an implementation left in a
        TOSA folder are judged, and they must be there.
        """
        tolerance, start = Tolerance(atol, rtol, int_atol), time.perf_counter()
        runtime = numerics_named(numerics)
        limits = None if level is None else level_named(level)
        try:
            # Not cached, so that a run over thousands of cases keeps only one in memory.
            status, message = running.outcome(self._read(), runtime, tolerance, limits, written)
        except UnsupportedError as error:
            status, message = "skipped", str(error)
        except CircletoolError as error:
            status, message = "failed", str(error)
        return Result(self.name, self.path, status, message, time.perf_counter() - start)

    def check(
        self,
        outputs: Sequence[ArrayLike] | None = None,
        *,
        numerics: str = "micro",
        atol: float | None = None,
        rtol: float = 0.0,
        int_atol: int = 0,
    ) -> None:
        """Assert that the case passes: with the `outputs` of a kernel of yours, or else on circletool."""
        __tracebackhide__ = True
        if outputs is not None:
            if self.negative:
                raise InputError("the case is negative")
            require_list(outputs, "outputs")
            arrays = [as_array(output, "an output") for output in outputs]
            if fault := Judge(self._contents, Tolerance(atol, rtol, int_atol)).differences(arrays):
                raise AssertionError(f"{self}: {fault}")
            return
        result = self.run(numerics=numerics, atol=atol, rtol=rtol, int_atol=int_atol)
        if result.status == "failed":
            raise AssertionError(f"{self}: {result.message}")
        if result.status == "skipped":
            # pytest and unittest both take this as a skip.
            from unittest import SkipTest

            raise SkipTest(result.message)

    def files(self, folder: PathLike, format: str = "onert-micro") -> list[Path]:
        """The files that `save` would write."""
        return saving.files(self.name, self._contents, as_path(folder), format)

    def save(self, folder: PathLike, format: str = "onert-micro") -> list[Path]:
        """Write it as an "onert-micro" header, as "npz" archives, as ONE's "raw" files or as a "tosa" folder."""
        return saving.save(self.name, self._contents, as_path(folder), format)
