from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from circletool.analysis.compare.comparing import each_sample
from circletool.analysis.verify import verify
from circletool.cli.arguments import ArrayOption, CircleOutputOption, JsonOption, ModelArgument, TargetOption
from circletool.cli.inputs import DEFAULT_CALIBRATION, CalibrationOptions
from circletool.cli.output import counted, print_json, print_line, print_table, progress_bar, wrapped
from circletool.errors import InputError, located, warn
from circletool.formats.overwriting import refuse_overwriting
from circletool.formats.tensors import Samples
from circletool.ir import Array, Tensor
from circletool.model import load
from circletool.numerics.loss import Loss
from circletool.runtime.interpreter import Interpreter
from circletool.transforms.quantize.job import Job, LayerOutcome
from circletool.transforms.quantize.request import Request
from circletool.transforms.quantize.schemes import SCHEMES

_HEADINGS = {"promoted": "Promoted:", "chosen": "As chosen:"}


def command(
    model: ModelArgument,
    output: CircleOutputOption,
    inputs: CalibrationOptions = DEFAULT_CALIBRATION,
    scheme: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"One of {', '.join(SCHEMES)}; int8 by default.")
    ] = None,
    per_channel: Annotated[
        bool | None,
        typer.Option(
            "--per-channel/--per-tensor", show_default=False, help="The weights' scales; per channel by default."
        ),
    ] = None,
    float_io: Annotated[bool, typer.Option("--float-io", help="Keep the inputs and outputs in float32.")] = False,
    layers: Annotated[
        list[str] | None,
        typer.Option(
            "--layer",
            metavar="WHICH=HOW",
            help="A kind, index or name, and its scheme or granularity, as in CONV_2D=int16x8:per-tensor.",
        ),
    ] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="ONE's qconf.json.")] = None,
    percentile: Annotated[
        float, typer.Option(metavar="P", help="End each range at this percentile of the values, such as 99.99.")
    ] = 100,
    target: TargetOption = None,
    min_sqnr: Annotated[
        float | None, typer.Option(metavar="DB", help="Promote the fewest layers that give every output this SQNR.")
    ] = None,
    promote_to: Annotated[
        str | None, typer.Option(metavar="NAME", help="The widest scheme for --min-sqnr; float32 by default.")
    ] = None,
    correct_bias: Annotated[
        bool, typer.Option(help="Take the mean error of the rounded weights out of each bias.")
    ] = True,
    array: ArrayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Quantize a float model with a data set of typical inputs, or turn uint8 into int8, and say what was lost.

    Example: circletool quantize float.tflite -i samples.npy -o int8.tflite --target micro
    """
    chosen = dict(map(_layer_setting, layers or ()))
    request = Request(
        scheme, per_channel, float_io, chosen, config, percentile, target, min_sqnr, promote_to, correct_bias
    )
    loaded = load(model, array=array)
    with located(model):
        interpreter = Interpreter(loaded)
    refuse_overwriting([output], [model, config, *inputs.files(interpreter)])
    job = Job(loaded, request)
    job.require_readable(output)
    with ExitStack() as stack:
        has_data = job.needs_samples or inputs.sources
        samples = stack.enter_context(inputs.samples(interpreter)) if has_data else None
        with located(model):
            outcome = job.run(_counting(samples), progress_bar)
            losses = job.losses(outcome.model, _counting(samples)) if samples else None
    outcome.model.save(output)
    for finding in verify(outcome.model, target):
        if finding.code != "target-format":
            warn(str(finding))
    graph, count = outcome.model.main, len(samples or ())
    report = {
        "bytes": len(outcome.model.to_bytes()),
        "original_bytes": len(loaded.to_bytes()),
        "samples": count,
        "inputs": [_described(tensor) for tensor in graph.inputs],
        "outputs": [_described(y) | _lost(losses[i] if losses else None, y) for i, y in enumerate(graph.outputs)],
        "layers": outcome.layers,
    }
    if as_json:
        print_json(report)
    else:
        _print(output, report)


def _layer_setting(text: str) -> tuple[str | int, str]:
    which, _, how = text.rpartition("=")
    if not which:
        raise InputError(f"--layer takes WHICH=HOW, as in CONV_2D=int16x8, not {text!r}")
    return which, how


def _counting(samples: Samples | None) -> Iterator[list[Array]]:
    if samples:
        with progress_bar(len(samples), "samples") as advance:
            for sample in each_sample(samples.chunks()):
                yield sample
                advance(1)


def _described(tensor: Tensor) -> dict[str, Any]:
    scale, zero_point = (q.scale, q.zero_point) if (q := tensor.quantization) and q.scales.size else (None, None)
    return {"name": tensor.name, "dtype": tensor.dtype, "scale": scale, "zero_point": zero_point}


def _lost(loss: Loss | None, y: Tensor) -> dict[str, float | None]:
    figures = {key: getattr(loss, key, None) for key in ("sqnr_db", "largest_error", "top1_agreement")}
    return figures if y.dtype.is_float or y.quantization else figures | {"top1_agreement": None}


def _print(output: Path, report: dict[str, Any]) -> None:
    layers: list[LayerOutcome] = report["layers"]
    print_line(f"{output}: {report['bytes']:,} bytes, from {report['original_bytes']:,}")
    counts = Counter(layer.scheme for layer in layers)
    for line in wrapped((f"{count} {scheme}" for scheme, count in counts.most_common()), "Layers: "):
        print_line(line)
    for reason in dict.fromkeys(layer.reason for layer in layers if layer.reason):
        print_line()
        print("\n".join(wrapped(_HEADINGS.get(reason, f"Changed, because {reason}:").split(), separator=" ")))
        print_table([">op", "kind", "scheme", "name"], (_row(layer) for layer in layers if layer.reason == reason))
    print_line()
    rows = [
        (f"{side} {i}", x["dtype"], _number(x["scale"], ".6g"), _number(x["zero_point"], "d"), x["name"])
        for side in ("input", "output")
        for i, x in enumerate(report[f"{side}s"])
    ]
    print_table(["", "type", ">scale", ">zero point", "name"], rows)
    print_line()
    if not report["samples"]:
        print_line("Give samples with -i to measure what was lost.")
        return
    print_line(f"Lost against the original, on {counted(report['samples'], 'sample')}:")
    losses = [
        (f"output {i}", f"{y['sqnr_db']:.1f}", f"{y['largest_error']:.3g}", _number(y["top1_agreement"], ".2%"))
        for i, y in enumerate(report["outputs"])
    ]
    print_table(["", ">SQNR dB", ">largest error", ">top-1 agreement"], losses)


def _row(layer: LayerOutcome) -> list[object]:
    granularity = {None: "", True: ":per-channel", False: ":per-tensor"}[layer.per_channel]
    return [layer.operator, layer.kind, layer.scheme + granularity, layer.name]


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)
