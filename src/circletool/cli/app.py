"""The command line's entry point: the list of commands, error reporting and exit statuses."""

import io
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import fields
from functools import cache
from importlib import import_module
from typing import Annotated, Any, TextIO, cast

import typer
from typer.core import TyperCommand, TyperGroup

from circletool.cli.groups import flags_of, with_groups_expanded
from circletool.cli.output import report
from circletool.errors import CircletoolError, CircletoolWarning, InputError
from circletool.limits import limits

JOBS = {
    "Look at a model": ("dump", "view", "diff", "ops"),
    "Run and measure": ("run", "eval", "bench"),
    "Change a model": ("convert", "quantize", "optimize", "extract"),
    "Take it to a board": ("verify", "plan", "compile"),
    "Find out why results differ": ("compare", "log-header"),
    "Test kernels": ("test", "testgen"),
}
COMMANDS = {name: job for job, names in JOBS.items() for name in names}
"""Each is implemented by the function `command` in `commands/NAME.py`."""

# Older releases of Typer use Click's exceptions and newer ones a private copy; neither exports this base.
_UsageError = cast(Any, typer.BadParameter.__base__)
_WHERE_IT_RUNS = {
    "--target": "--target names a runtime or a board",
    "--numerics": "--numerics names a runtime's arithmetic",
    "--cpu": "--cpu names the processor",
}
_ERROR_STATUS = 2
_INTERRUPTED_STATUS = 130


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        from circletool.backends.native.instruction_sets import choose, describe

        print(f"circletool {version('circletool')}\nback end: {describe(choose())}")
        raise typer.Exit


def _options(
    limit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=N", help=f"Change a limit: {', '.join(f.name for f in fields(limits))}."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Inspect, run, change and deploy circle, tflite and TOSA models, bit-exact with the runtime you name.

    Example: circletool dump model.tflite
    """
    names = [field.name for field in fields(limits)]
    for setting in limit or ():
        name, _, number = setting.partition("=")
        if name not in names or not number.isdecimal():
            raise InputError(f"--limit takes NAME=N with a whole number and one of {', '.join(names)}, not {setting!r}")
        setattr(limits, name, int(number))


class _PlainFlags:
    def get_params(self, ctx: Any) -> Any:
        """Newer releases of Typer show <bool> after a flag, as if it took a value."""
        parameters = cast(Any, super()).get_params(ctx)
        for parameter in parameters:
            parameter.metavar = "" if getattr(parameter, "is_flag", False) else parameter.metavar
        return parameters


class _Command(_PlainFlags, TyperCommand):
    pass


class _Commands(_PlainFlags, TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        # An output file can be a pipe too, and Typer would turn a broken pipe into exit status 1.
        with suppress(BrokenPipeError):
            return super().invoke(ctx)


class _PipeSafeStream:
    """A standard stream that discards output after a broken pipe, so that the command keeps its own exit status."""

    def __init__(self, stream: TextIO | None) -> None:
        # Python has None for a stream that was closed before it started.
        self._stream = stream or open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115
        if isinstance(self._stream, io.TextIOWrapper):
            self._stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._ignoring_broken_pipe(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._ignoring_broken_pipe(self._stream.flush)

    def _ignoring_broken_pipe(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            # Python flushes the stream again at exit, and would report a second error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if not isinstance(error, BrokenPipeError):
                raise InputError(f"cannot write the output: {error.strerror}") from error


def make_app(arguments: list[str]) -> typer.Typer:
    """Only the command that `arguments` name is imported, which keeps start-up short."""
    app = typer.Typer(
        cls=_Commands, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback()(_options)
    named = [word for word in arguments if word in COMMANDS][:1]
    asks_for_list = named and {"-h", "--help"} & set(arguments[: arguments.index(named[0])])
    for name in named if named and not asks_for_list else COMMANDS:
        module = import_module(f"circletool.cli.commands.{name.replace('-', '_')}")
        app.command(name, cls=_Command, rich_help_panel=COMMANDS[name])(with_groups_expanded(module.command))
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    out, err = cast(TextIO, _PipeSafeStream(sys.stdout)), cast(TextIO, _PipeSafeStream(sys.stderr))
    report_once = cache(report)
    with warnings.catch_warnings(), redirect_stdout(out), redirect_stderr(err):
        warnings.simplefilter("always", CircletoolWarning)
        warnings.showwarning = lambda message, *_, **__: report_once("warning", str(message))
        sys.exit(_status(arguments or ["--help"]))


def _status(arguments: list[str]) -> int:
    try:
        status = make_app(arguments)(arguments, prog_name="circletool", standalone_mode=False)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        return _INTERRUPTED_STATUS
    except _UsageError as error:
        report("error", _usage_fault(error))
    except (CircletoolError, OSError, MemoryError) as error:
        report("error", str(error) or "out of memory")
    return _ERROR_STATUS


def _usage_fault(error: Any) -> str:
    context, fault = error.ctx, " ".join(error.format_message().split()).rstrip(".")
    offered = flags_of(context.command) if context else set()
    unknown = getattr(error, "option_name", None)
    if unknown in _WHERE_IT_RUNS.keys() - offered and (ways := [t for f, t in _WHERE_IT_RUNS.items() if f in offered]):
        fault = f"No such option: {unknown}; here {' and '.join(ways)}"
    if fault.startswith("Got unexpected extra argument") and "-i" in offered:
        fault += "; each -i takes one file or folder"
    return f"{fault}; see `{context.command_path if context else 'circletool'} --help`"
