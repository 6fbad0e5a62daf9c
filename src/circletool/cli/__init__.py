"""The `circletool` command. It parses arguments and prints results, and has no logic of its own."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

__all__ = ["main"]


def main(arguments: list[str] | None = None) -> None:
    # Nothing needs cleaning up yet, and an extension module can turn a KeyboardInterrupt into an ImportError.
    with _handling(signal.SIGINT, signal.SIG_DFL):
        from circletool.cli import app
    with _handling(signal.SIGTERM, _exit), _handling(getattr(signal, "SIGHUP", signal.SIGTERM), _exit):
        app.main(arguments)


def _exit(number: int, _: object) -> None:
    """Unwind the stack, which removes the temporary file of any output that is being written."""
    sys.exit(128 + number)


@contextmanager
def _handling(number: int, handler: Callable[[int, object], None] | signal.Handlers) -> Iterator[None]:
    previous = None
    # Only the main thread may set a handler, and a signal that `nohup` or a shell ignores stays ignored.
    with suppress(ValueError):
        if signal.getsignal(number) not in (signal.SIG_IGN, None):
            previous = signal.signal(number, handler)
    try:
        yield
    finally:
        if previous is not None:
            signal.signal(number, previous)
