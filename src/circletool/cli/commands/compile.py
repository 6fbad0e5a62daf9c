from typing import Annotated

import typer

from circletool.cli.arguments import ArrayOption, FolderOutputOption, JsonOption, ModelArgument, NumericsOption
from circletool.cli.inputs import DEFAULT_SEEDED, InputOptions
from circletool.cli.output import print_json, print_line, print_table
from circletool.compiler.compiled import check_arguments, compile_to_c
from circletool.errors import InputError, located
from circletool.formats.overwriting import refuse_overwriting
from circletool.model import load
from circletool.transforms.entry_point import entry_point_model


def command(
    model: ModelArgument,
    output: FolderOutputOption,
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The name of the files, and the prefix of the functions.")
    ] = "net",
    cpu: Annotated[
        str,
        typer.Option(
            "--cpu", metavar="NAME", help="generic, or cortex-m4 for the DSP instructions of the M4, M7, M33 and M55."
        ),
    ] = "generic",
    self_test: Annotated[
        bool, typer.Option("--self-test", help="Add NAME_self_test(), with a golden input from -i or --seed.")
    ] = False,
    log: Annotated[bool, typer.Option("--log", help="Print each layer of a run, for `circletool compare`.")] = False,
    inputs: InputOptions = DEFAULT_SEEDED,
    numerics: NumericsOption = "micro",
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compile a model to C99 that needs no interpreter and no heap.

    Example: circletool compile model.tflite -o generated --name net --cpu cortex-m4
    """
    if inputs.sources and not self_test:
        raise InputError("-i gives the golden input of the self-test; add --self-test")
    check_arguments(name, cpu)
    golden, sources = None, [model]
    if self_test or inputs.signature or inputs.subgraph:
        interpreter = inputs.interpreter(model, array, numerics)
        network = entry_point_model(interpreter)
        if self_test:
            golden, sources = inputs.arrays(interpreter), [model, *inputs.files(interpreter)]
    else:
        network = load(model, array=array)
    with located(model):
        compiled = compile_to_c(network, name, cpu=cpu, numerics=numerics, self_test=golden, log=log)
    refuse_overwriting([output / file for file in compiled.files], sources, makes_folders=True)
    paths = compiled.save(output)
    if as_json:
        print_json(compiled.to_json())
        return
    for path in paths:
        print_line(str(path))
    print_line()
    rows = [("RAM: the arena", compiled.arena_bytes), ("flash: constants", compiled.constant_bytes)]
    if compiled.state_bytes:
        rows.insert(1, ("RAM: its part that is state", compiled.state_bytes))
    print_table(["memory", ">bytes"], [(what, f"{size:,}") for what, size in rows])
