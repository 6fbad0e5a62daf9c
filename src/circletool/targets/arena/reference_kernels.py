"""What TFLite Micro's reference kernels take from the arena."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from circletool.formats.circle.arena import tensor_bytes
from circletool.ir import DType, Tensor
from circletool.targets.arena.memory_model import WORD, Abi, KernelMemory, Struct, dim, int_array
from circletool.targets.rules import Use, per_channel

CELL_STATE = 19
"""The position of an LSTM's cell state among its inputs."""
_INT16_TABLE = 2 * 513
_MATMUL_QUANTIZATION = 28

_PLAIN = (
    "BROADCAST_ARGS BROADCAST_TO CEIL COS DYNAMIC_UPDATE_SLICE EXP EXPAND_DIMS FILL FLOOR_DIV FLOOR_MOD LOG "
    "LOGICAL_NOT REVERSE_V2 ROUND SIN SLICE SQRT SQUARE TRANSPOSE ZEROS_LIKE"
)


def reference_kernels(abi: Abi) -> dict[str, KernelMemory]:
    """By operator kind. The 64-bit sizes are the wheel's, which is built with support for compressed weights."""

    def enums(short: Struct, size: int) -> Struct:
        return short if abi.short_enums else Struct(size)

    activation, pool, reducer = enums(Struct(1, 1), 4), Struct(40), Struct(1, 1)
    convolution = KernelMemory(Struct(28), abi.size(56, 80), scratch=unpacked_weights)
    groups = {
        _PLAIN: KernelMemory(),
        "ABS RSQRT PRELU RELU": KernelMemory(data=28),
        "ADD": KernelMemory(enums(Struct(2, 1), 8), 60),
        "ADD_N": KernelMemory(prepare_buffers=_if_int8(40), scratch=lambda u: [abi.pointer * len(u.operator.inputs)]),
        "ARG_MAX ARG_MIN SHAPE": KernelMemory(enums(Struct(1, 1), 4), temporaries=opens()),
        "ASSIGN_VARIABLE": KernelMemory(data=abi.size(0, 4), temporaries=opens(1)),
        "AVERAGE_POOL_2D MAX_POOL_2D": KernelMemory(pool, 32),
        "BATCH_MATMUL": KernelMemory(
            Struct(3, 1),
            abi.size(16, 32),
            prepare_buffers=lambda u: [*matmul_quantization(u), *matmul_transposes(abi, u)],
        ),
        "BATCH_TO_SPACE_ND": KernelMemory(temporaries=opens(0, output=1)),
        "CALL_ONCE": KernelMemory(Struct(4), 8),
        "CAST": KernelMemory(enums(Struct(2, 1), 8)),
        "CONCATENATION": KernelMemory(Struct(8), abi.size(24, 80), temporaries=lambda u: [u[0], *u.tensors]),
        "CONV_2D": replace(convolution, prepare_buffers=multipliers, temporaries=opens(0, 1, 0, 1, 2, output=2)),
        "CUMSUM": KernelMemory(Struct(2, 1), prepare_buffers=_if_int8(36)),
        "DEPTHWISE_CONV_2D": replace(
            convolution, prepare_buffers=multipliers, temporaries=opens(0, 1, 0, 1, 2, output=2)
        ),
        "DEPTH_TO_SPACE SPACE_TO_DEPTH": KernelMemory(Struct(4), prepare_buffers=_result_shape),
        "DEQUANTIZE QUANTIZE": KernelMemory(data=32),
        "DIV": KernelMemory(activation, 28),
        "ELU": KernelMemory(data=256),
        "EMBEDDING_LOOKUP": KernelMemory(prepare_buffers=lambda u: [*_result_shape(u), 2 * abi.pointer]),
        "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL": KernelMemory(data=32, temporaries=opens(0, 1)),
        "FLOOR LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM NEG": KernelMemory(temporaries=opens()),
        "FULLY_CONNECTED": KernelMemory(
            enums(Struct(5, 1), 16) if abi.pointer == WORD else Struct(32, 8),
            abi.size(48, 72),
            prepare_buffers=lambda u: multipliers(u) if per_channel(u.weights) and u.quantized else [],
            scratch=unpacked_weights,
        ),
        "GATHER": KernelMemory(Struct(8), prepare_buffers=_result_shape),
        "GATHER_ND": KernelMemory(prepare_buffers=_result_shape),
        "HARD_SWISH": KernelMemory(data=20),
        "IF": KernelMemory(Struct(8), 8, temporaries=opens(0)),
        "L2_NORMALIZATION": KernelMemory(activation, 4),
        "L2_POOL_2D": KernelMemory(pool, prepare_buffers=_result_shape),
        "LEAKY_RELU": KernelMemory(Struct(4), 24),
        "LOGISTIC": KernelMemory(data=16),
        "LOG_SOFTMAX": KernelMemory(prepare_buffers=_if_int8(abi.size(32, 40))),
        "MEAN SUM": KernelMemory(reducer, 44, scratch=_summing_scratch, temporaries=_reduced),
        "MIRROR_PAD": KernelMemory(enums(Struct(1, 1), 4), 20, scratch=lambda u: [WORD * len(u.x.shape)] * 2),
        "MUL": KernelMemory(activation, 36),
        "PACK UNPACK": KernelMemory(Struct(8), temporaries=opens()),
        "PAD PADV2": KernelMemory(data=56),
        "READ_VARIABLE": KernelMemory(temporaries=opens(0)),
        "REDUCE_ALL REDUCE_MAX REDUCE_MIN": KernelMemory(reducer, 44, scratch=_index_scratch, temporaries=_reduced),
        "RELU6": KernelMemory(data=8, temporaries=opens(0)),
        "RESHAPE": KernelMemory(Struct(36), temporaries=opens(0, output=1)),
        "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": KernelMemory(Struct(2, 1)),
        "SELECT_V2": KernelMemory(data=1),
        "SOFTMAX": KernelMemory(
            Struct(4), abi.size(56, 80), prepare_buffers=lambda u: [_INT16_TABLE] * 2 * (u.x.dtype is DType.INT16)
        ),
        "SPACE_TO_BATCH_ND": KernelMemory(data=4, temporaries=opens(0, output=1)),
        "SPLIT": KernelMemory(Struct(4), temporaries=opens(0)),
        "SPLIT_V": KernelMemory(Struct(4), temporaries=opens(2)),
        "SQUARED_DIFFERENCE": KernelMemory(data=112),
        "SQUEEZE": KernelMemory(Struct(36)),
        "STRIDED_SLICE": KernelMemory(Struct(24), 84),
        "SUB": KernelMemory(enums(Struct(2, 1), 8), 52),
        "SVDF": KernelMemory(enums(Struct(8), 12), 36, scratch=_svdf_scratch),
        "TANH": KernelMemory(data=16, temporaries=opens(0, 0, output=1)),
        "TRANSPOSE_CONV": KernelMemory(
            enums(Struct(16), 20),
            abi.size(72, 88),
            prepare_buffers=multipliers,
            scratch=transposed_accumulators,
            temporaries=lambda u: opens(1, 2, 1, 2, 3, output=2)(u) if u.quantized else opens(1, 2, output=1)(u),
        ),
        "UNIDIRECTIONAL_SEQUENCE_LSTM": KernelMemory(
            Struct(16), 688, scratch=lambda u: [tensor_bytes(u[CELL_STATE])] * 4 if u.has(CELL_STATE) else []
        ),
        "VAR_HANDLE": KernelMemory(Struct(2 * abi.pointer, abi.pointer), 4, temporaries=opens()),
        "WHILE": KernelMemory(Struct(8), 8, temporaries=opens()),
    }
    return {kind: kernel for kinds, kernel in groups.items() for kind in kinds.split()}


