import numpy as np
import pytest

import circletool
from circletool import InputError, UnsupportedError
from circletool.ir import Quantization, QuantizationDetails
from tests.support.models import const, run_one
from tests.support.moved_values import assert_gives, counting, strings

IDS = np.int32([1, 0])


@pytest.mark.parametrize("numerics", ["micro", "litert"])
@pytest.mark.parametrize(
    ("table", "want"),
    [
        pytest.param(const([[1, 2], [3, -4]], Quantization([0.5, 2]), "int8"), [[6, -8], [0.5, 1]], id="scale-per-row"),
        pytest.param(const([[1], [255]], Quantization(2), "uint8"), [[-2], [2]], id="uint8-holds-signed-bytes"),
        pytest.param(const([[1, 2, 3], [-8, 7, 0]], Quantization(1), "int4"), [[-8, 7, 0], [1, 2, 3]], id="odd-int4"),
    ],
)
def test_a_quantized_table_gives_real_values(table, want, numerics):
    assert_gives(np.float32(want), "EMBEDDING_LOOKUP", IDS, table, dtype="float32", numerics=numerics)


def test_a_table_with_a_scale_per_block():
    b = circletool.Builder()
    fields = {"scales": b.constant([[1, 2], [3, 4]], "float16"), "zero_points": None, "block_size": 2}
    quantization = Quantization([], [], details=QuantizationDetails("BlockwiseQuantization", fields))
    table = b.constant([[1, 1, 1, 1], [1, -1, 2, -2]], "int4", quantization)
    model = b.build(*b.operator("EMBEDDING_LOOKUP", b.input("ids", (2,), "int32"), table))
    assert circletool.Interpreter(model).run(IDS)[0].tolist() == [[3, -3, 8, -8], [1, 1, 2, 2]]


def test_a_table_with_a_zero_point_is_refused():
    with pytest.raises(UnsupportedError, match="a zero point other than 0"):
        run_one("EMBEDDING_LOOKUP", IDS, const([[1], [2]], Quantization(1, 3), "int8"), dtype="float32")


def test_an_id_out_of_range_is_named():
    with pytest.raises(InputError, match=r"ids\[0\] is 1, which is out of range"):
        run_one("EMBEDDING_LOOKUP", IDS, counting(1, 2))


@pytest.mark.parametrize(("combiner", "want"), [("SUM", 70), ("MEAN", 10), ("SQRTN", 14)])
def test_embedding_lookup_sparse(combiner, want):
    operands = IDS, [[1, 0], [1, 1]], [2, 2], np.float32([3, 4]), np.float32([[4], [18]])
    assert_gives(np.float32([[0], [want]]), "EMBEDDING_LOOKUP_SPARSE", *operands, combiner=combiner)


def test_hashtable_lookup():
    want = strings(b"b", b"", b"a"), np.uint8([1, 0, 1])
    assert_gives(want, "HASHTABLE_LOOKUP", np.int32([7, 9, -2]), [-2, 7], const(strings(b"a", b"b")))
    with pytest.raises(InputError, match=r"keys\[1\] is -2, but the keys must rise"):
        run_one("HASHTABLE_LOOKUP", IDS, [7, -2], counting(2))
