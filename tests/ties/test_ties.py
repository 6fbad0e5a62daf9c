"""Every requantizing operator against the recorded outputs of the runtimes."""

from collections import defaultdict

import pytest

import circletool
from circletool.numerics.runtimes import MICRO, MICRO_2026_08
from tests.ties import record
from tests.ties.settings import CASES

RECORD = record.read()
GROUPS = defaultdict(list)
for case_name in CASES:
    GROUPS["-".join(case_name.split()[:2])].append(case_name)
WITHOUT_ANSWER = {("micro-2026.08", "DIV int8 decimal")}
"""The wheel aborts on it, and the profile's float32 ratio gives other results than any other runtime's."""


def expected(profile, name):
    """Where a runtime has no answer, its profile must give that of the first runtime that has one."""
    return next((answers[name] for answers in (RECORD[profile], *RECORD.values()) if name in answers), None)


@pytest.mark.parametrize("group", GROUPS)
def test_outputs_equal_the_record(group):
    for name in GROUPS[group]:
        model, runs = CASES[name]()
        for profile in record.PROFILES:
            if (profile, name) in WITHOUT_ANSWER:
                continue
            interpreter = circletool.Interpreter(model, profile)
            got = record.flattened([interpreter.run(*arrays) for arrays in runs])
            assert got == expected(profile, name), f"{name}, {profile} numerics"


def test_the_record_tells_the_older_release_apart_in_every_operator_that_it_changes():
    changed = {kind for entry in MICRO_2026_08.overrides if entry not in MICRO.overrides for kind in entry.kinds}
    older = RECORD[MICRO_2026_08.name]
    assert {name.split()[0] for name, values in older.items() if values != RECORD["micro"][name]} == changed


def test_the_record_has_exactly_the_cases():
    assert {name for answers in RECORD.values() for name in answers} == set(CASES)


@pytest.mark.oracle
@pytest.mark.parametrize("oracle", record.DISTRIBUTIONS)
def test_the_record_is_what_the_wheel_gives(oracle):
    assert record.ask(oracle) == RECORD[record.installed_profile(oracle)]
