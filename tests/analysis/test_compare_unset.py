import numpy as np
import pytest

import circletool


@pytest.mark.parametrize(("middle", "first_operator"), [(25, None), (26, 0)])
def test_bins_that_a_device_leaves_unset_are_not_compared(middle, first_operator):
    b = circletool.Builder("tflite")
    energy = b.signal_energy(b.input("x", (6,), "int16"), start_index=1, end_index=2)
    signed = b.cast(energy, dtype="int32")
    model = b.build(kept := b.slice(signed, [1], [1]))
    bins = [123456, middle, 99]
    dump = {energy.name: np.uint32(bins), signed.name: np.int32(bins), kept.name: np.int32([middle])}
    first = circletool.compare(model, dump, [np.int16([1, 2, 3, 4, 5, 6])]).first_difference
    assert (first and first.operator) == first_operator
