"""A quick, seeded sample of what scripts/fuzz.py does for hours."""

import random

import pytest

import circletool
from tests.fuzz.seeds import READERS
from tests.fuzz.targets import CHANGE_BYTES

MUTANTS = 300
# Each mutant of a log is diagnosed, which is slow.
FEWER_MUTANTS = {"board-log": 180}


def mutated(data, rng):
    result = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(result))
        result[at : at + 1] = rng.choice([rng.randbytes(1), rng.randbytes(1), b"\0", b"\xff", b"9"])
    return bytes(result[: rng.choice([len(result)] * 9 + [rng.randrange(len(result))])])


@pytest.mark.parametrize("reader", READERS)
def test_damaged_files_end_in_a_result_or_a_refusal(reader):
    target, make_seeds = READERS[reader]
    rng, seeds, faults = random.Random(0), make_seeds(), []
    circletool.limits.tensor_bytes, circletool.limits.loop_iterations = 2**22, 1000
    for number in range(FEWER_MUTANTS.get(reader, MUTANTS)):
        seed = rng.choice(seeds)
        try:
            target(rng.randbytes(CHANGE_BYTES) + seed[CHANGE_BYTES:] if reader == "fields" else mutated(seed, rng))
        except Exception as error:  # noqa: BLE001 - every other exception is what this test looks for
            faults.append(f"mutant {number}: {error!r}")
    assert faults == []
