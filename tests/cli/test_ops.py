import json

import pytest

from circletool.ops import CIRCLE, TOSA


@pytest.mark.parametrize(("format", "operators"), [("circle", CIRCLE), ("tosa", TOSA)])
def test_every_definition_is_listed(cli, format, operators):
    lines = cli("ops", "--format", format).out.splitlines()
    assert {line.split()[0] for line in lines if line} >= set(operators.definitions)
    assert max(map(len, lines)) <= 80


def test_tflite_lacks_the_operators_of_circle_alone(cli):
    document = json.loads(cli("ops", "--format", "tflite", "--json").out)
    kinds = {operator["kind"] for operator in document["operators"]}
    assert "CONV_2D" in kinds
    assert "INSTANCE_NORM" not in kinds
    assert "SKIP_GRAM" in document["left_out"]


def test_one_operator(cli):
    printed = cli("ops", "conv_2d", "call").out
    assert "bias (optional)" in printed
    assert "padding (SAME|VALID)" in printed
    assert "CALL\n  Left out" in printed


def test_a_misspelt_operator(cli):
    finished = cli("ops", "softmux")
    assert finished.status == 2
    assert "did you mean SOFTMAX" in finished.err
