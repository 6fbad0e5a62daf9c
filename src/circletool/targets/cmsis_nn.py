"""TFLite Micro with Arm's CMSIS-NN kernels, for Cortex-M CPUs with the DSP extension or with Helium (MVE)."""

from dataclasses import replace
from itertools import accumulate, takewhile

from circletool.ir import DType
from circletool.targets import cmsis_nn_convolutions as shapes
from circletool.targets import micro_32
from circletool.targets.arena import builds
from circletool.targets.arena.memory_model import KernelMemory, MemoryModel
from circletool.targets.faults import fault, has_bias, has_types, is_grouped, shared_int16_faults
from circletool.targets.rules import LSTM, Rule, Use, per_channel, zero_points

_USE_REFERENCE = "build with the reference kernel for this operator"
_USE_CONVOLUTION = "pad the input channels to 17 or more, with strides of at most 2, or " + _USE_REFERENCE
_PAD_EXPLICITLY = "pad or crop the input so that VALID windows end on its last column"


def _is_int8(use: Use) -> bool:
    return use.x.dtype is DType.INT8


def _pads_a_fifth_axis(use: Use) -> bool:
    """The wrapper passes only the last four axes."""
    return _is_int8(use) and use.rank == 5 and use.y.shape[:1] != (1,)


def _transposes_in_place(use: Use, ranks: tuple[int, ...]) -> bool:
    """arm_transpose_s8_nhcw swaps the last two axes without a look at the permutation."""
    rank = len(use.x.shape)
    return _is_int8(use) and rank in ranks and use.values(1) == list(range(rank)) and min(use.x.shape[-2:]) > 1


def _has_low_scratch_index(use: Use, memory: MemoryModel) -> bool:
    """The wrapper asserts that the index of its scratch buffer, among all those of the model, is at least 4."""
    if not shapes.runs_as_convolution(use) or per_channel(use.weights):
        return False
    operators = (operator for graph in (use.model.graphs if use.model else ()) for operator in graph.operators)
    earlier = map(Use, takewhile(lambda operator: operator is not use.operator, operators))
    counts = (len(memory.kernels.get(each.operator.kind, KernelMemory()).scratch(each)) for each in earlier)
    return all(total < 4 for total in accumulate(counts))


def _low_scratch_index(memory: MemoryModel) -> Rule:
    return fault(
        "cmsis-nn-fc-scratch-index",
        "FULLY_CONNECTED",
        "asserts",
        "per-tensor weights with an output of rank 3 or 4, unless earlier operators have four scratch buffers",
        "build with NDEBUG, or reshape the output to rank 2",
        lambda u: _has_low_scratch_index(u, memory),
    )


def _identity_transpose(*ranks: int) -> Rule:
    return fault(
        "cmsis-nn-transpose-identity",
        "TRANSPOSE",
        "wrong results",
        "an int8 permutation that moves no axis: it swaps the last two",
        "remove the operator",
        lambda u: _transposes_in_place(u, ranks),
    )


