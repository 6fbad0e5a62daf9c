#!/usr/bin/env python3
"""Compare circletool's verdicts on float results with those of Arm's tosa_verify.

    python -m venv ENV && ENV/bin/pip install tosa-tools
    python scripts/check_compliance.py --tools ENV

For each case from Arm's generator, both judge circletool's results, those of Arm's model, and planted ones: the last
value that circletool accepts at a random place and the first that it refuses, zero, NaN, infinity, and for dot products
errors in every element. No valid graph may be called invalid. Arm's tools then run what testgen writes for
every fourth case.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from tosa_differential import MismatchError, Tools

import circletool
from circletool import testing
from circletool.formats.tosa.conformance import DESCRIPTION, as_declared, as_stored
from circletool.testing.compliance.checks import violation
from circletool.testing.compliance.float64 import references
from circletool.testing.tosa_folders import read_folder

FLOATS = "--tosa-version 1.0 --target-dtype fp32 fp16 bf16 fp8e4m3 fp8e5m2"
# The generator makes a dot product's test only if it has 1,000 results.
FULL = (
    "--tensor-dim-range 1,7 --fp-values-range=-4,4 --max-resize-output-dim 24 --maximum-tests 2",
    f"{FLOATS} --filter (matmul|avg_pool2d|reduce_sum|r?fft2d)$ --tensor-dim-range 6,20 --maximum-tests 6",
    f"{FLOATS} --filter (conv2d|depthwise_conv2d|transpose_conv2d|conv3d|reduce_product|r?fft2d|reduce_sum) "
    "--tensor-dim-range 8,17 --conv-kernel 2,3 1,2,2 --maximum-tests 2",
)
QUICK = (
    "--filter (add|cast|clamp|exp|pow|reduce_product|sin)$ --target-dtype fp32 bf16 --target-rank 2 "
    "--tensor-dim-range 2,7 --fp-values-range=-4,4 --maximum-tests 1",
    "--tosa-version 1.0 --filter (conv2d|matmul)$ --conv-kernel 2,3 --target-dtype fp16 "
    "--tensor-dim-range 11,16 --maximum-tests 2",
)
RAN = ("equal integers", "floats judged alike")
SPECIAL_VALUES = "_fs"
"""Such sums have a mode of their own, which testgen does not write."""


def run(command: list) -> int:
    # With a debugger on its PATH, a failing tool waits for a backtrace.
    return subprocess.run(list(map(str, command)), capture_output=True, env={"PATH": ""}, timeout=120).returncode


def arms_results(tools: Tools, description: Path, stem: str, precise: bool) -> list[Path]:
    """The files of a run of Arm's model, which are kept. It writes each result's bounds beside it."""
    fields = json.loads(description.read_text())
    files = [description.with_name(f"{stem}-{index}.npy") for index in range(len(fields["ofm_name"]))]
    if not files[-1].exists():
        changed = description.with_name(f"{stem}.json")
        changed.write_text(json.dumps(fields | {"ofm_file": [file.name for file in files]}))
        if status := run(
            [tools.package / "bin/tosa_reference_model", "--test_desc", changed, "--precise_mode", +precise]
        ):
            raise MismatchError(f"circletool runs it, but the status of Arm's model is {status}")
    return files


def arm_accepts(tools: Tools, description: Path, name: str, precise: Path, result: np.ndarray) -> bool:
    np.save(planted := description.with_name("planted.npy"), as_stored(result))
    command = [tools.package / "bin/tosa_verify", "--test_desc", description, "--ofm_name", name]
    command += ["--imp_result_file", planted, "--ref_result_file", precise]
    bounds = precise.with_name(f"bounds_{precise.name}")
    return run(command + (["--bnd_result_file", bounds] if bounds.exists() else [])) == 0


def edge(make: Callable[[int], np.ndarray], far: int, accepts: Callable[[np.ndarray], bool]) -> list[np.ndarray]:
    """The results on both sides of the bound, between `make(0)` and `make(far)`."""
    near = 0
    if not accepts(make(far)):
        while abs(far - near) > 1:
            middle = (near + far) // 2
            near, far = (middle, far) if accepts(make(middle)) else (near, middle)
    return [make(near), make(far)]


def planted(right: np.ndarray, mode: str, accepts: Callable, rng: np.random.Generator) -> Iterator[np.ndarray]:
    bits, place = np.dtype(f"u{right.itemsize}"), rng.integers(right.size)
    size = int(right.view(bits).flat[place]) % 2 ** (8 * right.itemsize - 1)

    def with_value(value: float, at: int = place) -> np.ndarray:
        (changed := right.copy()).flat[at] = value
        return changed

    def moved(steps: int) -> np.ndarray:
        (changed := right.copy()).view(bits).flat[place] = int(right.view(bits).flat[place]) + steps
        return changed

    yield from edge(moved, 2 ** (8 * right.itemsize - 1) - 1 - size, accepts)
    yield from edge(moved, -size, accepts)
    wide = right.astype(np.float64)
    yield with_value(0, np.argmin(np.where(np.abs(wide) > 0, np.abs(wide), np.inf)))
    yield with_value(rng.choice([np.nan, np.inf, -wide.flat[place]]))
    if mode == "DOT_PRODUCT":
        for signs in (1, rng.choice([-1, 1], right.shape)):
            error = signs * np.abs(wide).max()
            yield from edge(lambda n, e=error: (wide + e * 2.0 ** (n / 32 - 40)).astype(right.dtype), 1600, accepts)


def check(tools: Tools, description: Path, verdicts: Counter) -> str:
    (case,) = testing.load_cases(description)
    result = case.run(level="8k")
    if result.status == "failed":
        raise MismatchError(result.message)
    if result.status == "passed" and case.negative:
        return "invalid and refused"
    if "no expected results" not in result.message:
        return "skipped"
    contents, outputs = read_folder(description, description.parent), case.model.main.outputs
    ours = circletool.Interpreter(case.model).run(*case.inputs)
    names = json.loads(description.read_text())["ofm_name"]
    theirs = as_declared(
        dict(zip(names, map(np.load, arms_results(tools, description, "arm", False)), strict=True)), outputs
    )
    for position, (mine, other) in enumerate(zip(ours, theirs, strict=True)):
        if position not in contents.bounds and not np.array_equal(mine, other):
            raise MismatchError("the integer results differ")
    if not contents.bounds:
        return "equal integers"
    precise = dict(zip(names, arms_results(tools, description, "precise", True), strict=True))
    rng = np.random.default_rng(zlib.crc32(case.name.encode()))
    for position, reference in references(case.model, case.inputs, contents.bounds).items():
        bound, name = contents.bounds[position], outputs[position].name

        def accepts(values: np.ndarray, reference=reference, bound=bound) -> bool:
            return violation(values, reference, bound) is None

        if fault := violation(ours[position], reference, bound):
            raise MismatchError(f"circletool's own result: {fault}")
        right = np.array(ours[position], order="C")
        candidates = {x.tobytes(): x for x in (right, theirs[position], *planted(right, bound.mode, accepts, rng))}
        for values in candidates.values():
            if (accepted := accepts(values)) != arm_accepts(tools, description, name, precise[name], values):
                raise MismatchError(f"Arm's verdict differs from: {violation(values, reference, bound) or 'accepted'}")
            verdicts[bound.mode, accepted] += 1
    return "floats judged alike"


def check_testgen(tools: Tools, description: Path, scratch: Path) -> None:
    """Arm's model runs both forms of the graph, and both verifiers accept its results and the golden ones."""
    (source,) = testing.load_cases(description)
    (case,) = testing.generate_cases(source.model, source.inputs, name=source.name)
    folder = case.save(scratch, "tosa")[0].parent
    fields = json.loads((folder / DESCRIPTION).read_text())
    model = [tools.package / "bin/tosa_reference_model", "--operator_fbs", tools.package / "bin/tosa.fbs"]
    for graph in ([], ["--tosa_file", folder / "test.json"]):
        if run([*model, "--test_desc", folder / DESCRIPTION, *graph]):
            raise MismatchError("Arm's model does not run the folder that testgen wrote")
    (saved,) = testing.load_cases(folder)
    precise = arms_results(tools, folder / DESCRIPTION, "precise", True)
    for name, file, golden in zip(fields["ofm_name"], precise, saved.expected, strict=True):
        if "meta" in fields and not arm_accepts(tools, folder / DESCRIPTION, name, file, golden):
            raise MismatchError("tosa_verify refuses the result that testgen wrote")
    if (result := saved.run(written=True)).status != "passed":
        raise MismatchError(f"after Arm's model ran the folder that testgen wrote: {result.message}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tools", type=Path, required=True, metavar="ENV", help="an environment with tosa-tools")
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="a few cases of nine operators")
    parser.add_argument("--cases", type=Path, help="keep the cases in this folder, or use those that it has")
    args = parser.parse_args()

    tools, tally, verdicts = Tools.at(args.tools), Counter(), Counter()
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        folder = (args.cases or Path(scratch, "cases")).resolve()
        for index, options in enumerate(() if any(folder.rglob(DESCRIPTION)) else QUICK if args.quick else FULL):
            command = [
                args.tools / "bin/tosa_verif_build_tests",
                "-o",
                folder / str(index),
                "--seed",
                args.seed + index,
            ]
            command += ["--test-selection-criteria", "default", *options.split()]
            subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
        for description in sorted(folder.rglob(DESCRIPTION)):
            try:
                outcome = check(tools, description, verdicts)
                if outcome in RAN and tally[outcome] % 4 == 0 and SPECIAL_VALUES not in description.parent.name:
                    check_testgen(tools, description, Path(scratch, "written"))
                    verdicts["testgen"] += 1
            except MismatchError as mismatch:
                print(f"MISMATCH {description.parent.name}: {mismatch}", flush=True)
                outcome = "mismatched"
            tally[outcome] += 1
    print(f"{tally.total()} cases: " + ", ".join(f"{count} {outcome}" for outcome, count in tally.most_common()))
    print(f"{verdicts.pop('testgen', 0)} folders from testgen run on Arm's model")
    for mode in sorted({mode for mode, _ in verdicts}):
        print(f"{mode}: both accept {verdicts[mode, True]} results and refuse {verdicts[mode, False]}")
    return 1 if tally["mismatched"] or not verdicts else 0


if __name__ == "__main__":
    sys.exit(main())
