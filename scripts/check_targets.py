"""Check `verify --target` and `plan` against the TFLite Micro and LiteRT wheels, on the corpus or on random models."""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))

import circletool
from circletool import CircletoolError
from scripts.probe_targets import observe
from tests.differential.compare import all_cases, draw_case
from tests.support.arena import micro_arena

FOREWARNED = ("target-aborts", "target-differs")
"""Warnings for what happens only with some data."""


def corpus_models(corpus):
    for path in sorted(corpus.glob("*/*/case.json")):
        case = json.loads(path.read_text())
        if "reject" not in case and "inputs" in case and Path(case["model"]).suffix in (".tflite", ".circle"):
            model = circletool.load(path.with_name(case["model"]))
            with np.load(path.with_name(case["inputs"])) as arrays:
                yield path.parent.name, model, [[arrays[f"0.{position}"] for position in range(len(model.main.inputs))]]


def drawn_models(kinds, seeds):
    for kind, variant in all_cases():
        for seed in seeds if not kinds or kind in kinds else ():
            yield f"{kind} {variant} seed {seed}", *draw_case(kind, variant, seed)[1:]


def disagreements(model, steps, targets, counts, lucky):
    """A model that the wheel runs rightly must have no error, and any other must have one.

    If `lucky`, the model is so small that a kernel that is wrong for it can be right by chance.
    """
    for target in targets:
        outcome, reason = observe(target, model, steps)
        findings = circletool.verify(model, target)
        errors = [finding for finding in findings if finding.severity == "error"]
        counts[f"{target} {outcome or 'not compared'}"] += 1
        if outcome == "runs" and any(not (lucky and finding.code == "target-wrong") for finding in errors):
            yield f"{target} runs it, but verify says: {errors[0]}"
        elif outcome in ("refuses", "wrong") and not errors and not any(f.code in FOREWARNED for f in findings):
            yield f"{target}: {outcome}, and verify finds no error {[finding.code for finding in findings]}: {reason}"
        if (target, outcome) == ("micro", "runs") and not (plan := circletool.plan(model)).caveats:
            head, tail = micro_arena(model)
            counts["arenas"] += 1
            if (head, tail) != (predicted := (plan.used_bytes - plan.tail_bytes, plan.tail_bytes)):
                yield f"the head and the tail are {head, tail} bytes, not {predicted}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help="with --draws, the operators; all by default")
    parser.add_argument("--corpus", type=Path, default=Path(__file__).parents[2] / "shared/corpus")
    parser.add_argument("--target", action="append", choices=["micro", "litert"], help="both by default")
    parser.add_argument("--draws", type=int, help="random models for each operator and type, in place of the corpus")
    parser.add_argument("--seed", type=int, default=1000, help="the first seed")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + (arguments.draws or 0))
    counts = Counter()
    for name, model, steps in drawn_models(arguments.kinds, seeds) if seeds else corpus_models(arguments.corpus):
        try:
            model = circletool.load(model.to_bytes("tflite"))
        except CircletoolError:
            counts["not tflite"] += 1
            continue
        if [array.shape for array in steps[0]] != [tensor.shape for tensor in model.main.inputs]:
            counts["resized, so left out"] += 1
            continue
        counts["models"] += 1
        for disagreement in disagreements(model, steps, arguments.target or ("micro", "litert"), counts, bool(seeds)):
            counts["disagreements"] += 1
            print(f"{name}: {disagreement}", flush=True)
    print(", ".join(f"{name} {count}" for name, count in sorted(counts.items())))
    return int(bool(counts["disagreements"]) or not counts["models"])


if __name__ == "__main__":
    sys.exit(main())
