from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from circletool.cli.arguments import JsonOption, LevelOption, NumericsOption
from circletool.cli.inputs import DEFAULT_TOLERANCE, ToleranceOptions
from circletool.cli.output import print_json, print_line, progress_bar, prose
from circletool.errors import InputError, UnsupportedError
from circletool.formats.overwriting import refuse_overwriting
from circletool.testing import Result, load_cases
from circletool.testing.junit import write_junit

_LABELS = {"passed": "pass", "failed": "FAIL", "skipped": "skip"}


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            show_default=False,
            readable=False,
            help="onert-micro headers, TOSA conformance folders, what testgen wrote, or folders of these.",
        ),
    ],
    tolerance: ToleranceOptions = DEFAULT_TOLERANCE,
    numerics: NumericsOption = "micro",
    level: LevelOption = None,
    written: Annotated[
        bool,
        typer.Option("--written", help="Judge only the outputs that your implementation wrote into TOSA folders."),
    ] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the results as JUnit XML.")] = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="List the cases that pass too.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Run kernel tests against their own reference values; a negative test's model must be refused.

    Floats must meet the bounds that a TOSA test states, unless you give --atol or --rtol.

    Example: circletool test onert-micro/include/test_models --junit report.xml
    """
    if junit and junit.is_file() and junit.suffix.lower() != ".xml":
        raise InputError(f"{junit}: --junit would overwrite this file; give the report a name that ends in .xml")
    refuse_overwriting([junit], [])
    cases = load_cases(*paths)
    results = []
    with progress_bar(len(cases), "cases") as advance:
        for case in cases:
            results.append(case.run(numerics=numerics, level=level, written=written, **asdict(tolerance)))
            advance(1)
    counts: Counter[str] = Counter(result.status for result in results)
    try:
        if as_json:
            print_json({status: counts[status] for status in _LABELS} | {"cases": results})
        else:
            _print(results, counts, verbose)
    finally:
        if junit:
            write_junit(results, junit)
    if counts["failed"]:
        raise typer.Exit(1)
    if not counts["passed"]:
        raise UnsupportedError("every case was skipped, so nothing was checked")


def _print(results: list[Result], counts: Counter[str], verbose: bool) -> None:
    for result in results:
        if verbose or result.status != "passed":
            print_line(f"{_LABELS[result.status]} {result.path}: {result.name}")
            if result.message:
                print_line(f"     {prose(result.message)}")
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print_line(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
