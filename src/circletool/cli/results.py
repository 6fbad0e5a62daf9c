"""Formats the outputs of a run as text, from the dicts that `OutputReader` makes."""

from collections.abc import Iterator
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from circletool.analysis.summary.results import class_count
from circletool.cli.output import (
    counted,
    element_text,
    fitted,
    json_line,
    print_heading,
    print_json,
    print_line,
    printable,
    table_lines,
    type_text,
    wrapped,
)

_SHOWN_VALUES = 100
_SHOWN_ROWS = 10
_SHOWN_IN_A_LINE = 8
_SHORTEST_ROW = 3


def print_outputs(described: dict[str, Any], differences: list[str] | None, as_json: bool, everything: bool) -> None:
    if as_json:
        print_json(described | {"differences": differences})
        return
    if "detections" in described:
        _print_detections(described["detections"])
    for position, output in enumerate(described["outputs"] if everything or "detections" not in described else ()):
        print_heading(output_heading(position, output["name"], output["dtype"], output["shape"]))
        for line in _output_lines(output, everything):
            print(line)
    if differences is not None:
        for line in differences or ["The outputs are as expected."]:
            print_line(line)


def print_samples(samples: Iterator[tuple[int | str, dict[str, Any]]], as_json: bool, everything: bool) -> None:
    if not as_json:
        for name, described in samples:
            if "detections" in described and not everything:
                found = (
                    f"{entry['label'] or entry['class']} ({entry['score']:.3g})" for entry in described["detections"]
                )
                print_line(f"{name}: {', '.join(found) or 'no detections'}")
            else:
                print(_sample_line(str(name), described["outputs"], everything))
        return
    # The JSON is streamed. Each line is held back until we know whether a comma must follow it.
    held = '{"samples": ['
    for index, (name, described) in enumerate(samples):
        print(held + "," * bool(index))
        held = "  " + json_line({"sample": name} | described)
    print(held + "\n]}")


def output_heading(position: int, name: str, dtype: str, shape: tuple[int, ...]) -> str:
    return fitted(f"output {position} {name!r} {type_text(dtype, shape)}")


def _print_detections(detections: list[dict[str, Any]]) -> None:
    print_heading(counted(len(detections), "detection"))
    labelled = any(entry["label"] for entry in detections)
    headers = [">score", ">ymin", ">xmin", ">ymax", ">xmax", ">class", "label" * labelled]
    rows = [[*(f"{v:.3f}" for v in (e["score"], *e["box"])), e["class"], e["label"] or ""] for e in detections]
    for line in table_lines(headers, rows, "  ") if rows else ():
        print(line)


def _output_lines(output: dict[str, Any], everything: bool) -> Iterator[str]:
    shown = len(output.get("top", ())) if everything else _SHOWN_ROWS
    if "top" not in output:
        yield from _value_lines(output, output["values"].size if everything else _SHOWN_VALUES)
    for row, best in enumerate(output.get("top", ())[:shown]):
        if len(output["top"]) > 1:
            yield f"  row {row}"
        yield from _top_lines(best)
    if (rest := len(output.get("top", ())) - shown) > 0:
        yield f"  and {rest:,} more rows; --all prints them"


def _sample_line(name: str, outputs: list[dict[str, Any]], everything: bool) -> str:
    """One line for each sample of a data set, with a bar between its outputs."""
    texts = []
    items: Iterator[str]
    for output in outputs:
        if "top" in output:
            items = (_ranked(entry) for best in output["top"] for entry in best)
            count = sum(map(len, output["top"]))
            shown = count if everything else max(_SHOWN_IN_A_LINE, len(output["top"][0]))
        else:
            items, count = _items(output), output["values"].size
            shown = count if everything else _SHOWN_IN_A_LINE
        texts.append(", ".join([*islice(items, shown), *["..."] * (count > shown)]))
    return printable(f"{name}: {' | '.join(texts)}")


def _items(output: dict[str, Any]) -> Iterator[str]:
    if output["real"] is None:
        return map(element_text, output["values"].flat)
    return (
        f"{quantized} ({real:.6g})" for quantized, real in zip(output["values"].flat, output["real"].flat, strict=True)
    )


def _value_lines(output: dict[str, Any], most: int) -> Iterator[str]:
    shape, size = output["shape"], output["values"].size
    items, length = list(islice(_items(output), most)), class_count(shape)
    if length == size or length < _SHORTEST_ROW:
        yield from wrapped(items, "  ")
    else:
        outer = next(shape[:axis] for axis in range(len(shape)) if prod(shape[axis:]) == length)
        for start in range(0, len(items), length):
            index = ",".join(map(str, np.unravel_index(start // length, outer)))
            yield from wrapped(items[start : start + length], f"  [{index}] ")
    if size > most:
        yield f"  and {size - most:,} more; --all prints them, and -o saves them"


def _top_lines(best: list[dict[str, Any]]) -> list[str]:
    is_quantized, labelled = best[0]["real"] is not None, best[0]["label"] is not None
    headers = [">index", *([">quantized", ">real"] if is_quantized else [">value"]), *["label"] * labelled]
    rows = (
        [entry["index"], entry["value"], *([f"{entry['real']:.6g}"] if is_quantized else []), entry["label"]]
        for entry in best
    )
    return table_lines(headers, (row[: len(headers)] for row in rows), "  ")


def _ranked(entry: dict[str, Any]) -> str:
    score = entry["value"] if entry["real"] is None else f"{entry['real']:.6g}"
    return f"{entry['label'] or entry['index']} ({score!s})"
