"""The deep differential run: random one-operator models, here and on the outside runtimes."""

import argparse
import sys
from collections import Counter
from itertools import cycle, groupby, islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.differential.compare import all_cases, compare

DRAWS_PER_CASE = 5
"""A draw that every runtime refuses proves nothing, so it does not count; this bounds the tries."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help="operators; all by default")
    parser.add_argument("--cases", type=int, default=200, help="compared cases per operator")
    parser.add_argument("--seed", type=int, default=1000, help="the first seed")
    parser.add_argument("--refusals", action="store_true", help="print why the runtimes refused")
    arguments = parser.parse_args()

    totals: Counter[str] = Counter()
    for kind, entries in groupby(all_cases(), key=lambda entry: entry[0]):
        if arguments.kinds and kind not in arguments.kinds:
            continue
        counts: Counter[str] = Counter()
        refusals, required, answered = {}, set(), set()
        variants = islice(cycle(variant for _, variant in entries), DRAWS_PER_CASE * arguments.cases)
        for seed, variant in enumerate(variants, start=arguments.seed):
            outcome = compare(kind, variant, seed)
            counts.update(outcome.compared, cases=bool(outcome.compared), mismatches=bool(outcome.mismatches))
            required |= {(oracle, variant) for oracle in outcome.required}
            answered |= {(oracle, variant) for oracle in outcome.compared}
            refusals |= {(variant, refusal[:6]): refusal for refusal in outcome.refusals}
            if outcome.mismatches and counts["mismatches"] <= 5:
                print(f"  MISMATCH {outcome.mismatches[0]}")
            if counts["cases"] == arguments.cases:
                break
        for (variant, _), refusal in sorted(refusals.items()) if arguments.refusals else ():
            print(f"  refused {variant}: {' '.join(refusal.split())[:200]}")
        for oracle, variant in sorted(required - answered):
            print(f"  UNANSWERED {kind} {variant}: {oracle} answered no draw")
        print(f"{kind}: {', '.join(f'{name} {count}' for name, count in sorted(counts.items()))}", flush=True)
        totals.update(counts, operators=1, short=counts["cases"] < arguments.cases, unanswered=len(required - answered))
    print(", ".join(f"{name} {count}" for name, count in sorted(totals.items())))
    return int(bool(totals["mismatches"] or totals["short"] or totals["unanswered"] or not totals["cases"]))


if __name__ == "__main__":
    sys.exit(main())
