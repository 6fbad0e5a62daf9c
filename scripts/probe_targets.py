"""Find which operators and types the TFLite Micro and LiteRT wheels run, and write the tables of `verify --target`."""

import argparse
import csv
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))

import circletool
from circletool import CircletoolError, DType, Graph, Model, Operator, Quantization, Tensor
from circletool.formats.circle.conversion import inexpressible
from circletool.formats.flatbuffer import load_schema
from circletool.ir.copying import copy_network
from circletool.targets.registry import TARGETS
from circletool.targets.support import COLUMNS, PROBED_TYPES, Support, support_of, table_path, type_signature
from tests.differential.compare import all_cases, draw_case
from tests.support.oracles import OracleRefusedError, run_oracle

SIGNAL = """Delay Energy FftAutoScale FilterBank FilterBankLog FilterBankSpectralSubtraction FilterBankSquareRoot Framer
    Irfft OverlapAdd PCAN Rfft Stacker Window"""
CUSTOM = [
    *(f"Signal{name}" for name in SIGNAL.split()),
    *("AudioSpectrogram", "BasicClassifier", "CIRCULAR_BUFFER", "Mfcc", "NumericVerify"),
    *("TFLM_DECODE", "TFLite_Detection_PostProcess"),
]
NO_KERNEL = ("Didn't find op for", "unresolved custom op", "Failed to get registration", "Missing registration")
NO_BINDING = ("Cannot set tensor", "Invalid tensor size")
MOST_VERSION = 20
SEEDS, ENOUGH_ANSWERS, ENOUGH_REFUSALS = 20, 2, 4
"""Per case, and then per signature. One answer can be right by chance, and one refusal can be about a shape."""


def has_kernel(target, kind, version):
    x, y = (Tensor(name, DType.FLOAT32, (1,)) for name in "xy")
    model = Model("tflite", [Graph("", [x, y], [Operator(kind, [x], [y], version=version)], [x], [y])])
    try:
        run_oracle(target, model)
    except OracleRefusedError as refusal:
        return not any(text in str(refusal) for text in NO_KERNEL)
    return True


def find_kernel(target, kind):
    if target == "micro" or kind.startswith("CUSTOM:"):
        return Support() if has_kernel(target, kind, 1) else None
    versions = []
    for version in range(1, MOST_VERSION):
        if has_kernel(target, kind, version):
            versions.append(version)
        elif version > 2:
            break
    return Support(range(versions[0], versions[-1] + 1)) if versions else None


def retyped(model, steps, chosen, dtype):
    """A copy in which the tensors at the `chosen` indices have another type."""
    model = copy_network(model)
    graph = model.main
    with np.errstate(all="ignore"):
        for tensor in map(graph.tensor, chosen):
            if tensor.data is not None:
                tensor.data = Tensor.constant("", tensor.values().real.astype(dtype.numpy), dtype).data
            tensor.dtype = dtype
            quantized = dtype in ("int8", "uint8", "int16")
            tensor.quantization = (tensor.quantization or Quantization(0.5)) if quantized else None
        return model, [[a.real.astype(t.dtype.numpy) if a.dtype != t.dtype.numpy else a
                        for a, t in zip(arrays, graph.inputs, strict=True)] for arrays in steps]  # fmt: skip


def variations(model, steps):
    """The case with other weights, with its real tensors in every other type, and with other index types."""
    graph = model.main
    for weights in graph.operators[0].inputs[1:2]:
        if weights and weights.is_constant and weights.dtype is DType.INT8:
            yield from (retyped(model, steps, [graph.tensors.index(weights)], t) for t in (DType.UINT8, DType.INT16))
    groups = defaultdict(list)
    for index, tensor in enumerate(graph.tensors):
        groups[tensor.dtype].append(index)
    for dtype, indices in groups.items():
        converts = len(graph.tensors) == len(groups) == 2 and graph.tensors[indices[0]] in graph.outputs
        if dtype is DType.FLOAT32 or converts or (len(groups) == 1 and dtype in (DType.BOOL, DType.INT32)):
            yield from (retyped(model, steps, indices, DType(name)) for name in PROBED_TYPES.split())
        elif dtype in (DType.INT32, DType.INT64):
            other = DType.INT64 if dtype is DType.INT32 else DType.INT32
            yield retyped(model, steps, indices, other)
            yield from (retyped(model, steps, [index], other) for index in indices)


