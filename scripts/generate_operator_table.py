"""Writes docs/operators.md from the operators' definitions. With --check, only says whether it is stale."""

import argparse
import sys
from pathlib import Path
from textwrap import fill

from circletool.analysis.summary.catalog import ANY_TYPES, catalog, type_names

PAGE = Path(__file__).parent.parent / "docs" / "operators.md"

TEMPLATE = """\
# Operators

<!-- scripts/generate_operator_table.py writes this page from the definitions. -->

The types are those of an operator's main input, or of its result if it has no such input. Weights, biases and indices
have their own: a float32 FULLY_CONNECTED may have int8 weights. `circletool verify` checks a model's exact combination,
and `circletool ops KIND` lists an operator's inputs and options. [Numerics](numerics.md) says where runtimes differ.

{any}

An operator that is left out, or a custom one that is not listed, still loads, shows and saves. Running it is an error
that names all such operators of the model; from Python, `Interpreter(model, kernels=...)` takes your own kernel for it.

## circle and tflite

{circle}

| Custom operators | Notes |
|---|---|
| Signal... | TFLite Micro's [Signal library](signal.md) |
| TFLM_DECODE | Lookup tables, Huffman codes and pruning. Each result is decoded once, and is then a constant |
| Convolution2DTransposeBias | MediaPipe's. The result has its declared height and width, as in XNNPACK |
| MaxPoolingWithArgmax2D | MediaPipe's. An index is the position in the window plus 0.1, as in its own CPU kernel |
| MaxUnpooling2D | MediaPipe's with float32 indices, or LiteRT's perception kernel with int32 indices into the image |

LiteRT runs MediaPipe's three only in a delegate, so `verify --target litert` says that it has no kernel for them.

## TOSA

CONST and CONST_SHAPE are read as constant tensors. [TOSA](tosa.md) has the versions and the arithmetic.

{tosa}
"""


def section(format: str, shared: set[str] | None = None) -> str:
    document = catalog(format)
    rows = [
        f"| {entry['kind']}{' †' * (shared is not None and entry['kind'] not in shared)} "
        f"| {', '.join(type_names(entry['types'])) or '-'} |"
        for entry in document["operators"]
    ]
    note = "; † marks those that only circle has" * (shared is not None)
    left_out = fill(f"Left out: {', '.join(document['left_out']) or 'nothing'}.", 120)
    return "\n".join(
        [f"{len(rows)} operators run{note}.", "", left_out, "", "| Operator | Types |", "|---|---|", *rows]
    )


def page() -> str:
    in_tflite = {entry["kind"] for entry in catalog("tflite")["operators"]}
    meaning = fill(f'"any" is {", ".join(ANY_TYPES)}.', 120)
    return TEMPLATE.format(any=meaning, circle=section("circle", in_tflite), tosa=section("tosa"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    if not parser.parse_args().check:
        PAGE.write_text(page(), encoding="utf-8")
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != page():
        sys.exit("docs/operators.md is stale; run scripts/generate_operator_table.py")


if __name__ == "__main__":
    main()
