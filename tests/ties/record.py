"""The outputs that the runtimes' wheels gave for the tie cases, and the text file that keeps them."""

from collections import defaultdict
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tests.support.older_release import OLDER_PROFILE, OLDER_WHEEL, later_fix
from tests.support.oracles import OracleRefusedError, run_oracle
from tests.ties import circle_cases, ratio_cases, recurrent_cases, tosa_cases  # noqa: F401 - they register the cases
from tests.ties.settings import CASES, WRONG_RESULTS

PATH = Path(__file__).with_name("record.txt")
DISTRIBUTIONS = {"micro": "tflite-micro", "litert": "ai-edge-litert"}
PROFILES = {
    "micro": ("micro", "0.dev20261023182759"),
    "litert": ("litert", "2.4.1"),
    OLDER_PROFILE: ("micro", OLDER_WHEEL),
}
"""Each numerics profile's oracle and the version of its wheel.

To add a profile, give it a line here and run scripts/record_ties.py in an environment that has its wheel.
"""
TOSA = "tosa"
"""The record's name for TOSA's reference model. Every profile must give its outputs."""
TOSA_CASES = [name for name in CASES if name.startswith("tosa.")]
_HEADER = """\
# Written by scripts/record_ties.py. Each line is: case | numerics profiles | the outputs that their wheels gave.
# A profile is absent where its runtime refuses the case or computes wrong results.
"""


def installed_profile(oracle):
    """The profile that the installed wheel of this oracle defines."""
    installed = version(DISTRIBUTIONS[oracle])
    for profile, wheel in PROFILES.items():
        if wheel == (oracle, installed):
            return profile
    raise LookupError(f"no numerics profile is recorded from {DISTRIBUTIONS[oracle]} {installed}")


def flattened(runs):
    """The outputs of every run as one list of integers."""
    return np.concatenate([output.ravel() for outputs in runs for output in outputs]).astype(np.int64).tolist()


def ask(oracle):
    """The outputs of each case that this oracle computes."""
    answers, is_older = {}, installed_profile(oracle) == OLDER_PROFILE
    for name, build in CASES.items():
        if name not in TOSA_CASES and WRONG_RESULTS[name] != oracle:
            model, runs = build()
            if is_older and later_fix(model):
                continue
            with suppress(OracleRefusedError):
                answers[name] = flattened(run_oracle(oracle, model, *runs))
    return answers


def read():
    """Profile to case to outputs."""
    record = {profile: {} for profile in (*PROFILES, TOSA)}
    for line in PATH.read_text().splitlines():
        if not line.startswith("#"):
            name, profiles, values = line.split(" | ")
            for profile in profiles.split():
                record[profile][name] = [int(value) for value in values.split()]
    return record


def write(record):
    lines = []
    for name in sorted(CASES):
        profiles_by_values = defaultdict(list)
        for profile, answers in record.items():
            if name in answers:
                profiles_by_values[" ".join(map(str, answers[name]))].append(profile)
        lines += [f"{name} | {' '.join(profiles)} | {values}\n" for values, profiles in profiles_by_values.items()]
    PATH.write_text(_HEADER + "".join(lines))
