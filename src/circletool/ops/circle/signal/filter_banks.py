"""From a spectrum's energy to features: the filter bank, noise reduction, gain control and logarithm."""

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType, TensorType
from circletool.limits import limits
from circletool.numerics.fixed_functions import bit_length
from circletool.ops import CIRCLE, Const, Op, Operand, Prepared
from circletool.ops.circle.signal.common import require_options, require_vector, with_state

_LOW_32 = 2**32 - 1
_GAIN_TABLE_SIZE = 125
_LN_2 = 45426
"""With 16 fraction bits, as all of the logarithm's numbers have."""
_SEGMENTS = np.arange(129) / 128
_LOG2_CORRECTIONS = np.rint(2**16 * (np.log2(1 + _SEGMENTS) - _SEGMENTS)).astype(np.int64)


@CIRCLE.operator("CUSTOM:SignalFilterBank", [DType.UINT32], keeps_type=False)
def signal_filter_bank(
    op: Op,
    x: Operand,
    rising: Const,
    falling: Const,
    frequency_starts: Const,
    weight_starts: Const,
    widths: Const,
    *,
    num_channels: int,
) -> Prepared:
    """Triangular filters: channel i sums band i by the `falling` weights and band i + 1 by the `rising` ones."""
    op.require_rank(x, 1)
    require_options(op, 1, num_channels=num_channels)
    for table in (rising, falling, frequency_starts, weight_starts, widths):
        require_vector(op, table, DType.INT16)
    for table in (frequency_starts, weight_starts, widths):
        op.require(table.size > num_channels, f"{table.name} needs {num_channels + 1} bands, got {table}")
    counts = np.maximum(widths.value[: num_channels + 1].astype(np.int64), 0)
    ends = np.cumsum(counts)
    limits.check_terms(2, int(ends[-1]))
    TensorType(DType.INT64, (int(ends[-1]),)).check_size()
    bands = np.repeat(np.arange(num_channels + 1), counts)
    offsets = np.arange(bands.size) - (ends - counts)[bands]
    bins, positions = frequency_starts.value[bands] + offsets, weight_starts.value[bands] + offsets
    inside = (positions >= 0) & (positions < min(rising.size, falling.size))
    op.require(inside.all(), f"the bands read weights outside {rising} or {falling}")
    weights = np.stack([rising.value[positions], falling.value[positions]]).astype(np.int64)
    # Bands are padded to a whole block with zero weights, and the padding may lie outside the spectrum.
    inside = (bins >= 0) & (bins < x.size)
    op.require(x.size and not weights[:, ~inside].any(), f"the bands read bins outside {x}")
    bins = np.where(inside, bins, 0)

    def run(data: Array) -> Array:
        totals = np.zeros((*data.shape[:-1], 2, bins.size + 1), np.int64)
        np.cumsum(data[..., None, bins] * weights, axis=-1, out=totals[..., 1:])
        sums = totals[..., ends] - totals[..., ends - counts]
        return (sums[..., 0, 1:] + sums[..., 1, :-1]).astype(np.uint64)

    return Prepared(TensorType(DType.UINT64, (num_channels,)), run, stacks=True)


@CIRCLE.operator(
    "CUSTOM:SignalFilterBankSquareRoot", [DType.UINT64], keeps_type=False, literals={"scale_bits": DType.INT32}
)
def signal_filter_bank_square_root(op: Op, x: Operand, scale_bits: Operand) -> Prepared:
    """The nearest integer to each square root, shifted right to undo SignalFftAutoScale."""
    op.require_rank(x, 1)
    op.require_dtype(scale_bits, DType.INT32)
    op.require_rank(scale_bits, 0)

    def run(data: Array, bits: Array) -> Array:
        if (outside := bits[(bits < 0) | (bits > 31)]).size:
            raise InputError(f"scale_bits must be from 0 to 31, got {outside[0]}")
        # Sqrt64 rounds to nearest. float64 gives the floor of the root or one more, never less.
        root = np.minimum(np.sqrt(data), _LOW_32).astype(np.uint64)
        root -= root * root > data
        root += data - root * root > root
        # Up to 32 bits, TFLite Micro uses a function whose result saturates at 16.
        root = np.minimum(root, np.where(data > _LOW_32, np.uint64(_LOW_32), np.uint64(0xFFFF)))
        return root.astype(np.uint32) >> bits[..., None].astype(np.uint32)

    return Prepared(TensorType(DType.UINT32, x.shape), run, stacks=True)


