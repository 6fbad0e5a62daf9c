from pathlib import Path
from typing import Annotated

import typer

from circletool.cli.arguments import checked_header_path
from circletool.formats.files import replacing
from circletool.targets.log_header import log_header


def command(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE.h", callback=checked_header_path, help="By default, standard output."
        ),
    ] = None,
) -> None:
    """Write the C++ header with which TFLite Micro firmware prints its layers for compare.

    Example: circletool log-header -o board_log.h
    """
    if output is None:
        print(log_header(), end="")
        return
    with replacing(output) as file:
        file.write(log_header().encode())
