"""The memory model of each build of TFLite Micro."""

from dataclasses import replace

from circletool.ir import DType
from circletool.targets.arena.cmsis_nn_kernels import cmsis_nn_kernels
from circletool.targets.arena.custom_kernels import custom_kernels
from circletool.targets.arena.memory_model import WORD, Abi, KernelMemory, MemoryModel, dim
from circletool.targets.arena.reference_kernels import changed, reference_kernels

_X86_64, _ARM, _ESP32 = Abi(8, short_enums=False), Abi(4, short_enums=True), Abi(4, short_enums=False)


def _stock_kernels(abi: Abi) -> dict[str, KernelMemory]:
    return reference_kernels(abi) | custom_kernels(abi)


WHEEL = MemoryModel(_X86_64, allocators=(104, 72, 272), subgraph=24, kernels=_stock_kernels(_X86_64))
"""Its allocators are the recording ones."""
MICRO_32 = MemoryModel(_ARM, allocators=(36, 44, 36), subgraph=8, kernels=_stock_kernels(_ARM))
CMSIS_NN_DSP = replace(MICRO_32, kernels=cmsis_nn_kernels(_stock_kernels(_ARM), _ARM, mve=False))
CMSIS_NN_MVE = replace(MICRO_32, kernels=cmsis_nn_kernels(_stock_kernels(_ARM), _ARM, mve=True))
ESP_NN = replace(
    MICRO_32,
    abi=_ESP32,
    kernels=changed(
        _stock_kernels(_ESP32),
        {
            "CONV_2D": {"data": 60},
            "DEPTHWISE_CONV_2D": {"data": 60},
            "SOFTMAX": {"data": 64, "scratch": lambda u: [WORD * dim(u.x, 1)] * (u.y.dtype is DType.INT8)},
        },
    ),
    caveat="the ESP32-S3's and P4's own kernels ask for scratch that is not counted",
)