@CIRCLE.operator("CUSTOM:SignalFilterBankSpectralSubtraction", [DType.UINT32], results="several")
def signal_filter_bank_spectral_subtraction(
    op: Op,
    x: Operand,
    *,
    num_channels: int,
    smoothing: int,
    one_minus_smoothing: int,
    alternate_smoothing: int,
    alternate_one_minus_smoothing: int,
    min_signal_remaining: int,
    smoothing_bits: int = 0,
    spectral_subtraction_bits: int = 14,
    clamping: bool = False,
) -> Prepared:
    """Subtract a moving average of each channel; odd ones smooth by the alternate factors. Also gives that average."""
    require_options(
        op,
        0,
        num_channels=num_channels,
        smoothing=smoothing,
        one_minus_smoothing=one_minus_smoothing,
        alternate_smoothing=alternate_smoothing,
        alternate_one_minus_smoothing=alternate_one_minus_smoothing,
        min_signal_remaining=min_signal_remaining,
    )
    require_options(op, 0, 31, smoothing_bits=smoothing_bits)
    require_options(op, 0, 63, spectral_subtraction_bits=spectral_subtraction_bits)
    op.require_shape(x, (num_channels,))
    factors = np.array([[smoothing, alternate_smoothing], [one_minus_smoothing, alternate_one_minus_smoothing]], "u8")

    def step(noise: Array, data: Array) -> tuple[Array, tuple[Array, Array]]:
        attack, decay = factors[:, np.arange(num_channels) % 2]
        scaled = np.atleast_2d(data << smoothing_bits)
        estimates = np.empty_like(scaled)
        for index, news in enumerate(scaled * attack):
            noise = ((noise * decay + news) >> spectral_subtraction_bits).astype(np.uint32)
            estimates[index] = noise = np.minimum(noise, scaled[index]) if clamping else noise
        subtracted = (scaled - np.minimum(estimates, scaled)) >> smoothing_bits
        floor = (data * np.uint64(min_signal_remaining) >> spectral_subtraction_bits).astype(np.uint32)
        return noise, (np.maximum(subtracted, floor).reshape(data.shape), estimates.reshape(data.shape))

    result = TensorType(x.dtype, x.shape)
    return with_state(op, [result, result], result, step, stacks=True)


@CIRCLE.operator("CUSTOM:SignalPCAN", [DType.UINT32])
def signal_pcan(op: Op, x: Operand, noise_estimate: Operand, gain_lut: Const, *, snr_shift: int) -> Prepared:
    """Per-channel amplitude normalization: a gain that is looked up by the noise, and then a soft threshold."""
    op.require_rank(x, 1)
    require_vector(op, noise_estimate, DType.UINT32)
    require_vector(op, gain_lut, DType.INT16)
    require_options(op, 0, 63, snr_shift=snr_shift)
    op.require_shape(noise_estimate, x.shape)
    op.require(gain_lut.size >= _GAIN_TABLE_SIZE, f"gain_lut needs {_GAIN_TABLE_SIZE} values, got {gain_lut}")
    table = gain_lut.value.astype(np.int64)

    def run(data: Array, noise: Array) -> Array:
        gain = _wide_dynamic_function(noise.astype(np.int64), table).astype(np.uint32)
        snr = (data.astype(np.uint64) * gain >> snr_shift).astype(np.uint32)
        # PcanShrink.
        return np.where(snr < 2 << 12, snr * snr >> 20, (snr >> 6) - 64)

    return Prepared(TensorType(x.dtype, x.shape), run, stacks=True)


def _wide_dynamic_function(x: Array, table: Array) -> Array:
    """WideDynamicFunction. The table has a parabola for each octave from 2 on, after the values at 0 and 1."""
    octave = np.maximum(bit_length(x), 2)
    fraction = (x << 11 >> octave) & 0x3FF
    constant, linear, square = (table[4 * octave - 6 + term] for term in range(3))
    parabola = ((((square * fraction >> 5) + (linear << 5)) * fraction + (1 << 14)) >> 15) + constant
    return np.where(x <= 2, table[np.minimum(x, 2)], parabola).astype(np.int16)


@CIRCLE.operator("CUSTOM:SignalFilterBankLog", [DType.UINT32], keeps_type=False)
def signal_filter_bank_log(op: Op, x: Operand, *, output_scale: int, input_correction_bits: int = 0) -> Prepared:
    """The natural logarithm of each value shifted left, times `output_scale`. It is 0 for 0."""
    op.require_rank(x, 1)
    require_options(op, 0, output_scale=output_scale)
    require_options(op, 0, 31, input_correction_bits=input_correction_bits)

    def run(data: Array) -> Array:
        """Log32."""
        values = np.maximum(data << input_correction_bits, 1).astype(np.int64)
        exponent = bit_length(values) - 1
        fraction = (values << 16 >> exponent) & 0xFFFF
        left, right = _LOG2_CORRECTIONS[fraction >> 9], _LOG2_CORRECTIONS[(fraction >> 9) + 1]
        # Upstream divides the position in a segment by 2**16, although a segment has 2**9 steps.
        log2 = (exponent << 16) + fraction + left + ((right - left) * (fraction & 0x1FF) >> 16)
        logarithm = (_LN_2 * log2 + (1 << 15)) >> 16
        scaled: Array = ((output_scale * logarithm + (1 << 15)) & _LOW_32) >> 16
        return np.minimum(scaled, 2**15 - 1).astype(np.int16)

    return Prepared(TensorType(DType.INT16, x.shape), run, stacks=True)
