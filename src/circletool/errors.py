"""The errors and warnings that users can see, and helpers that add context to them."""

import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

OUT_OF_MEMORY = "there is not enough memory"
_ADVISABLE: ContextVar[Collection[str] | None] = ContextVar("advisable", default=None)


class CircletoolError(Exception):
    """The base of every error that a model, a file or an argument can cause."""

    def locate(self, place: str) -> None:
        """Put `place` in front of the message."""
        self.args = (f"{place}: {self}",)


class InvalidModelError(CircletoolError):
    """The model is malformed or contradicts itself."""


class UnsupportedError(CircletoolError):
    """The model is valid, but circletool does not support it, or it exceeds a limit."""


class InputError(CircletoolError):
    """The data or the arguments are wrong."""


class CircletoolWarning(UserWarning):
    """The job was done, with a change or a risk that the user should know of."""


class UnreadableModelError(InvalidModelError):
    """The file is damaged or is no model at all, so nothing is known of the graph."""


class DanglingReferencesError(InvalidModelError):
    """The file is readable, but some of its indices are out of range; `faults` has each place and reason."""

    faults: list[tuple[str, str]]


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` in front of the message of any error that the block raises."""
    try:
        yield
    except CircletoolError as error:
        error.locate(str(place))
        raise
    except MemoryError:
        raise UnsupportedError(f"{place}: {OUT_OF_MEMORY}") from None


def within_memory(function: Callable[P, R]) -> Callable[P, R]:
    """Turn a MemoryError into an UnsupportedError. This costs far less per call than `located` does."""

    @wraps(function)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> R:
        try:
            return function(*arguments, **keywords)
        except MemoryError:
            raise UnsupportedError(OUT_OF_MEMORY) from None

    return guarded


@contextmanager
def advising(options: Collection[str]) -> Iterator[None]:
    """Within the block, messages recommend only these command-line options."""
    token = _ADVISABLE.set(options)
    try:
        yield
    finally:
        _ADVISABLE.reset(token)


def advice(option: str, text: str) -> str:
    """`text`, which recommends `option`; or nothing if the running command lacks it or would not apply it here."""
    options = _ADVISABLE.get()
    return text if options is None or option in options else ""


def warn(message: str) -> None:
    warnings.warn(message, CircletoolWarning, stacklevel=3)
