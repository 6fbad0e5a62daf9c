"""What the custom operators that come with TFLite Micro take from the arena."""

from collections.abc import Sequence
from math import prod

from circletool.formats.circle.arena import aligned
from circletool.formats.circle.offline_plan import ETHOS_U
from circletool.ir import Tensor
from circletool.ops.custom_options import decode_custom_options
from circletool.targets.arena.memory_model import WORD, Abi, KernelMemory, dim
from circletool.targets.arena.reference_kernels import opens
from circletool.targets.rules import Use, zero_points

_KISS_FFT_STATE = 264
_LOOKUP_TABLE, _HUFFMAN = 0, 1


def custom_kernels(abi: Abi) -> dict[str, KernelMemory]:
    def ring(capacity: int) -> int:
        """The signal library's circular buffer holds each 16-bit element twice."""
        return abi.size(24, 40) + WORD * capacity

    def per_row(rows: int, tables: int, state: int) -> list[int]:
        return [abi.pointer * rows] * tables + [rows * aligned(state)]

    def framer(use: Use) -> list[int]:
        size, step = _option(use, "frame_size"), max(_option(use, "frame_step"), 1)
        return per_row(_rows(use[0], 1), 2, ring(size + -size % step))

    def stacker(use: Use) -> list[int]:
        frames = _option(use, "stacker_left_context") + _option(use, "stacker_right_context") + 1
        return [ring(_option(use, "num_channels") * frames)]

    def fft(use: Use) -> list[int]:
        half = _option(use, "fft_length") // 2
        return [3 * abi.pointer + _KISS_FFT_STATE + 2 * _width(use) * (half + half * 3 // 2)]

    def inverse_fft(use: Use) -> list[int]:
        return [sum(fft(use)) + 2 * abi.pointer * use[0].dtype.is_float]

    def decoders(use: Use) -> list[int]:
        sizes = [abi.pointer * len(use.operator.outputs)]
        for position, result in enumerate(use.operator.outputs):
            table = use[2 * position + 1].data
            method = int(table[0]) if table is not None and table.size else _LOOKUP_TABLE
            if method in (_LOOKUP_TABLE, _HUFFMAN):
                sizes.append(abi.pointer * (9 if method == _LOOKUP_TABLE else 7))
            else:
                channels = result.quantization.scales.size if result.quantization else 0
                sizes += [abi.pointer * 10, channels * (channels > 1 and zero_points(result))]
        return sizes

    def base_addresses(use: Use) -> list[int]:
        count = len(use.operator.inputs) + len(use.operator.outputs)
        return [8 * count, abi.pointer * count]

    signal = {
        "Delay": KernelMemory(
            data=abi.size(20, 32),
            prepare_buffers=lambda u: per_row(_rows(u[0], 1), 2, ring(dim(u[0], -1) + _option(u, "delay_length"))),
        ),
        "Energy": KernelMemory(data=8),
        "FftAutoScale": KernelMemory(),
        "FilterBank": KernelMemory(
            data=abi.size(36, 64), init_buffers=lambda u: [8 * (_option(u, "num_channels") + 1)]
        ),
        "FilterBankLog": KernelMemory(data=8),
        "FilterBankSpectralSubtraction": KernelMemory(
            data=abi.size(44, 56), init_buffers=lambda u: [WORD * _option(u, "num_channels")]
        ),
        "FilterBankSquareRoot": KernelMemory(),
        "Framer": KernelMemory(data=abi.size(28, 40), prepare_buffers=framer),
        "Irfft": KernelMemory(data=abi.size(24, 32), init_buffers=inverse_fft),
        "OverlapAdd": KernelMemory(
            data=abi.size(24, 32), prepare_buffers=lambda u: per_row(_rows(u[0], 2), 1, _width(u) * dim(u[0], -1))
        ),
        "PCAN": KernelMemory(data=4),
        "Rfft": KernelMemory(
            data=abi.size(32, 48), init_buffers=fft, scratch=lambda u: [_width(u) * _option(u, "fft_length")]
        ),
        "Stacker": KernelMemory(data=abi.size(36, 56), init_buffers=stacker),
        "Window": KernelMemory(data=8),
    }
    return {f"CUSTOM:Signal{name}": kernel for name, kernel in signal.items()} | {
        "CUSTOM:CIRCULAR_BUFFER": KernelMemory(data=8),
        "CUSTOM:TFLM_DECODE": KernelMemory(prepare_buffers=decoders),
        "CUSTOM:TFLite_Detection_PostProcess": KernelMemory(
            data=112, scratch=_detection_scratch, temporaries=opens(0, 1, 2)
        ),
        ETHOS_U: KernelMemory(data=12, scratch=base_addresses, temporaries=opens(0)),
    }


def _option(use: Use, name: str) -> int:
    return max(int(decode_custom_options(use.operator.custom_options, [name]).get(name, 0)), 0)


def _width(use: Use) -> int:
    return use[0].dtype.numpy.itemsize


def _rows(tensor: Tensor, inner_axes: int) -> int:
    return prod(tensor.shape[:-inner_axes])


def _detection_scratch(use: Use) -> Sequence[int]:
    boxes, detections, classes = dim(use[0], 1), _option(use, "max_detections"), _option(use, "num_classes")
    words_per_box = (4, dim(use[1], 2), 1, 1, detections, detections, 1, detections)
    candidates = (max(classes, detections), min(boxes, detections))
    return [boxes, *(WORD * boxes * words for words in (*words_per_box, *candidates))]
