"""Operators that keep samples from run to run. Where TFLite Micro leaves a result unset, it is 0 here."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from circletool.ir import Array, DType, TensorType
from circletool.ops import CIRCLE, Op, Operand, Prepared
from circletool.ops.circle.signal.common import require_options, require_samples, require_type_option, with_state

_VALID = TensorType(DType.BOOL, ())


@CIRCLE.operator("CUSTOM:SignalDelay", [DType.INT16])
def signal_delay(op: Op, x: Operand, *, delay_length: int) -> Prepared:
    """Delay the signal on the last axis by so many samples."""
    require_options(op, 0, delay_length=delay_length)
    require_samples(op, x)

    def step(kept: Array, data: Array) -> tuple[Array, Array]:
        samples = np.concatenate([kept, data], axis=-1)
        return samples[..., x.shape[-1] :], samples[..., : x.shape[-1]]

    return with_state(op, [x.type], x.with_shape((*x.shape[:-1], delay_length)), step)


@CIRCLE.operator("CUSTOM:SignalFramer", [DType.INT16], results="several")
def signal_framer(op: Op, x: Operand, *, frame_size: int, frame_step: int, prefill: bool = False) -> Prepared:
    """One frame for each `frame_step` samples of the last axis, and whether enough samples have come for all."""
    require_options(op, 1, frame_size=frame_size, frame_step=frame_step)
    op.require_type(not prefill or frame_step <= frame_size, f"prefill needs a frame_step of at most {frame_size}")
    require_samples(op, x)
    *rows, length = x.shape
    op.require(length % frame_step == 0, f"frame_step {frame_step} does not divide the last axis of {x}")
    count = length // frame_step
    result = x.with_shape((*rows, count, frame_size))

    def step(kept: Array, data: Array) -> tuple[Array, tuple[Array, Array]]:
        samples, frames = np.concatenate([kept, data], axis=-1), np.zeros(result.shape, np.int16)
        complete = max((samples.shape[-1] - frame_size) // frame_step + 1, 0)
        if complete:
            frames[..., -complete:, :] = sliding_window_view(samples, frame_size, axis=-1)[..., ::frame_step, :]
        return samples[..., complete * frame_step :], (frames, np.array(complete == count))

    return with_state(op, [result, _VALID], x.with_shape((*rows, frame_size - frame_step if prefill else 0)), step)


@CIRCLE.operator("CUSTOM:SignalStacker", [DType.INT16], results="several")
def signal_stacker(
    op: Op,
    x: Operand,
    *,
    num_channels: int,
    stacker_left_context: int = 0,
    stacker_right_context: int = 0,
    stacker_step: int = 1,
) -> Prepared:
    """Successive frames joined, and whether they are complete. The first frame also stands for those before it."""
    require_options(op, 0, stacker_left_context=stacker_left_context, stacker_right_context=stacker_right_context)
    frames = stacker_left_context + 1 + stacker_right_context
    require_options(op, 1, num_channels=num_channels)
    require_options(op, 1, frames, stacker_step=stacker_step)
    op.require_shape(x, (num_channels,))
    result = x.with_shape((frames * num_channels,))

    def step(kept: Array, data: Array) -> tuple[Array, tuple[Array, Array]]:
        # The state starts with one spare element, which tells an emptied stack from one that has seen no frame.
        stack = np.concatenate([kept, data] if kept.size else [data[:1], np.tile(data, stacker_left_context + 1)])
        if stack.size <= result.size:
            return stack, (np.zeros(result.shape, np.int16), np.array(False))
        return stack[stacker_step * num_channels :], (stack[1:], np.array(True))

    return with_state(op, [result, _VALID], x.with_shape((0,)), step)


@CIRCLE.operator("CUSTOM:SignalOverlapAdd", [DType.INT16, DType.FLOAT32])
def signal_overlap_add(op: Op, x: Operand, *, frame_step: int, T: int | None = None) -> Prepared:  # noqa: N803
    """Add up the frames on the last two axes, `frame_step` samples apart. int16 saturates after each frame."""
    require_type_option(op, x, T)
    require_options(op, 1, frame_step=frame_step)
    require_samples(op, x, axes=2)
    *rows, count, size = x.shape
    op.require(frame_step <= size, f"frame_step {frame_step} is longer than the frames of {x}")
    length = count * frame_step

    def step(kept: Array, data: Array) -> tuple[Array, Array]:
        sums = np.zeros((*rows, length + size), data.dtype)
        sums[..., :size] = kept[..., 0]
        for index in range(count):
            span, frame = sums[..., index * frame_step :][..., :size], data[..., index, :]
            span[...] = span + frame if x.dtype.is_float else np.clip(span + frame.astype(np.int32), *x.dtype.bounds)
        return sums[..., length:, None], sums[..., :length]

    # The last axis of a state is free to vary, so one of size 1 makes the frame size part of what must not.
    return with_state(op, [x.with_shape((*rows, length))], x.with_shape((*rows, size, 1)), step)
