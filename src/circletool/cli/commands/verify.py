from pathlib import Path
from typing import Annotated

import typer

from circletool.analysis.verify import load_and_verify
from circletool.cli.arguments import (
    ArrayOption,
    JsonOption,
    LevelOption,
    ModelArgument,
    TargetOption,
    checked_header_path,
)
from circletool.cli.output import counted, print_findings, print_json, print_line
from circletool.errors import InputError, located
from circletool.formats.files import replacing
from circletool.formats.overwriting import refuse_overwriting
from circletool.targets.registry import target_named
from circletool.targets.resolver import op_resolver


def command(
    model: ModelArgument,
    target: TargetOption = None,
    level: LevelOption = None,
    resolver: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.h", callback=checked_header_path, help="Write TFLite Micro's operator resolver for the model."
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Call the resolver's function get_NAME_resolver.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 for warnings too.")] = False,
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """List every fault of a model with its place, including what --target cannot run. Exits 1 on an error.

    Example: circletool verify model.tflite --target micro
    """
    if name is not None and not resolver:
        raise InputError("--name names the resolver, so it needs --resolver")
    refuse_overwriting([resolver], [model])
    runtime = None if target is None else target_named(target)
    loaded, findings = load_and_verify(model, array, target, level)
    errors = sum(finding.severity == "error" for finding in findings)
    if as_json:
        about = runtime and {"name": runtime.name, "version": runtime.version, "numerics": runtime.numerics.name}
        print_json({"errors": errors, "warnings": len(findings) - errors, "findings": findings, "target": about})
    else:
        print_findings(findings)
        if runtime:
            print_line(f"Checked for {runtime.name}: {runtime.version}")
        print_line(f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}")
    if resolver and loaded:
        with located(model):
            header = op_resolver(loaded, name)
        with replacing(resolver) as file:
            file.write(header.encode())
    if errors or (strict and findings):
        raise typer.Exit(1)
