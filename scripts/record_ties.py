"""Records what the installed wheels give for the cases of tests/ties. Other profiles' outputs are kept."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.ties import record
from tests.ties.cases import CASES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--oracle", choices=record.DISTRIBUTIONS, help="record only this wheel")
    chosen = parser.parse_args().oracle

    recorded = record.read()
    for oracle in [chosen] if chosen else record.DISTRIBUTIONS:
        profile = record.installed_profile(oracle)
        recorded[profile] = record.ask(oracle)
        print(f"{profile}: {len(recorded[profile])} of {len(CASES)} cases")
    record.write(recorded)
    unanswered = set(CASES).difference(*recorded.values())
    for name in sorted(unanswered):
        print(f"no runtime computes {name}", file=sys.stderr)
    return int(bool(unanswered))


if __name__ == "__main__":
    sys.exit(main())