def observe(target, model, steps):
    """A column of the table, or None for an invalid model; and the wheel's words."""
    try:
        interpreter = circletool.Interpreter(replace(model, format="tflite"), target)
        wanted = [interpreter.run(*arrays) for arrays in steps]
    except circletool.UnsupportedError:
        wanted = []
    except CircletoolError as error:
        return None, str(error)
    try:
        answers = run_oracle(target, model, *steps)
    except OracleRefusedError as refusal:
        # The wheels' Python bindings lack some types, and empty results, that their kernels may have.
        return "unchecked" if any(text in str(refusal) for text in NO_BINDING) else "refuses", " ".join(
            str(refusal).split()
        )
    pairs = [pair for both in zip(answers, wanted, strict=False) for pair in zip(*both, strict=True)]
    with np.errstate(all="ignore"):
        return "unchecked" if not wanted else "runs" if all(is_near(*pair) for pair in pairs) else "wrong", ""


def is_near(got, want):
    if got.size != want.size or want.dtype.hasobject:
        return got.size == want.size
    got, steps = got.reshape(want.shape).astype(complex), want.dtype.kind in "iu"
    return np.allclose(got, want.astype(complex), rtol=0 if steps else 0.02, atol=steps or 0.02, equal_nan=True)


def trials(kind):
    """Models of this one operator, with their inputs and whether they are as drawn. Those come first."""
    variants = [variant for name, variant in all_cases() if name == kind]
    cases = [draw_case(kind, variant, seed)[1:] for seed in range(SEEDS) for variant in variants]
    cases = [
        (model, steps)
        for model, steps in cases
        if len(model.graphs) == len(model.main.operators) == 1 and not inexpressible(model, load_schema("tflite"))
    ]
    yield from ((*case, True) for case in cases)
    yield from ((*varied, False) for case in cases[: len(cases) // 2] for varied in variations(*case))


def probe_types(target, kind, support):
    tallies, drawn = defaultdict(Counter), set()
    for model, steps, as_drawn in trials(kind):
        (operator,) = model.main.operators
        if any(severity == "error" for severity, _, _ in TARGETS[target].rule_verdicts(operator)):
            continue
        tally = tallies[signature := type_signature(operator)]
        answers = ENOUGH_ANSWERS * (4 if tally["wrong"] else 1)
        refusals = ENOUGH_REFUSALS * (3 if as_drawn else 1)
        is_open = tally.total() - tally["refuses"] - tally[None] < answers and tally["refuses"] < refusals
        # A variation's scales are arbitrary, so it must not outvote a case that was drawn for its type.
        if is_open and (as_drawn or signature not in drawn):
            tally[observe(target, model, steps)[0]] += 1
            drawn |= {signature} if as_drawn else set()
    for signature, tally in tallies.items():
        if tally["runs"] or tally["wrong"]:
            (support.wrong if tally["wrong"] >= tally["runs"] else support.runs).add(signature)
        elif tally["unchecked"]:
            support.unchecked.add(signature)
        elif tally["refuses"]:
            support.refuses.add(signature)
    support.refuses = {signature for signature in support.refuses if not support.lacks_first_type(signature)}


def write_table(target, table):
    with table_path(target).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(COLUMNS)
        for kind, entry in sorted(table.items()):
            versions = f"{entry.versions[0]}-{entry.versions[-1]}" if entry.versions else ""
            writer.writerow([kind, versions, *(" ".join(sorted(getattr(entry, name))) for name in COLUMNS[2:])])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=["micro", "litert"])
    parser.add_argument("kinds", nargs="*", help="the rows to renew; all by default")
    arguments = parser.parse_args()
    builtins = set(load_schema("tflite").enums["BuiltinOperator"]) - {"CUSTOM"}
    table = dict(support_of(arguments.target)) if arguments.kinds else {}
    for kind in arguments.kinds or [*sorted(builtins), *(f"CUSTOM:{name}" for name in CUSTOM)]:
        table.pop(kind, None)
        if support := find_kernel(arguments.target, kind):
            probe_types(arguments.target, kind, support)
            table[kind] = support
    write_table(arguments.target, table)


if __name__ == "__main__":
    main()
