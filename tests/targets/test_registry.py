"""A further numerics profile or target is one more record, and everything else takes it as it is."""

import json
from dataclasses import replace

import numpy as np
import pytest

import circletool
from circletool.numerics.fixed_point import Rounding
from circletool.numerics.runtimes import MICRO, RUNTIMES, override
from circletool.targets.registry import TARGETS
from circletool.targets.rules import Rule
from tests.support.device import X, device_layers, network

MODEL = network()
SINGLE_CONV = override("CONV_2D", rounding=Rounding.SINGLE)
PROFILE = replace(MICRO, name="made-up", title="MadeUp", overrides=(*MICRO.overrides, SINGLE_CONV))
DUMP = device_layers({0: {"rounding": "single"}, 1: {"rounding": "single"}})


@pytest.fixture(autouse=True)
def made_up(monkeypatch):
    micro = TARGETS["micro"]
    rule = Rule("CONV_2D", "wrong results", "a kernel of 3 rows", lambda u: u.window[0].kernel == 3)
    target = replace(micro, name="made-up", title="MadeUp", numerics=PROFILE, rules=(*micro.rules, rule))
    monkeypatch.setitem(RUNTIMES, "made-up", PROFILE)
    monkeypatch.setitem(TARGETS, "made-up", target)


def test_compare_names_a_third_profile_as_an_explanation():
    first = circletool.compare(MODEL, DUMP, [X]).first_difference
    assert first.cause_codes == ["rounding"]
    assert "the arithmetic of MadeUp's reference kernel" in [one.description for one in first.explanations]


def test_a_third_profile_matches_a_device_that_rounds_like_it():
    assert circletool.compare(MODEL, DUMP, [X], numerics="made-up").first_difference is None
    scores = circletool.Interpreter(MODEL, "made-up").run_batch(X[None])[0][0]
    np.testing.assert_array_equal(scores, DUMP["scores"])


@pytest.mark.parametrize(("ours", "theirs"), [("made-up", "micro"), ("micro", "Made-Up")])
def test_a_third_profile_is_compared_from_either_side(ours, theirs, tmp_path):
    result = circletool.compare(MODEL, theirs, [X], numerics=ours)
    document = json.loads(json.dumps(result.to_json()))
    assert document["first_difference"]["cause_codes"] == ["rounding"]
    codes = {bool(layer["new_mismatches"]): layer["cause_codes"] for layer in document["layers"]}
    assert codes == {False: [], True: ["rounding"]}
    result.write_case(tmp_path)
    assert circletool.testing.load_cases(tmp_path)[0].run(numerics=ours).status == "passed"


def test_a_target_that_builds_on_micro_has_its_findings_and_its_own():
    inherited = [finding.message.replace("TFLite Micro", "MadeUp") for finding in circletool.verify(MODEL, "micro")]
    found = [finding.message for finding in circletool.verify(MODEL, "made_up")]
    assert found == [*inherited, *["MadeUp computes wrong results for a kernel of 3 rows"] * 2]


def test_every_target_has_a_registered_profile_and_kernels():
    for name, target in TARGETS.items():
        assert (target.name, RUNTIMES[target.numerics.name]) == (name, target.numerics)
        assert "CONV_2D" in target.support()
