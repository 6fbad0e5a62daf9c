from typing import Annotated

import typer

from circletool.analysis.summary import Selection, summarize
from circletool.cli.arguments import ArrayOption, JsonOption, ModelArgument, graph_key, operator_ranges
from circletool.cli.dump_text import graph_lines, summary_lines
from circletool.cli.output import print_json, report
from circletool.errors import located
from circletool.model import load


def command(
    model: ModelArgument,
    summary: Annotated[bool, typer.Option("--summary", help="Print the summary.")] = False,
    operators: Annotated[bool, typer.Option("--operators", help="Print the operators.")] = False,
    tensors: Annotated[bool, typer.Option("--tensors", help="Print the tensors.")] = False,
    subgraph: Annotated[str | None, typer.Option(metavar="N", help="Only this subgraph, by index or name.")] = None,
    ops: Annotated[str | None, typer.Option(metavar="1-3,5", help="Only these operators and their tensors.")] = None,
    kinds: Annotated[
        list[str] | None, typer.Option("--kind", metavar="KIND", help="Only operators of this kind and their tensors.")
    ] = None,
    name: Annotated[
        str, typer.Option(metavar="TEXT", help="Only tensors with this in their name, and their operators.")
    ] = "",
    values: Annotated[int, typer.Option(metavar="N", min=0, help="How many values of each constant to show.")] = 6,
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a model's summary, operators and tensors, or those of them that you name.

    Example: circletool dump model.tflite --kind CONV_2D
    """
    everything = not (summary or operators or tensors)
    selection = Selection(
        operators=operators or everything,
        tensors=tensors or everything,
        subgraph=graph_key(subgraph),
        ranges=() if ops is None else operator_ranges(ops),
        kinds=[kind.strip() for listed in kinds or () for kind in listed.split(",")],
        name=name,
        values=values,
    )
    loaded = load(model, array=array)
    with located(model):
        document = summarize(loaded, selection)
    if as_json:
        print_json(document)
        return
    graphs = document["subgraphs"] if selection.operators or selection.tensors else []
    if selection.filters and graphs:
        graphs = [graph for graph in graphs if graph.get("operators") or graph.get("tensors")]
        if not graphs:
            present = f"; its kinds are {', '.join(document['operator_counts'])}" * bool(kinds)
            report("warning", f"nothing in the model matches the filters{present}")
    has_summary = summary or (everything and subgraph is None and not selection.filters)
    if parts := [*([summary_lines(document)] if has_summary else []), *map(graph_lines, graphs)]:
        print("\n\n".join("\n".join(lines) for lines in parts))
