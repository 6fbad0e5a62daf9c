"""Drawn layers whose weights or bias are inputs of the graph, as on-device training and attention have them."""

import numpy as np
import pytest

import circletool
from circletool import Interpreter
from tests.differential.compare import all_cases, draw_case

KINDS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "BATCH_MATMUL", "PRELU")


def with_constants_fed(data, arrays):
    """Each constant of the last operator becomes an input in turn, with the arrays that give the same results."""
    for position, tensor in enumerate(circletool.load(data).main.operators[-1].inputs):
        if tensor and tensor.is_constant and not tensor.sparsity:
            model = circletool.load(data)
            fed = model.main.operators[-1].inputs[position]
            fed.data = None
            model.main.inputs.append(fed)
            yield model, [*arrays, tensor.values()]


@pytest.mark.filterwarnings("ignore::circletool.CircletoolWarning")
@pytest.mark.parametrize(("kind", "variant"), [case for case in all_cases() if case[0] in KINDS])
def test_weights_can_be_inputs(kind, variant):
    draw, constant, steps = draw_case(kind, variant, 4)
    (want,) = Interpreter(constant).run(*steps[0])
    for model, arrays in with_constants_fed(constant.to_bytes(), steps[0]):
        assert not [finding for finding in circletool.verify(model) if finding.severity == "error"]
        (got,) = Interpreter(circletool.optimize(model)).run(*arrays)
        np.testing.assert_allclose(got, want, draw.rtol, draw.atol, strict=True)
        assert not circletool.compare(model, "micro", arrays).first_difference
        assert circletool.plan(model).arena_bytes > 0
