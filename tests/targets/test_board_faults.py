from pathlib import Path

import pytest

import circletool
from circletool.targets.registry import TARGETS
from tests.targets.fault_cases import CASES

MANUAL = (Path(__file__).parents[2] / "docs" / "targets.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("target", "build", "code"), CASES.values(), ids=CASES)
def test_a_fault_is_found_only_where_the_kernel_has_it(target, build, code):
    model, _ = build()
    found = circletool.verify(circletool.load(model.to_bytes(TARGETS[target].formats[0])), target)
    assert [finding.code for finding in found] == [code] * bool(code)


def test_a_finding_says_what_happens_and_how_to_avoid_it():
    model, _ = CASES["groups-no-bias"][1]()
    finding = circletool.verify(model, "cmsis-nn-dsp")[-1]
    assert finding.severity == "error"
    assert finding.message.startswith("TFLite Micro with CMSIS-NN computes wrong results for a grouped convolution")
    assert finding.message.endswith("; add a bias of zeros")


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_the_manual_has_every_code_and_version(target):
    assert [rule.code for rule in target.rules if rule.code and f"`{rule.code}`" not in MANUAL] == []
    assert all(part in MANUAL for part in target.version.split(", "))


@pytest.mark.parametrize("target", ["cmsis-nn-dsp", "cmsis-nn-mve"])
def test_the_first_four_scratch_buffers_fail_the_assertion_of_fully_connected(target):
    b, scale = circletool.Builder("tflite"), circletool.Quantization(0.1)
    x = b.input("x", (1, 2, 4), "int8", scale)
    for _ in range(6):
        x = b.fully_connected(x, b.constant([[1] * 4] * 4, "int8", scale), keep_num_dims=True, quantization=scale)
    found = circletool.verify(b.build(x), target)
    assert [(each.operator, each.severity) for each in found] == [(index, "error") for index in range(4)]


@pytest.mark.parametrize(("length", "severity"), [(32, "warning"), (8, "error")])
def test_an_overrun_is_an_error_where_a_tensor_follows_the_scratch(length, severity):
    """The planner puts the scratch above larger tensors, and below those of its own size."""
    b = circletool.Builder("tflite")
    x = b.input("x", (1, 1, 1, length), "int8", circletool.Quantization(0.1))
    (finding,) = circletool.verify(b.build(b.softmax(x)), "esp-nn")
    assert (finding.code, finding.severity) == ("esp-nn-softmax-scratch", severity)
