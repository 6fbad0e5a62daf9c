#!/usr/bin/env python3
"""Compare circletool with Arm's TOSA reference model on fresh cases from Arm's generator.

    python -m venv ENV && ENV/bin/pip install tosa-tools
    python scripts/tosa_differential.py --tools ENV --seed 2

Both must refuse the same graphs and give the same results. The reference model then runs what circletool writes, as a
binary and as JSON, and must give what it gave for the original.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import circletool
from circletool.formats.tosa.conformance import DESCRIPTION, as_declared, read_case
from circletool.ops import TOSA
from circletool.ops.tosa.rules import NewerVersionError
from circletool.targets.tosa_levels import level_findings, level_named

EXTENSIONS = [f"tosa-ext-{name}" for name in ("controlflow", "doubleround", "fft", "int16", "int4", "variable")]
QUICK_OPERATORS = 12
UNPREDICTABLE = 1
"""The reference model's exit status; 0 is success, and anything else is a refusal."""

SUMMING = {"AVG_POOL2D", "CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "FFT2D", "MATMUL", "REDUCE_SUM", "RESIZE", "RFFT2D"}
SUMMING |= {"TRANSPOSE_CONV2D"}
APPROXIMATE = {"COS", "ERF", "EXP", "LOG", "POW", "RECIPROCAL", "REDUCE_PRODUCT", "RSQRT", "SIGMOID", "SIN", "TANH"}
"""Floats of all other operators must be equal."""


class MismatchError(Exception):
    pass


@dataclass(frozen=True)
class Tools:
    environment: Path
    package: Path

    @classmethod
    def at(cls, environment: Path) -> "Tools":
        package = next(environment.resolve().glob("lib/python*/site-packages/tosa_tools"), None)
        return (
            cls(environment, package) if package else sys.exit(f"error: tosa-tools is not installed in {environment}")
        )

    def generate(self, folder: Path, seed: int, operators: list[str], most: int, special: bool) -> None:
        command = [self.environment / "bin" / "tosa_verif_build_tests", "-o", folder, "--seed", seed]
        command += ["--tosa-version", "1.0", "--test-type", "both", "--extension", *EXTENSIONS]
        command += ["--filter", f"({'|'.join(operators)})$", "--tensor-dim-range", "1,9", "--fp-values-range=-4,4"]
        command += ["--test-selection-criteria", "default", "--maximum-tests", most]
        command += [] if special else ["--no-special-tests"]
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)

    def run(self, description: Path, graph: Path | None = None, precise: bool = False) -> int | dict[str, np.ndarray]:
        """The results by name, or the exit status of a failure."""
        fields = json.loads(description.read_text())
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, f"{index}.npy") for index in range(len(fields["ofm_name"]))]
            own = {
                "tosa_file": os.path.relpath(graph or description.parent / fields["tosa_file"], scratch),
                "ifm_name": fields["ifm_name"],
                "ifm_file": [os.path.relpath(description.parent / name, scratch) for name in fields["ifm_file"]],
                "ofm_name": fields["ofm_name"],
                "ofm_file": [file.name for file in files],
            }
            Path(scratch, DESCRIPTION).write_text(json.dumps(own))
            command = [self.package / "bin" / "tosa_reference_model", "--test_desc", Path(scratch, DESCRIPTION)]
            command += ["--operator_fbs", self.package / "bin" / "tosa.fbs", "--precise_mode", str(int(precise))]
            # With a debugger on its PATH, a failing model waits for a backtrace.
            status = subprocess.run(command, capture_output=True, env={"PATH": ""}, timeout=120).returncode
            return status or {name: np.load(file) for name, file in zip(fields["ofm_name"], files, strict=True)}

    def results(self, model: circletool.Model, arrays: list[np.ndarray]) -> int | list[np.ndarray]:
        """Save a TOSA model and run the file."""
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder, "model.tosa"))
            files = [f"{index}.npy" for index in range(len(arrays))]
            for file, array in zip(files, arrays, strict=True):
                np.save(Path(folder, file), np.array(array, order="C"))
            fields = {
                "tosa_file": "model.tosa",
                "ifm_name": [tensor.name for tensor in model.main.inputs],
                "ifm_file": files,
                "ofm_name": [tensor.name for tensor in model.main.outputs],
            }
            (description := Path(folder, DESCRIPTION)).write_text(json.dumps(fields))
            outputs = self.run(description)
        return outputs if isinstance(outputs, int) else as_declared(outputs, model.main.outputs)


def our_outcome(description: Path) -> tuple[circletool.Model, dict[str, np.ndarray]] | circletool.CircletoolError:
    try:
        case = read_case(description, description.parent)
        model = circletool.load(case.graph)
        # Arm's model holds a graph to this level unless it is told otherwise.
        for excess in level_findings(model, level_named("8k")):
            return circletool.InvalidModelError(str(excess))
        interpreter = circletool.Interpreter(model)
        outputs = interpreter.run(*as_declared(case.inputs, interpreter.inputs))
    except circletool.CircletoolError as error:
        return error
    return model, dict(zip(interpreter.output_names, outputs, strict=True))


def same(got: np.ndarray, want: np.ndarray) -> bool:
    return got.dtype == want.dtype and np.array_equal(got, want, equal_nan=True)


