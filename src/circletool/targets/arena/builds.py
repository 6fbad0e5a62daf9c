"""The memory model of each build of TFLite Micro."""

from dataclasses import replace

from circletool.targets.arena.cmsis_nn_kernels import cmsis_nn_kernels
from circletool.targets.arena.custom_kernels import custom_kernels
from circletool.targets.arena.esp_nn_kernels import esp_nn_kernels, p4_convolution, s3_convolution, s3_depthwise
from circletool.targets.arena.memory_model import Abi, KernelMemory, MemoryModel
from circletool.targets.arena.reference_kernels import reference_kernels

_X86_64, _ARM, _ESP32 = Abi(8, short_enums=False), Abi(4, short_enums=True), Abi(4, short_enums=False)


def _stock_kernels(abi: Abi) -> dict[str, KernelMemory]:
    return reference_kernels(abi) | custom_kernels(abi)


WHEEL = MemoryModel(_X86_64, allocators=(104, 72, 272), subgraph=24, kernels=_stock_kernels(_X86_64))
"""Its allocators are the recording ones."""
MICRO_32 = MemoryModel(_ARM, allocators=(36, 44, 36), subgraph=8, kernels=_stock_kernels(_ARM))
CMSIS_NN_DSP = replace(MICRO_32, kernels=cmsis_nn_kernels(_stock_kernels(_ARM), _ARM, mve=False))
CMSIS_NN_MVE = replace(MICRO_32, kernels=cmsis_nn_kernels(_stock_kernels(_ARM), _ARM, mve=True))
ESP_NN = tuple(
    replace(MICRO_32, abi=_ESP32, kernels=esp_nn_kernels(_stock_kernels(_ESP32), *scratch), chip=chip)
    for chip, scratch in (
        ("ESP32 or C3", ()),
        ("ESP32-S3", (s3_convolution, s3_depthwise)),
        ("ESP32-P4", (p4_convolution,)),
    )
)
