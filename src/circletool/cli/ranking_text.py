"""Prints the ranking of a quantized model's layers."""

import math

from circletool.analysis.ranking.ranker import Cause, RankedLayer, Ranking
from circletool.cli.output import counted, fitted, print_line, print_table, wrapped
from circletool.ir.graph import operator_title

_EXPLANATIONS: dict[Cause, str] = {
    "clipping": "Its range is too narrow, and clips {clipped:.2%} of the values. Calibrate on more typical samples.",
    "rounding": "Most of its error is the rounding of its result, which uses {used:,} of {levels:,} levels. "
    "Narrow the range with a percentile, or give this layer and its consumers int16.",
    "weights": "Most of its error comes from its quantized weights or constants. "
    "Use per-channel scales and bias correction, or keep it in float32.",
    "arithmetic": "Most of its error comes from the kernel's integer arithmetic. Give it int16, or keep it in float32.",
}


def print_ranking(ranking: Ranking) -> None:
    print_line(f"SQNR in dB if only one layer adds its error, on {counted(ranking.samples, 'sample')}:")
    headers = [">op", "kind", ">output", ">own", ">clipped", ">levels", "cause", "name"]
    print_table(headers, map(_row, ranking.layers))
    if not ranking.layers or not (worst := ranking.layers[0]).cause:
        return
    print_line()
    print_line(fitted(f"Worst for the output: {_place(worst)}"))
    text = _EXPLANATIONS[worst.cause].format(clipped=worst.clipped, used=worst.levels_used, levels=worst.levels)
    print("\n".join(wrapped(text.split(), "  ", separator=" ")))
    if (noisiest := min(ranking.layers, key=lambda layer: layer.own_sqnr_db)) is not worst:
        print_line(fitted(f"Worst on its own: {_place(noisiest)}"))


def _place(layer: RankedLayer) -> str:
    if layer.operator is None:
        return f"input {layer.name!r}"
    return f"operator {layer.operator} ({operator_title(layer.kind, layer.name)})"


def _row(layer: RankedLayer) -> list[object]:
    return [
        "" if layer.operator is None else layer.operator,
        layer.kind,
        *("exact" if sqnr == math.inf else f"{sqnr:.1f}" for sqnr in (layer.output_sqnr_db, layer.own_sqnr_db)),
        "" if layer.clipped is None else f"{layer.clipped:.2%}",
        "" if layer.levels_used is None else layer.levels_used,
        layer.cause or "",
        layer.name,
    ]