def require_close(name: str, got: np.ndarray, exact: np.ndarray, summed: bool) -> None:
    """Within one unit in the last place of the float64 result; a sum may also lose float32's precision on its terms."""
    with np.errstate(all="ignore"):
        rounded = exact.astype(got.dtype)
        allowed = np.abs(np.spacing(rounded)).astype(np.float64)
        if summed:
            allowed = allowed + 2.0**-20 * np.abs(exact).max(initial=16, where=np.isfinite(exact))
        close = (np.abs(got - exact) <= allowed) | (got == rounded) | (np.isnan(got) & np.isnan(exact))
    if not close.all():
        at = np.unravel_index(close.argmin(), close.shape)
        raise MismatchError(f"{name}{list(map(int, at))} is {got[at]}, but {exact[at]} in float64")


def compare_results(tools: Tools, description: Path, model: circletool.Model, ours: dict, theirs: dict) -> str:
    outputs = [tensor for tensor in model.main.outputs if tensor.name in theirs]
    typed = zip(outputs, as_declared(theirs, outputs), strict=True)
    differing = [tensor.name for tensor, want in typed if not same(ours[tensor.name], want)]
    if not differing:
        return "equal"
    kinds = {operator.kind for operator in model.main.operators}
    if kinds.isdisjoint(SUMMING | APPROXIMATE) or any(ours[name].dtype.kind != "f" for name in differing):
        raise MismatchError(f"{', '.join(differing)} must be equal, but is not")
    exact = tools.run(description, precise=True)
    if pads_for_non_finite_weights(model, description):
        # TOSA lets an implementation multiply the padding (tosa_extra_multiplies), and 0 times infinity is NaN.
        exact = {name: np.where(np.isnan(ours[name]), np.nan, exact[name]) for name in differing}
        agreement = "NaN from padding times infinite weights"
    else:
        agreement = "floats within their bound"
    for name in differing:
        require_close(name, ours[name], exact[name].reshape(ours[name].shape), summed=bool(kinds & SUMMING))
    return agreement


def pads_for_non_finite_weights(model: circletool.Model, description: Path) -> bool:
    inputs = read_case(description, description.parent).inputs
    padded = (op.inputs[1] for op in model.main.operators if "CONV" in op.kind and any(op.options.get("pad", ())))
    return any(not np.isfinite(w.values() if w.is_constant else inputs[w.name]).all() for w in padded)


def require_same_when_rewritten(tools: Tools, description: Path, model: circletool.Model, theirs: dict) -> None:
    for suffix in (".tosa", ".json"):
        model.save(graph := description.with_name(f"rewritten{suffix}"))
        again = tools.run(description, graph)
        if isinstance(again, int) or not all(same(again[name], want) for name, want in theirs.items()):
            raise MismatchError(f"the reference model does not give the same for our {suffix} file")


def check(tools: Tools, description: Path) -> str:
    """In what way the two agree."""
    theirs, ours = tools.run(description), our_outcome(description)
    must_fail = json.loads(description.read_text()).get("expected_failure")
    if isinstance(ours, circletool.InvalidModelError) and isinstance(theirs, int):
        return "refused by both"
    if isinstance(ours, NewerVersionError):
        return "valid only in TOSA 1.1"
    if isinstance(ours, circletool.InputError) and theirs == UNPREDICTABLE and not must_fail:
        return "unpredictable for both"
    if isinstance(ours, Exception) or isinstance(theirs, int):
        said = f"{type(ours).__name__}: {ours}" if isinstance(ours, Exception) else "ran"
        raise MismatchError(f"the reference model's status is {theirs if isinstance(theirs, int) else 0}; ours: {said}")
    agreement = compare_results(tools, description, *ours, theirs)
    require_same_when_rewritten(tools, description, ours[0], theirs)
    return agreement


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tools", type=Path, required=True, metavar="ENV", help="an environment with tosa-tools")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--most", type=int, default=12, help="cases for each operator, rank and type")
    parser.add_argument("--quick", action="store_true", help=f"a few cases of {QUICK_OPERATORS} operators, by the seed")
    parser.add_argument("--special", action="store_true", help="also extreme values, infinities and NaN")
    parser.add_argument("--cases", type=Path, help="keep the cases in this folder, or use those that it has")
    args = parser.parse_args()

    tools = Tools.at(args.tools)
    names = [kind.lower() for kind in (*TOSA.definitions, "CONST")]
    operators = random.Random(args.seed).sample(names, QUICK_OPERATORS) if args.quick else names
    tally = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.cases or Path(scratch)).resolve()
        if not any(folder.rglob(DESCRIPTION)):
            tools.generate(folder, args.seed, operators, 2 if args.quick else args.most, args.special)
        for description in sorted(folder.rglob(DESCRIPTION)):
            try:
                tally[check(tools, description)] += 1
            except MismatchError as mismatch:
                print(f"MISMATCH {description.parent.name}: {mismatch}", flush=True)
                tally["mismatched"] += 1
    print(f"{tally.total()} cases: " + ", ".join(f"{count} {outcome}" for outcome, count in tally.most_common()))
    return 1 if tally["mismatched"] or not tally else 0


if __name__ == "__main__":
    sys.exit(main())
