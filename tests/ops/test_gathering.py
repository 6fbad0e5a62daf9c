import numpy as np
import pytest

import circletool
from circletool import DType, InputError, InvalidModelError
from circletool.ir import Tensor
from tests.support.models import const, one_operator, run_one
from tests.support.moved_values import assert_gives, counting, strings


@pytest.mark.parametrize(
    ("indices", "options", "want"),
    [
        pytest.param([1, 1], {}, [[3, 4, 5], [3, 4, 5]], id="rows"),
        pytest.param(2, {"axis": -1}, [2, 5], id="a-scalar-drops-the-axis"),
        pytest.param([[2, 0], [1, 1]], {"axis": 1, "batch_dims": 1}, [[2, 0], [4, 4]], id="batch"),
        pytest.param([[2], [1]], {"axis": 1, "batch_dims": -1}, [[2], [4]], id="batch-from-the-end"),
        pytest.param(counting(0), {}, counting(0, 3), id="nothing"),
    ],
)
def test_gather(indices, options, want):
    assert_gives(want, "GATHER", counting(2, 3), np.asarray(indices, np.int32), **options)


def test_gather_from_tables_of_other_kinds():
    assert_gives(np.array(b"bc", object), "GATHER", const(strings(b"a", b"bc")), np.array(1, np.int32))
    assert_gives(np.int8([7, -8]), "GATHER", const([-8, 0, 7], dtype="int4"), np.int16([2, 0]))


def test_gather_decodes_a_ggml_table():
    blocks = b"".join(np.float16(scale).tobytes() + bytes([0xA7] * 16) for scale in (1, 0.5))
    table = Tensor("table", DType.GGML_Q4_0, (2, 32), data=np.frombuffer(blocks, np.uint8))
    assert_gives(np.float32([[-0.5] * 16 + [1] * 16]), "GATHER", table, np.int32([1]))


@pytest.mark.parametrize(
    ("indices", "want"),
    [
        pytest.param([[1, 2], [0, 1]], [5, 1], id="elements"),
        pytest.param([[1]], [[3, 4, 5]], id="rows"),
        pytest.param([1, 0], 3, id="a-scalar"),
        pytest.param(counting(1, 0), counting(1, 2, 3), id="no-coordinates"),
    ],
)
def test_gather_nd(indices, want):
    assert_gives(want, "GATHER_ND", counting(2, 3), np.asarray(indices, np.int64))


@pytest.mark.parametrize(
    ("kind", "indices", "options", "fault"),
    [
        ("GATHER", [0, -1], {}, r"indices\[1\] is -1, which is out of range for an axis of size 2"),
        ("GATHER_ND", [[1, 2], [0, 3]], {}, r"indices\[1, 1\] is 3, which is out of range for an axis of size 3"),
        ("REVERSE_SEQUENCE", [3, 4], {"seq_dim": 1}, r"lengths\[1\] is 4, but the sequences have 3 elements"),
    ],
)
def test_an_index_out_of_range_is_named(kind, indices, options, fault):
    with pytest.raises(InputError, match=fault):
        run_one(kind, counting(2, 3), np.int32(indices), **options)


def test_a_constant_index_out_of_range_is_the_models_fault():
    model, _ = one_operator("GATHER", counting(2, 3), [1])
    model.main.operators[0].inputs[1].data = np.int32([2]).view(np.uint8)
    with pytest.raises(InvalidModelError, match=r"indices\[0\] is 2"):
        circletool.Interpreter(model)


def test_reversing():
    assert_gives([[5, 4, 3], [2, 1, 0]], "REVERSE_V2", counting(2, 3), [0, -1])
    assert_gives([[1, 0, 2], [3, 4, 5]], "REVERSE_SEQUENCE", counting(2, 3), [2, 0], seq_dim=1)
