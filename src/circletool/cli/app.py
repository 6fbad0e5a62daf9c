"""The command line's entry point: which commands exist, and how any of them fails."""

import os
import sys
import warnings
from dataclasses import fields
from importlib import import_module
from typing import Annotated

import typer

from circletool.cli.output import report
from circletool.errors import CircletoolError, CircletoolWarning, InputError
from circletool.limits import limits

COMMANDS = (
    "dump",
    "run",
    "convert",
    "verify",
    "ops",
    "test",
    "testgen",
    "compare",
    "plan",
    "extract",
    "diff",
    "bench",
    "view",
)
"""Each is the function `command` of the module of that name in `commands`."""

_CANNOT_DO_THE_JOB = 2


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"circletool {version('circletool')}")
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
    """Read, write, inspect and run circle, tflite and TOSA models, bit-exact with the runtime you name.

    Example: circletool dump model.tflite
    """
    names = [field.name for field in fields(limits)]
    for setting in limit or ():
        name, _, number = setting.partition("=")
        if name not in names or not number.isdecimal():
            raise InputError(f"--limit takes NAME=N with a whole number and one of {', '.join(names)}, not {setting!r}")
        setattr(limits, name, int(number))


def make_app(arguments: list[str]) -> typer.Typer:
    """Only the command that `arguments` name is imported, which keeps start-up short."""
    app = typer.Typer(
        no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback()(_options)
    for name in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        app.command(name)(import_module(f"circletool.cli.commands.{name}").command)
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    with warnings.catch_warnings():
        warnings.simplefilter("always", CircletoolWarning)
        warnings.showwarning = lambda message, *_, **__: report("warning", str(message))
        try:
            try:
                make_app(arguments)(arguments, prog_name="circletool")
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            # Python flushes once more as it exits, and would complain then.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (CircletoolError, OSError, MemoryError) as error:
            report("error", str(error) or "out of memory")
            sys.exit(_CANNOT_DO_THE_JOB)
