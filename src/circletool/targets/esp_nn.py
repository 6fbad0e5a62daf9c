"""TFLite Micro with Espressif's wrappers and the portable C kernels of ESP-NN."""

from contextlib import suppress
from dataclasses import replace

from circletool.errors import CircletoolError
from circletool.ir import DType
from circletool.targets import micro_32
from circletool.targets.arena import builds
from circletool.targets.arena.overruns import overwrites_a_tensor
from circletool.targets.faults import fault, has_bias, has_types, is_grouped, shared_int16_faults
from circletool.targets.rules import Use


def _is_dilated(use: Use) -> bool:
    return any(axis.dilation > 1 for axis in use.window)


def _overruns_softmax_scratch(use: Use) -> bool:
    """The wrapper asks for four bytes for each index of axis 1, and the kernel uses four for each of the last axis."""
    shape = use.x.shape
    return use.y.dtype is DType.INT8 and len(shape) > 2 and 4 * shape[-1] > -(-4 * shape[1] // 16) * 16


def _softmax_destroys_a_tensor(use: Use) -> bool:
    if not _overruns_softmax_scratch(use):
        return False
    if use.model is None:
        return True
    with suppress(CircletoolError):
        return any(overwrites_a_tensor(use.model, use.operator, 4 * use.x.shape[-1], each) for each in builds.ESP_NN)
    return True


_FAULTS = (
    *shared_int16_faults("esp-nn", "aborts"),
    fault(
        "esp-nn-conv-no-bias",
        "CONV_2D",
        "aborts",
        "int8 without a bias",
        "add a bias of zeros",
        lambda u: has_types(u, DType.INT8) and not has_bias(u),
    ),
    fault(
        "esp-nn-conv-groups",
        "CONV_2D",
        "aborts",
        "a grouped int8 convolution",
        "use one CONV_2D for each group",
        lambda u: has_types(u, DType.INT8) and is_grouped(u) and not _is_dilated(u),
    ),
    fault(
        "esp-nn-softmax-rank-1",
        "SOFTMAX",
        "wrong results",
        "int8 of rank 1: it reads the size of its scratch buffer from past the shape",
        "reshape to rank 2",
        lambda u: u.y.dtype is DType.INT8 and len(u.x.shape) == 1,
    ),
    fault(
        "esp-nn-softmax-scratch",
        "SOFTMAX",
        "wrong results",
        "int8 whose last axis is longer than axis 1: it writes past its scratch buffer, over a tensor that is in use",
        "reshape to rank 2",
        _softmax_destroys_a_tensor,
    ),
    fault(
        "esp-nn-softmax-scratch",
        "SOFTMAX",
        "may abort",
        "int8 whose last axis is longer than axis 1, and can corrupt what follows in the arena",
        "reshape to rank 2",
        lambda u: _overruns_softmax_scratch(u) and not _softmax_destroys_a_tensor(u),
        verb="writes past its scratch buffer for",
    ),
)

TARGET = replace(
    micro_32.TARGET,
    name="esp-nn",
    title="TFLite Micro with ESP-NN",
    version=f"{micro_32.TARGET.version}, esp-tflite-micro 99f49e14, ESP-NN d45b843c",
    rules=(*micro_32.TARGET.rules, *_FAULTS),
    ignores_compression=("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"),
    drives_ethos_u=False,
    memory=builds.ESP_NN,
)
