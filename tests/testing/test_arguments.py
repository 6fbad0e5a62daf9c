import numpy as np
import pytest

from circletool import InputError, Interpreter, testing
from tests.support.models import one_operator

MODEL, (X,) = one_operator("ABS", np.float32([1, -2]))
(CASE,) = testing.generate_cases(MODEL)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: testing.load_cases(["dir"]), "a path must be one str or Path, got list"),
        (testing.load_cases, "give the files or folders"),
        (lambda: testing.assert_close([1, 2], [1, 3], quantization=0.5), r"Quantization\(scale\) .* got float"),
        (lambda: testing.assert_close([1, [2]], [1, 3]), "actual has rows of unequal length"),
        (lambda: testing.assert_close(X, X, atol="1"), "atol must be a number, got str"),
        (lambda: testing.seeded_inputs(MODEL), "must be an Interpreter, got Model"),
        (lambda: testing.seeded_inputs(Interpreter(MODEL), 0.5), "the seed must be an integer"),
        (lambda: testing.generate_cases(MODEL, X), "inputs must be a list"),
        (lambda: testing.generate_cases(MODEL, name=None), "name must be a str"),
        (lambda: testing.operator_case("model.circle", 0, {}), "load"),
        (lambda: testing.operator_case(MODEL, "ABS", {}), "index must be"),
        (lambda: testing.operator_case(MODEL, 1, {}), "operator 1"),
        (lambda: testing.operator_case(MODEL, 0, [X]), "layers must be"),
        (lambda: testing.operator_case(MODEL, 0, {}), "reads tensor 0, which is not in layers"),
        (lambda: CASE.check(X), "outputs must be a list"),
        (lambda: CASE.check([[1, [2]]]), "rows of unequal length"),
        (lambda: CASE.save(None), "a path must be"),
    ],
)
def test_a_mistake_is_an_input_error(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