_RECURRENT = (
    fault(
        "cmsis-nn-lstm-state",
        LSTM,
        "wrong results",
        "an integer LSTM after the first Invoke: it starts each one from zero state",
        f"pass a whole sequence to each Invoke, or {_USE_REFERENCE}",
        lambda u: u.quantized,
    ),
    fault(
        "cmsis-nn-lstm-weights",
        LSTM,
        "refuses",
        "non-constant weights or biases",
        _USE_REFERENCE,
        lambda u: u.computed(*range(1, 9), *range(12, 16)),
    ),
    fault(
        "cmsis-nn-svdf-int8-state",
        "SVDF",
        "wrong results",
        "an int8 state: it wraps where it should saturate, and ignores the state's zero point",
        "quantize the state and the time weights to int16",
        lambda u: u[4].dtype is DType.INT8,
    ),
)
_CONVOLUTIONS = (
    fault(
        "cmsis-nn-conv-groups",
        "CONV_2D",
        "wrong results",
        "a grouped convolution with an int16 input or int4 weights",
        "use one CONV_2D for each group",
        lambda u: u.quantized and not has_types(u, DType.INT8) and is_grouped(u),
    ),
    fault(
        "cmsis-nn-conv-groups-no-bias",
        "CONV_2D",
        "wrong results",
        "a grouped convolution without a bias: it advances the null pointer for each group",
        "add a bias of zeros",
        lambda u: has_types(u, DType.INT8) and not has_bias(u) and is_grouped(u),
    ),
    fault(
        "cmsis-nn-depthwise-int4",
        "DEPTHWISE_CONV_2D",
        "wrong results",
        "int4 weights with an odd number of input channels, on this shape",
        "store the weights as int8",
        shapes.depthwise_loses_nibbles,
    ),
)
_TRANSPOSE_CONV = (
    fault(
        "cmsis-nn-transpose-conv-activation",
        "TRANSPOSE_CONV",
        "wrong results",
        "a fused activation, which it ignores",
        "make the activation an operator of its own",
        shapes.transpose_conv_clamps,
    ),
    fault(
        "cmsis-nn-transpose-conv-int16-no-bias",
        "TRANSPOSE_CONV",
        "aborts",
        "an int16 input without a bias: it dereferences the null pointer",
        "add an int64 bias of zeros",
        lambda u: u.x.dtype is DType.INT16 and not has_bias(u),
    ),
    fault(
        "cmsis-nn-transpose-conv-padding",
        "TRANSPOSE_CONV",
        "wrong results",
        "a top padding that is not a multiple of stride_h",
        "use VALID padding and crop the output with SLICE",
        shapes.transpose_conv_drops_rows,
    ),
    fault(
        "cmsis-nn-transpose-conv-output-size",
        "TRANSPOSE_CONV",
        "wrong results",
        "an output that is larger than the kernel and strides reach",
        _USE_CONVOLUTION,
        shapes.transpose_conv_falls_short,
    ),
    fault(
        "cmsis-nn-transpose-conv-scratch",
        "TRANSPOSE_CONV",
        "wrong results",
        "a stride_w above both the kernel's width and stride_h",
        "widen the kernel to stride_w with zeros",
        shapes.transpose_conv_overruns_scratch,
        verb="writes past its scratch buffer for",
    ),
    fault(
        "cmsis-nn-transpose-conv-overrun",
        "TRANSPOSE_CONV",
        "wrong results",
        "an output that ends within the last input row's stride",
        "make the output as high as the input times stride_h, and crop it with SLICE",
        shapes.transpose_conv_overruns_output,
        verb="writes past its output for",
    ),
)
_OTHERS = (
    *shared_int16_faults("cmsis-nn", "refuses"),
    fault(
        "cmsis-nn-fc-rank",
        "FULLY_CONNECTED",
        "asserts",
        "an output whose rank is not 2, 3 or 4",
        "build with NDEBUG, or reshape the output to rank 2",
        lambda u: not 2 <= len(u.y.shape) <= 4,
    ),
    fault(
        "cmsis-nn-softmax-int16",
        "SOFTMAX",
        "wrong results",
        "int16 rows of one value: the probability 1 wraps to -32768",
        _USE_REFERENCE,
        lambda u: u.x.dtype is DType.INT16 and u.x.shape[-1:] == (1,),
    ),
    fault(
        "cmsis-nn-int16-zero-point",
        "ADD CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED",
        "refuses",
        "int16 tensors with a zero point",
        "quantize them symmetrically",
        lambda u: any(x.dtype is DType.INT16 and zero_points(x) for x in u.tensors),
    ),
    fault("cmsis-nn-rank-5", "BATCH_MATMUL", "refuses", "rank 5", "merge two batch axes", lambda u: u.rank == 5),
    fault("cmsis-nn-rank-5", "PAD PADV2", "wrong results", "int8 of rank 5", "reshape to rank 4", _pads_a_fifth_axis),
    fault(
        "cmsis-nn-rank-5",
        "TRANSPOSE MAXIMUM MINIMUM",
        "wrong results",
        "int8 of rank 5 or more",
        "reshape to rank 4",
        lambda u: _is_int8(u) and u.rank >= 5,
    ),
)
_FAULTS = (*micro_32.TARGET.rules, *_RECURRENT, *_CONVOLUTIONS, *_TRANSPOSE_CONV, *_OTHERS)
_HELIUM_FAULTS = (
    fault(
        "cmsis-nn-conv-1xn-unused-columns",
        "CONV_2D DEPTHWISE_CONV_2D",
        "aborts",
        "a one-row convolution whose windows do not fit its width; with NDEBUG it leaves the output unwritten",
        _PAD_EXPLICITLY,
        shapes.one_row_fails,
    ),
    fault(
        "cmsis-nn-conv-1xn-padding",
        "CONV_2D DEPTHWISE_CONV_2D",
        "wrong results",
        "the last columns of this strided one-row convolution",
        _PAD_EXPLICITLY,
        shapes.one_row_pads_wrongly,
    ),
    fault(
        "cmsis-nn-conv-1xn-int4",
        "CONV_2D",
        "wrong results",
        "the edges of a one-row convolution with int4 weights and an odd number of input channels",
        "store the weights as int8",
        shapes.one_row_splits_a_byte,
    ),
    fault(
        "cmsis-nn-depthwise-int4-gcc",
        "DEPTHWISE_CONV_2D",
        "wrong results",
        "int4 weights if GCC 12 builds it, which miscompiles a Helium predicate",
        "store the weights as int8, or compile the two int4 depthwise kernels with -O0",
        shapes.depthwise_is_miscompiled,
    ),
)

DSP = replace(
    micro_32.TARGET,
    name="cmsis-nn-dsp",
    title="TFLite Micro with CMSIS-NN",
    version=f"{micro_32.TARGET.version}, CMSIS-NN 4ab83cc3",
    rules=(*_FAULTS, _identity_transpose(2), _low_scratch_index(builds.CMSIS_NN_DSP)),
    ignores_compression=("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"),
    memory=(builds.CMSIS_NN_DSP,),
)
MVE = replace(
    DSP,
    name="cmsis-nn-mve",
    rules=(*_FAULTS, _identity_transpose(2, 4), _low_scratch_index(builds.CMSIS_NN_MVE), *_HELIUM_FAULTS),
    memory=(builds.CMSIS_NN_MVE,),
)
