"""Records what the installed wheels give for the cases of tests/ties. Other profiles' outputs are kept."""

import argparse
import sys
from pathlib import Path

from tosa_differential import Tools

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.ties import record
from tests.ties.settings import CASES


def ask_tosa(tools: Tools) -> dict[str, list[int]]:
    """The outputs of each TOSA case that the reference model computes."""
    answers = {}
    for name in record.TOSA_CASES:
        model, (arrays,) = CASES[name]()
        if isinstance(outputs := tools.results(model, arrays), list):
            answers[name] = record.flattened([outputs])
    return answers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--oracle", choices=record.DISTRIBUTIONS, help="record only this wheel")
    source.add_argument("--tosa-tools", type=Path, metavar="ENV", help="record only TOSA's reference model, from here")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the record differs")
    arguments = parser.parse_args()

    if arguments.tosa_tools:
        fresh = {record.TOSA: ask_tosa(Tools.at(arguments.tosa_tools))}
    else:
        oracles = [arguments.oracle] if arguments.oracle else record.DISTRIBUTIONS
        fresh = {record.installed_profile(oracle): record.ask(oracle) for oracle in oracles}
    recorded, changes = record.read(), 0
    for profile, answers in fresh.items():
        changed = sum(answers.get(name) != recorded[profile].get(name) for name in answers | recorded[profile])
        print(f"{profile}: {len(answers)} cases answered, {changed} unlike the record")
        changes += changed
    if arguments.check:
        return int(bool(changes))
    record.write(recorded | fresh)
    unanswered = set(CASES).difference(*(recorded | fresh).values())
    for name in sorted(unanswered):
        print(f"no runtime computes {name}", file=sys.stderr)
    return int(bool(unanswered))


if __name__ == "__main__":
    sys.exit(main())
