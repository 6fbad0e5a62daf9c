import sys
import webbrowser
from typing import Annotated

import typer

from circletool.analysis.view import served
from circletool.cli.arguments import ArrayOption, JsonOption, ModelArgument
from circletool.cli.output import print_json, print_line
from circletool.extras import require
from circletool.model import load


def command(
    model: ModelArgument,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the graph in Netron, until Ctrl+C.

    The model stays on this machine, but Netron's page contacts ipinfo.io and sends usage data to Google Analytics.

    Example: circletool view model.circle
    """
    with served(load(model, array=array), model.stem, port) as url:
        if as_json:
            print_json({"url": url})
        else:
            print_line(f"Netron is at {url}; stop it with Ctrl+C")
        sys.stdout.flush()
        if browser:
            webbrowser.open(url)
        require("netron", "view").wait()
