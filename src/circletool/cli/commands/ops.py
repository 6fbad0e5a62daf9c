from collections.abc import Iterator
from typing import Annotated, Any

import typer

from circletool.analysis.summary.catalog import ANY_TYPES, catalog, type_names
from circletool.cli.arguments import JsonOption
from circletool.cli.output import counted, heading, print_json, wrapped
from circletool.ir import Format

_KIND_WIDTH = 31


def command(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="KIND", show_default=False, help="Operators to describe in full.")
    ] = None,
    format: Annotated[
        Format, typer.Option(metavar="NAME", help="The format to list: circle, tflite or tosa.")
    ] = "circle",
    as_json: JsonOption = False,
) -> None:
    """List the operators that circletool runs, with their types.

    Example: circletool ops CONV_2D
    """
    document = catalog(format, names or ())
    if as_json:
        print_json(document)
    else:
        print("\n".join(_described(document) if names else _listed(document)))


def _listed(document: dict[str, Any]) -> Iterator[str]:
    yield heading(f"{'operator':{_KIND_WIDTH}}types of its main input")
    says_any = False
    for operator in document["operators"]:
        types = type_names(operator["types"])
        says_any |= "any" in types
        yield from wrapped(types or ["-"], f"{operator['kind']} ".ljust(_KIND_WIDTH), " " * _KIND_WIDTH, " ")
    yield ""
    yield counted(len(document["operators"]), "operator")
    yield from wrapped(ANY_TYPES * says_any, "any: ", separator=" ")
    yield from wrapped(document["left_out"], "left out: ", "  ")


def _described(document: dict[str, Any]) -> Iterator[str]:
    for operator in document["operators"]:
        inputs = (x["name"] + "..." * x["repeats"] + " (optional)" * x["optional"] for x in operator["inputs"])
        options = (
            o["name"] + (f" ({'|'.join(map(str, o['choices']))})" if o["choices"] else "") for o in operator["options"]
        )
        yield heading(operator["kind"])
        yield from wrapped(operator["description"].split(), "  ", separator=" ")
        for label, items in {"types": operator["types"], "inputs": inputs, "options": options}.items():
            yield from wrapped(items, f"  {label:9}")
    for kind in document["left_out"]:
        yield heading(kind)
        yield "  Left out: it can be loaded, shown and saved, but not run."