def changed(kernels: dict[str, KernelMemory], changes: dict[str, dict[str, Any]]) -> dict[str, KernelMemory]:
    """The table of a library that replaces some kernels: `changes` has the fields that differ, by kind."""
    return kernels | {kind: replace(kernels[kind], **fields) for kind, fields in changes.items()}


def opens(*positions: int, output: int = 0) -> Callable[[Use], Sequence[Tensor]]:
    """Prepare makes temporaries of the inputs at these positions, and of the first output `output` times."""
    return lambda use: [*(use[position] for position in positions if use.has(position)), *[use.y] * output]


def multipliers(use: Use) -> list[int]:
    """A multiplier and a shift for each output channel."""
    return [WORD * dim(use.y, -1)] * 2


def unpacked_weights(use: Use) -> list[int]:
    return [use.weights.type.size] if use.weights.dtype is DType.INT4 else []


def matmul_quantization(use: Use) -> list[int]:
    return [_MATMUL_QUANTIZATION] if use.quantized else []


def matmul_transposes(abi: Abi, use: Use) -> list[int]:
    """A whole copy of each operand that the kernel must transpose, and then the result's shape."""
    copied = [use[0]] * bool(use.option("adjoint_lhs")) + [use[1]] * (not use.option("adjoint_rhs"))
    copies = (size for x in copied for size in (abi.eval_tensor, int_array(len(x.shape)), tensor_bytes(x)))
    return [*copies, *_result_shape(use)]


def transposed_accumulators(use: Use) -> list[int]:
    """TRANSPOSE_CONV accumulates its whole result in 32 or 64 bits, and widens an int16 bias."""
    bias = use.input("bias")
    widened = [8 * bias.type.size] if bias.dtype is DType.INT16 else []
    return [WORD * tensor_bytes(use.y), *widened] if use.y.dtype in (DType.INT8, DType.INT16) else []


def _if_int8(size: int) -> Callable[[Use], Sequence[int]]:
    return lambda use: [size] if use.y.dtype is DType.INT8 else []


def _result_shape(use: Use) -> list[int]:
    return [int_array(len(use.y.shape))]


def _index_scratch(use: Use) -> list[int]:
    return [WORD * len(use[0].shape), WORD * use[1].type.size]


def _summing_scratch(use: Use) -> list[int]:
    return [WORD * use.y.type.size] * (use[0].dtype in (DType.INT8, DType.INT16)) + _index_scratch(use)


def _reduced(use: Use) -> Sequence[Tensor]:
    return opens(0, 1, 0, 1, output=1 + (use[0].dtype is DType.INT8))(use)


def _svdf_scratch(use: Use) -> list[int]:
    return [WORD * dim(use[0], 0) * dim(use[1], 0)] + [WORD * use.y.type.size] * use.quantized
