import numpy as np
import pytest

import circletool
from circletool.ir import Quantization, QuantizationDetails
from tests.differential.verdicts import judge


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("block", "dtype", "scale_type"),
    [((1, 32), "int4", "float16"), ((2, 16), "int8", "float32"), ((4, 1), "int4", "float16")],
)
@pytest.mark.parametrize("asymmetric", [False, True])
def test_blocks_of_weights_give_the_results_of_litert(block, dtype, scale_type, asymmetric):
    rng, b = np.random.default_rng(0), circletool.Builder("tflite")
    scales = b.constant(rng.uniform(0.5, 2, (4 // block[0], 64 // block[1])).astype(scale_type))
    fields = {"scales": scales, "zero_points": None, "block_size": 0, "block_shape": block}
    quantization = Quantization([], [], details=QuantizationDetails("BlockwiseQuantization", fields))
    weights = b.constant(rng.integers(-7, 8, (4, 64), np.int8), dtype, quantization)
    y = b.fully_connected(b.input("x", (2, 64)), weights, asymmetric_quantize_inputs=asymmetric)
    x = rng.normal(size=(2, 64)).astype(np.float32)
    rows = b.embedding_lookup(b.input("ids", (3,), "int32"), weights, dtype="float32")
    assert judge(b.build(y, rows, b.dequantize(weights)), [[x, np.int32([3, 0, 1])]], "litert") == ("agrees", None)
