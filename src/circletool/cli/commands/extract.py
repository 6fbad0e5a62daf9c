from itertools import chain
from typing import Annotated

import typer

from circletool.cli.arguments import (
    ArrayOption,
    JsonOption,
    ModelArgument,
    ModelOutputOption,
    operator_ranges,
    tensor_key,
)
from circletool.cli.output import counted, print_json, print_line, print_table
from circletool.errors import InputError, located
from circletool.formats.overwriting import refuse_overwriting
from circletool.model import load
from circletool.transforms.extract import extract


def command(
    model: ModelArgument,
    output: ModelOutputOption,
    ops: Annotated[
        str | None, typer.Option(metavar="1-3,5", help="Operators by index; a range includes both ends.")
    ] = None,
    starts: Annotated[
        list[str] | None,
        typer.Option("--from", metavar="TENSOR", help="A name or index that becomes an input; once for each."),
    ] = None,
    ends: Annotated[
        list[str] | None,
        typer.Option("--to", metavar="TENSOR", help="A name or index that becomes an output; once for each."),
    ] = None,
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Cut out operators, by index or between tensors, as a model that runs alone.

    Example: circletool extract model.tflite --ops 1-3,5 -o part.tflite
    """
    if (ops is None) == (not starts and not ends):
        raise InputError("give either --ops, or --from and --to")
    operators = None if ops is None else chain(*operator_ranges(ops))
    refuse_overwriting([output], [model])
    whole = load(model, array=array)
    with located(model):
        inputs, outputs = (
            [tensor_key(text, whole.main) for text in texts] if texts else None for texts in (starts, ends)
        )
        piece = extract(whole, operators, inputs=inputs, outputs=outputs)
    piece.save(output)
    graph = piece.main
    sides = {"inputs": graph.inputs, "outputs": graph.outputs}
    if as_json:
        listed = {
            side: [{"name": t.name, "dtype": t.dtype, "shape": t.shape} for t in tensors]
            for side, tensors in sides.items()
        }
        print_json({"operators": [operator.kind for operator in graph.operators], **listed})
    else:
        print_line(f"{output}: {counted(len(graph.operators), 'operator')}")
        rows = [(f"{side[:-1]} {i}", t.type, t.name) for side, tensors in sides.items() for i, t in enumerate(tensors)]
        print_table(["", "type", "name"], rows)
