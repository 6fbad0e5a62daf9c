"""Hold `verify --target` and the interpreter to the wheels, on random graphs and on unusual scales."""

import argparse
import sys
from collections import Counter
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.differential.graphs import TYPES, draw_graph
from tests.differential.scales import changed_cases, quantized_cases
from tests.differential.verdicts import judge


def graphs(seeds, _target):
    for seed, dtype in product(seeds, TYPES):
        yield f"{dtype} seed {seed}", *draw_graph(dtype, seed)


def scales(seeds, target):
    for seed, (kind, variant) in product(seeds, quantized_cases()):
        yield from changed_cases(kind, variant, seed, target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", choices=["graphs", "scales"])
    parser.add_argument("--draws", type=int, default=1, help="for each type, or each operator and type")
    parser.add_argument("--seed", type=int, default=1000, help="the first seed")
    arguments = parser.parse_args()
    seeds, counts = range(arguments.seed, arguments.seed + arguments.draws), Counter()
    for target in ("micro", "litert"):
        for name, model, steps in {"graphs": graphs, "scales": scales}[arguments.models](seeds, target):
            outcome, fault = judge(model, steps, target)
            counts.update([f"{target} {outcome}"], faults=bool(fault))
            if fault:
                print(f"{name}, {target}: {fault}", flush=True)
    print(", ".join(f"{name} {count}" for name, count in sorted(counts.items())))
    return int(bool(counts["faults"]) or not counts)


if __name__ == "__main__":
    sys.exit(main())
