import numpy as np
import pytest

import circletool
from circletool import InvalidModelError, Quantization
from tests.support.models import Value, const, one_operator, quantized, run_one
from tests.support.moved_values import assert_gives, counting


@pytest.mark.parametrize(
    ("kind", "shape", "operands", "options", "want"),
    [
        pytest.param("RESHAPE", (2, 3), [[-1, 2]], {}, (3, 2), id="free-size"),
        pytest.param("RESHAPE", (2, 3), [], {"new_shape": [6]}, (6,), id="option"),
        pytest.param("RESHAPE", (2, 3), [[1, 6]], {"new_shape": [6]}, (1, 6), id="input-beats-option"),
        pytest.param("RESHAPE", (1, 1), [], {"new_shape": [0]}, (), id="old-spelling-of-a-scalar"),
        pytest.param("RESHAPE", (0, 6), [[0, 2, -1]], {}, (0, 2, 3), id="empty-with-a-free-size"),
        pytest.param("RESHAPE", (2, 3), [np.int32([3, 2])], {}, (3, 2), id="shape-from-the-run"),
        pytest.param("SQUEEZE", (1, 2, 1), [], {}, (2,), id="squeeze-all"),
        pytest.param("SQUEEZE", (1, 2, 1), [], {"squeeze_dims": [-1]}, (1, 2), id="squeeze-one"),
        pytest.param("EXPAND_DIMS", (2, 3), [-1], {}, (2, 3, 1), id="expand-last"),
        pytest.param("EXPAND_DIMS", (), [0], {}, (1,), id="expand-a-scalar"),
    ],
)
def test_elements_keep_their_order(kind, shape, operands, options, want):
    stated = {"shape": want} if any(isinstance(x, np.ndarray) for x in operands) else {}
    assert_gives(counting(*want), kind, counting(*shape), *operands, **options, **stated)


def test_transpose():
    assert_gives([[0, 3], [1, 4], [2, 5]], "TRANSPOSE", counting(2, 3), [-1, 0])
    assert_gives(7, "TRANSPOSE", np.array(7, np.int32), const([], dtype="int32"))


def test_describing_a_tensor():
    assert_gives(np.int64([2, 0, 3]), "SHAPE", counting(2, 0, 3), out_type="INT64")
    assert_gives(3, "RANK", counting(2, 0, 3))
    assert_gives([4, 0, 3], "BROADCAST_ARGS", [4, 1, 3], [0, 1])


@pytest.mark.parametrize(
    ("kind", "operands", "options", "fault"),
    [
        ("RESHAPE", [[4, -1]], {}, r"int32\[2,3\] cannot take the shape \[4, -1\]"),
        ("RESHAPE", [[-1, -1]], {}, "at most one -1"),
        ("SQUEEZE", [], {"squeeze_dims": [0]}, "its size is not 1"),
        ("EXPAND_DIMS", [3], {}, "axis 3 is out of range"),
        ("TRANSPOSE", [[1, -1]], {}, "repeats an axis"),
    ],
)
def test_refusals(kind, operands, options, fault):
    with pytest.raises(InvalidModelError, match=fault):
        run_one(kind, counting(2, 3), *operands, **options)


def test_scales_per_channel_are_not_carried_to_other_axes():
    x = Value(counting(2, 3, dtype="int8"), Quantization([1, 2]))
    with pytest.raises(InvalidModelError, match="the result's quantization must be given"):
        run_one("TRANSPOSE", x, const([1, 0]))


def test_a_copy_that_changes_the_scale_is_a_finding():
    model, _ = one_operator("RESHAPE", quantized(counting(4, dtype="int8"), 0.5), [2, 2])
    model.main.outputs[0].quantization = Quantization(0.25)
    assert any("is copied unchanged" in str(finding) for finding in circletool.verify(model))
