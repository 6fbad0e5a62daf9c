"""Groups of element types that definitions name."""

from circletool.ir import DType

FLOATS = (DType.FLOAT32, DType.FLOAT16)
QUANTIZED = (DType.INT8, DType.UINT8, DType.INT16)
INDICES = (DType.INT32, DType.INT64)
INTEGERS = (*QUANTIZED, *INDICES, DType.UINT16, DType.UINT32, DType.UINT64)
GGML = (DType.GGML_Q4_0, DType.GGML_Q4_1, DType.GGML_Q8_0, DType.GGML_Q8_1)
ANY = (
    *FLOATS,
    DType.FLOAT64,
    DType.BFLOAT16,
    DType.FLOAT8_E4M3FN,
    DType.FLOAT8_E5M2,
    *INTEGERS,
    DType.INT4,
    DType.UINT4,
    DType.BOOL,
    DType.COMPLEX64,
    DType.STRING,
)
"""For operators that only move elements."""
