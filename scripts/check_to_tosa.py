"""Convert models to TOSA, and run the written files on Arm's reference model.

The corpus models must give the outputs that their cases record from TFLite Micro. Drawn graphs and the rounding ties of
tests/ties must give what the `micro` numerics give for the original.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tosa_differential import Tools

sys.path.insert(0, str(Path(__file__).parent.parent))

import circletool
from circletool import Interpreter, Model, UnsupportedError
from tests.transforms.to_tosa.cases import drawn_cases, random_graph, tie_cases

CORPUS = Path(__file__).parents[2] / "shared/corpus"
LEAST_CONVERTED = {"mlperf-tiny": 1.0, "tflm-models": 0.9}
"""Of the models without state."""
ACCELERATORS = ("ethos-u55-128", "ethos-u65-256", "ethos-u85-256")


@dataclass
class Case:
    name: str
    model: Model
    inputs: list[np.ndarray]
    outputs: list[np.ndarray] | None = None
    atol: float = 1e-4
    rtol: float = 1e-4


def corpus_cases(suite: str) -> Iterator[Case]:
    for path in sorted(CORPUS.glob(f"{suite}/*/case.json")):
        fields = json.loads(path.read_text())
        model = circletool.load(path.parent / fields["model"])
        if not any(tensor.is_variable for tensor in model.main.tensors):
            expected = next(fields["expect"][key] for key in ("micro", "any", "litert") if key in fields["expect"])
            inputs, outputs = (
                [arrays[f"0.{position}"] for position in range(len(tensors))]
                for arrays, tensors in (
                    (np.load(path.parent / fields["inputs"]), model.main.inputs),
                    (np.load(path.parent / expected), model.main.outputs),
                )
            )
            yield Case(path.parent.name, model, inputs, outputs, fields.get("atol", 0), fields.get("rtol", 0))


def check(tools: Tools, case: Case) -> str:
    try:
        converted = case.model.to_tosa()
    except UnsupportedError:
        return "refused"
    if isinstance(results := tools.results(converted, case.inputs), int):
        return f"WRONG: the reference model's status is {results}"
    for got, want in zip(results, case.outputs or Interpreter(case.model).run(*case.inputs), strict=True):
        atol, rtol = (case.atol, case.rtol) if want.dtype.kind == "f" else (0, 0)
        if want.dtype == np.float16:
            atol = rtol = 1e-2
        if got.size != want.size or not np.allclose(got.ravel(), want.ravel(), rtol, atol, equal_nan=True):
            return "WRONG: the results differ"
    return "agree"


def compile_with_vela(vela: Path, case: Case, accelerator: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        case.model.save(path := Path(folder, "model.tosa"))
        command = [vela, path, "--accelerator-config", accelerator, "--output-dir", folder]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        return f"WRONG: {(finished.stderr.strip() or finished.stdout.strip()).splitlines()[-1]}"
    return "all on the NPU" if "CPU operators = 0 " in finished.stdout else "WRONG: not all on the NPU"


def report(title: str, outcomes: dict[str, str]) -> bool:
    """Print them, and say whether all is well."""
    wrong = {name: outcome for name, outcome in outcomes.items() if outcome.startswith("WRONG")}
    tally = Counter("wrong" if name in wrong else outcome for name, outcome in outcomes.items())
    print(f"{title}: " + ", ".join(f"{count} {outcome}" for outcome, count in tally.most_common()), flush=True)
    for name, outcome in wrong.items():
        print(f"  {name}: {outcome}")
    return bool(outcomes) and not wrong and 1 - tally["refused"] / len(outcomes) >= LEAST_CONVERTED.get(title, 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=Path, metavar="ENV", help="an environment with tosa-tools")
    parser.add_argument("--vela", type=Path, help="compile the int8 corpus models with this program")
    parser.add_argument("--accelerator", action="append", choices=ACCELERATORS, help="for Vela; all by default")
    parser.add_argument("--draws", type=int, default=1, help="for each operator and type; 20 times as many graphs")
    arguments, passed = parser.parse_args(), []
    warnings.simplefilter("ignore", circletool.CircletoolWarning)

    suites = {suite: list(corpus_cases(suite)) for suite in LEAST_CONVERTED}
    if arguments.vela:
        int8 = [case for cases in suites.values() for case in cases if case.inputs[0].dtype == np.int8]
        for accelerator in arguments.accelerator or ACCELERATORS:
            outcomes = {case.name: compile_with_vela(arguments.vela, case, accelerator) for case in int8}
            passed.append(report(f"Vela, {accelerator}", outcomes))
    if arguments.tools:
        tools, seeds = Tools.at(arguments.tools), range(arguments.draws)
        graphs = [(seed, dtype) for seed in range(20 * arguments.draws) for dtype in ("int8", "int16")]
        suites["rounding ties"] = [Case(*case) for case in tie_cases()]
        suites["one operator"] = [Case(*case) for case in drawn_cases(seeds)]
        suites["random graphs"] = [Case(f"{dtype} {seed}", *random_graph(seed, dtype)) for seed, dtype in graphs]
        passed += [report(title, {case.name: check(tools, case) for case in cases}) for title, cases in suites.items()]
    return int(not (passed and all(passed)))


if __name__ == "__main__":
    sys.exit(main())
