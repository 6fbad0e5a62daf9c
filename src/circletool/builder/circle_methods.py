"""A method for each circle and tflite operator. Generated from their definitions by scripts/generate_builder.py."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias, Unpack

from circletool.builder.assembly import CommonKeywords, DTypes, Names, ResultKeywords, Shapes
from circletool.builder.base import BaseBuilder, Body
from circletool.builder.constants import Value, Values
from circletool.ir import Tensor

Activation: TypeAlias = Literal["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"]
BiasType: TypeAlias = Literal["FLOAT32", "INT32", "INT64"]
Padding: TypeAlias = Literal["SAME", "VALID"]


class CircleMethods(BaseBuilder[int]):
    def abs(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The absolute value."""
        return self._one("ABS", x, **result)

    def add(
        self,
        a: Value,
        b: Value,
        *,
        fused_activation_function: Activation = "NONE",
        pot_scale_int16: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """a + b."""
        return self._one(
            "ADD", a, b, fused_activation_function=fused_activation_function, pot_scale_int16=pot_scale_int16, **result
        )

    def add_n(self, first: Values, *others: Values, **result: Unpack[ResultKeywords]) -> Tensor:
        """The sum of tensors of one shape."""
        return self._one("ADD_N", first, *others, **result)

    def arg_max(self, x: Value, axis: Value, *, output_type: str = "INT32", **result: Unpack[ResultKeywords]) -> Tensor:
        """The first index of the largest value along `axis`, as INT32 or INT64."""
        return self._one("ARG_MAX", x, axis, output_type=output_type, **result)

    def arg_min(self, x: Value, axis: Value, *, output_type: str = "INT32", **result: Unpack[ResultKeywords]) -> Tensor:
        """The first index of the smallest value along `axis`, as INT32 or INT64."""
        return self._one("ARG_MIN", x, axis, output_type=output_type, **result)

    def assign_variable(self, handle: Value, value: Value, **result: Unpack[ResultKeywords]) -> None:
        """Store a value in a resource variable."""
        self._several("ASSIGN_VARIABLE", handle, value, **result)

    def atan2(self, y: Value, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The angle of the point (x, y), from -pi to pi."""
        return self._one("ATAN2", y, x, **result)

    def attention(
        self,
        x: Value,
        query_weights: Value,
        key_weights: Value,
        value_weights: Value,
        output_weights: Value,
        cos: Value,
        sin: Value,
        mask: Value,
        key_cache: Value,
        value_cache: Value,
        position: Value,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """One time step of Llama's attention, which writes its key and its value into the caches at `position`."""
        return self._one(
            "ATTENTION",
            x,
            query_weights,
            key_weights,
            value_weights,
            output_weights,
            cos,
            sin,
            mask,
            key_cache,
            value_cache,
            position,
            **result,
        )

    def average_pool_2d(
        self,
        x: Value,
        *,
        filter_height: int,
        filter_width: int,
        stride_h: int = 1,
        stride_w: int = 1,
        padding: Padding = "VALID",
        fused_activation_function: Activation = "NONE",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """The mean of the elements of each window that lie inside the NHWC image."""
        return self._one(
            "AVERAGE_POOL_2D",
            x,
            filter_height=filter_height,
            filter_width=filter_width,
            stride_h=stride_h,
            stride_w=stride_w,
            padding=padding,
            fused_activation_function=fused_activation_function,
            **result,
        )

    def batch_matmul(
        self,
        a: Value,
        b: Value,
        *,
        adjoint_lhs: bool = False,
        adjoint_rhs: bool = False,
        asymmetric_quantize_inputs: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Multiply the matrices in the last two axes, transposed first if `adjoint`; the other axes broadcast."""
        return self._one(
            "BATCH_MATMUL",
            a,
            b,
            adjoint_lhs=adjoint_lhs,
            adjoint_rhs=adjoint_rhs,
            asymmetric_quantize_inputs=asymmetric_quantize_inputs,
            **result,
        )

    def batch_to_space_nd(self, x: Value, block_shape: Value, crops: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Move blocks from the batch to the spatial axes, then crop."""
        return self._one("BATCH_TO_SPACE_ND", x, block_shape, crops, **result)

    def bidirectional_sequence_lstm(
        self,
        x: Value,
        fw_input_to_input: Value | None,
        fw_input_to_forget: Value,
        fw_input_to_cell: Value,
        fw_input_to_output: Value,
        fw_recurrent_to_input: Value | None,
        fw_recurrent_to_forget: Value,
        fw_recurrent_to_cell: Value,
        fw_recurrent_to_output: Value,
        fw_cell_to_input: Value | None,
        fw_cell_to_forget: Value | None,
        fw_cell_to_output: Value | None,
        fw_input_bias: Value | None,
        fw_forget_bias: Value,
        fw_cell_bias: Value,
        fw_output_bias: Value,
        fw_projection: Value | None,
        fw_projection_bias: Value | None,
        bw_input_to_input: Value | None,
        bw_input_to_forget: Value,
        bw_input_to_cell: Value,
        bw_input_to_output: Value,
        bw_recurrent_to_input: Value | None,
        bw_recurrent_to_forget: Value,
        bw_recurrent_to_cell: Value,
        bw_recurrent_to_output: Value,
        bw_cell_to_input: Value | None,
        bw_cell_to_forget: Value | None,
        bw_cell_to_output: Value | None,
        bw_input_bias: Value | None,
        bw_forget_bias: Value,
        bw_cell_bias: Value,
        bw_output_bias: Value,
        bw_projection: Value | None,
        bw_projection_bias: Value | None,
        fw_hidden_state: Value,
        fw_cell_state: Value,
        bw_hidden_state: Value,
        bw_cell_state: Value,
        aux_input: Value | None = None,
        fw_aux_to_input: Value | None = None,
        fw_aux_to_forget: Value | None = None,
        fw_aux_to_cell: Value | None = None,
        fw_aux_to_output: Value | None = None,
        bw_aux_to_input: Value | None = None,
        bw_aux_to_forget: Value | None = None,
        bw_aux_to_cell: Value | None = None,
        bw_aux_to_output: Value | None = None,
        *,
        fused_activation_function: Activation = "TANH",
        cell_clip: float = 0.0,
        proj_clip: float = 0.0,
        merge_outputs: bool = False,
        time_major: bool = False,
        asymmetric_quantize_inputs: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """Two LSTMs over a sequence, one forward (fw) and one backward (bw)."""
        return self._several(
            "BIDIRECTIONAL_SEQUENCE_LSTM",
            x,
            fw_input_to_input,
            fw_input_to_forget,
            fw_input_to_cell,
            fw_input_to_output,
            fw_recurrent_to_input,
            fw_recurrent_to_forget,
            fw_recurrent_to_cell,
            fw_recurrent_to_output,
            fw_cell_to_input,
            fw_cell_to_forget,
            fw_cell_to_output,
            fw_input_bias,
            fw_forget_bias,
            fw_cell_bias,
            fw_output_bias,
            fw_projection,
            fw_projection_bias,
            bw_input_to_input,
            bw_input_to_forget,
            bw_input_to_cell,
            bw_input_to_output,
            bw_recurrent_to_input,
            bw_recurrent_to_forget,
            bw_recurrent_to_cell,
            bw_recurrent_to_output,
            bw_cell_to_input,
            bw_cell_to_forget,
            bw_cell_to_output,
            bw_input_bias,
            bw_forget_bias,
            bw_cell_bias,
            bw_output_bias,
            bw_projection,
            bw_projection_bias,
            fw_hidden_state,
            fw_cell_state,
            bw_hidden_state,
            bw_cell_state,
            aux_input,
            fw_aux_to_input,
            fw_aux_to_forget,
            fw_aux_to_cell,
            fw_aux_to_output,
            bw_aux_to_input,
            bw_aux_to_forget,
            bw_aux_to_cell,
            bw_aux_to_output,
            fused_activation_function=fused_activation_function,
            cell_clip=cell_clip,
            proj_clip=proj_clip,
            merge_outputs=merge_outputs,
            time_major=time_major,
            asymmetric_quantize_inputs=asymmetric_quantize_inputs,
            **result,
        )

    def bidirectional_sequence_rnn(
        self,
        x: Value,
        fw_weights: Value,
        fw_recurrent_weights: Value,
        fw_bias: Value,
        fw_state: Value,
        bw_weights: Value,
        bw_recurrent_weights: Value,
        bw_bias: Value,
        bw_state: Value,
        aux_input: Value | None = None,
        fw_aux_weights: Value | None = None,
        bw_aux_weights: Value | None = None,
        *,
        time_major: bool = False,
        fused_activation_function: Activation = "TANH",
        merge_outputs: bool = False,
        asymmetric_quantize_inputs: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """Two plain recurrent layers over a sequence, one forward (fw) and one backward (bw)."""
        return self._several(
            "BIDIRECTIONAL_SEQUENCE_RNN",
            x,
            fw_weights,
            fw_recurrent_weights,
            fw_bias,
            fw_state,
            bw_weights,
            bw_recurrent_weights,
            bw_bias,
            bw_state,
            aux_input,
            fw_aux_weights,
            bw_aux_weights,
            time_major=time_major,
            fused_activation_function=fused_activation_function,
            merge_outputs=merge_outputs,
            asymmetric_quantize_inputs=asymmetric_quantize_inputs,
            **result,
        )

    def bitcast(
        self,
        x: Value,
        dtype: DTypes = None,
        *,
        name: Names = None,
        shape: Shapes = None,
        **result: Unpack[CommonKeywords],
    ) -> Tensor:
        """The same bytes as the given `dtype`; a last axis is added for a narrower type and consumed by a wider one."""
        return self._one("BITCAST", x, name=name, dtype=dtype, shape=shape, **result)

    def bitwise_xor(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a ^ b."""
        return self._one("BITWISE_XOR", a, b, **result)

    def broadcast_args(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The shape that two shapes broadcast to."""
        return self._one("BROADCAST_ARGS", a, b, **result)

    def broadcast_to(
        self,
        x: Value,
        shape: Value,
        *,
        name: Names = None,
        dtype: DTypes = None,
        result_shape: Shapes = None,
        **result: Unpack[CommonKeywords],
    ) -> Tensor:
        """Repeat x along new leading axes and along its axes of size 1."""
        return self._one("BROADCAST_TO", x, shape, name=name, dtype=dtype, shape=result_shape, **result)

    def bucketize(self, x: Value, *, boundaries: Sequence[float], **result: Unpack[ResultKeywords]) -> Tensor:
        """For each element, how many of the sorted boundaries are not greater."""
        return self._one("BUCKETIZE", x, boundaries=boundaries, **result)

    def call_once(
        self, *, init: Body | None = None, init_subgraph_index: int | None = None, **result: Unpack[ResultKeywords]
    ) -> None:
        """Run a subgraph that sets up resources, in the first run and after each reset."""
        self._calling("CALL_ONCE", init=init, init_subgraph_index=init_subgraph_index, **result)

    def cast(
        self,
        x: Value,
        dtype: DTypes = None,
        *,
        name: Names = None,
        shape: Shapes = None,
        **result: Unpack[CommonKeywords],
    ) -> Tensor:
        """Convert to `dtype`, ignoring scales: floats round toward zero and saturate, and integers wrap."""
        return self._one("CAST", x, name=name, dtype=dtype, shape=shape, **result)

    def ceil(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Round up."""
        return self._one("CEIL", x, **result)

    def complex_abs(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The magnitude of complex numbers."""
        return self._one("COMPLEX_ABS", x, **result)

    def concatenation(
        self,
        *parts: Values,
        axis: int = 0,
        fused_activation_function: Activation = "NONE",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Join tensors along an axis that they have."""
        return self._one(
            "CONCATENATION", *parts, axis=axis, fused_activation_function=fused_activation_function, **result
        )

    def conv_2d(
        self,
        x: Value,
        weights: Value,
        bias: Value | None = None,
        *,
        padding: Padding = "SAME",
        stride_h: int = 1,
        stride_w: int = 1,
        dilation_h_factor: int = 1,
        dilation_w_factor: int = 1,
        fused_activation_function: Activation = "NONE",
        quantized_bias_type: BiasType = "FLOAT32",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Convolve NHWC images with weights [out, height, width, in]; fewer `in` than channels makes groups."""
        return self._one(
            "CONV_2D",
            x,
            weights,
            bias,
            padding=padding,
            stride_h=stride_h,
            stride_w=stride_w,
            dilation_h_factor=dilation_h_factor,
            dilation_w_factor=dilation_w_factor,
            fused_activation_function=fused_activation_function,
            quantized_bias_type=quantized_bias_type,
            **result,
        )

    def conv_3d(
        self,
        x: Value,
        weights: Value,
        bias: Value | None = None,
        *,
        padding: Padding = "SAME",
        stride_d: int = 1,
        stride_h: int = 1,
        stride_w: int = 1,
        dilation_d_factor: int = 1,
        dilation_h_factor: int = 1,
        dilation_w_factor: int = 1,
        fused_activation_function: Activation = "NONE",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Convolve NDHWC volumes with weights [depth, height, width, in, out]."""
        return self._one(
            "CONV_3D",
            x,
            weights,
            bias,
            padding=padding,
            stride_d=stride_d,
            stride_h=stride_h,
            stride_w=stride_w,
            dilation_d_factor=dilation_d_factor,
            dilation_h_factor=dilation_h_factor,
            dilation_w_factor=dilation_w_factor,
            fused_activation_function=fused_activation_function,
            **result,
        )

    def conv_3d_transpose(
        self,
        output_shape: Value,
        weights: Value,
        x: Value,
        bias: Value | None = None,
        *,
        padding: Padding = "SAME",
        stride_d: int = 1,
        stride_h: int = 1,
        stride_w: int = 1,
        dilation_d_factor: int = 1,
        dilation_h_factor: int = 1,
        dilation_w_factor: int = 1,
        fused_activation_function: Activation = "NONE",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """The transpose of the CONV_3D that takes `output_shape` to x, with weights [depth, height, width, out, in]."""
        return self._one(
            "CONV_3D_TRANSPOSE",
            output_shape,
            weights,
            x,
            bias,
            padding=padding,
            stride_d=stride_d,
            stride_h=stride_h,
            stride_w=stride_w,
            dilation_d_factor=dilation_d_factor,
            dilation_h_factor=dilation_h_factor,
            dilation_w_factor=dilation_w_factor,
            fused_activation_function=fused_activation_function,
            **result,
        )

    def cos(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The cosine of radians."""
        return self._one("COS", x, **result)

    def cumsum(
        self, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """Running sums along `axis`, from its end if `reverse`, and without each element's own value if `exclusive`."""
        return self._one("CUMSUM", x, axis, exclusive=exclusive, reverse=reverse, **result)

    def add_v2(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """TensorFlow's name for an ADD that is not quantized."""
        return self._one("CUSTOM:AddV2", a, b, **result)

    def custom_all(self, x: Value, axes: Value, *, keep_dims: bool = False, **result: Unpack[ResultKeywords]) -> Tensor:
        """TensorFlow's name for REDUCE_ALL."""
        return self._one("CUSTOM:All", x, axes, keep_dims=keep_dims, **result)

    def batch_matmul_v2(
        self, a: Value, b: Value, *, adj_x: bool = False, adj_y: bool = False, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """TensorFlow's name for a float BATCH_MATMUL."""
        return self._one("CUSTOM:BatchMatMulV2", a, b, adj_x=adj_x, adj_y=adj_y, **result)

    def custom_broadcast_to(
        self,
        x: Value,
        shape: Value,
        *,
        name: Names = None,
        dtype: DTypes = None,
        result_shape: Shapes = None,
        **result: Unpack[CommonKeywords],
    ) -> Tensor:
        """BROADCAST_TO as the custom operator that older converters write."""
        return self._one("CUSTOM:BroadcastTo", x, shape, name=name, dtype=dtype, shape=result_shape, **result)

    def convolution_2d_transpose_bias(
        self,
        x: Value,
        weights: Value,
        bias: Value,
        *,
        padding: Padding = "SAME",
        stride_h: int = 1,
        stride_w: int = 1,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """TRANSPOSE_CONV to the result's declared height and width, with weights [out, height, width, in]."""
        return self._one(
            "CUSTOM:Convolution2DTransposeBias",
            x,
            weights,
            bias,
            padding=padding,
            stride_h=stride_h,
            stride_w=stride_w,
            **result,
        )

    def erf(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The error function."""
        return self._one("CUSTOM:Erf", x, **result)

    def mat_mul(
        self,
        a: Value,
        b: Value,
        *,
        transpose_a: bool = False,
        transpose_b: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """The product of two matrices, each transposed first if its option says so."""
        return self._one("CUSTOM:MatMul", a, b, transpose_a=transpose_a, transpose_b=transpose_b, **result)

    def matrix_band_part(
        self, x: Value, num_lower: Value, num_upper: Value, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """Keep so many diagonals below and above the main one of each matrix, or all if negative, and zero the rest."""
        return self._one("CUSTOM:MatrixBandPart", x, num_lower, num_upper, **result)

    def max_pool_with_argmax(
        self,
        x: Value,
        *,
        ksize: tuple[int, ...],
        strides: tuple[int, ...] = (1, 1, 1, 1),
        padding: Padding = "VALID",
        include_batch_in_index: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """The first largest value in each window of NHWC images, and its index in the flattened image or batch."""
        return self._several(
            "CUSTOM:MaxPoolWithArgmax",
            x,
            ksize=ksize,
            strides=strides,
            padding=padding,
            include_batch_in_index=include_batch_in_index,
            **result,
        )

    def max_pooling_with_argmax_2d(
        self,
        x: Value,
        *,
        filter_height: int,
        filter_width: int,
        padding: Padding = "VALID",
        stride_h: int = 1,
        stride_w: int = 1,
        fused_activation_function: Activation = "NONE",
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """The first largest value in each window, and its position there, row by row, as a float that is 0.1 more."""
        return self._several(
            "CUSTOM:MaxPoolingWithArgmax2D",
            x,
            filter_height=filter_height,
            filter_width=filter_width,
            padding=padding,
            stride_h=stride_h,
            stride_w=stride_w,
            fused_activation_function=fused_activation_function,
            **result,
        )

    def max_unpooling_2d(
        self,
        x: Value,
        indices: Value,
        *,
        filter_height: int,
        filter_width: int,
        padding: Padding = "VALID",
        stride_h: int = 1,
        stride_w: int = 1,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Put each value at its index, among zeros: in its window if that is a float, in the flattened image if
        int32.
        """
        return self._one(
            "CUSTOM:MaxUnpooling2D",
            x,
            indices,
            filter_height=filter_height,
            filter_width=filter_width,
            padding=padding,
            stride_h=stride_h,
            stride_w=stride_w,
            **result,
        )

    def signal_delay(self, x: Value, *, delay_length: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """Delay the signal on the last axis by so many samples."""
        return self._one("CUSTOM:SignalDelay", x, delay_length=delay_length, **result)

    def signal_energy(self, x: Value, *, start_index: int, end_index: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """The squared magnitudes of a spectrum's bins in a range. The others, which TFLite Micro leaves unset, are
        0.
        """
        return self._one("CUSTOM:SignalEnergy", x, start_index=start_index, end_index=end_index, **result)

    def signal_fft_auto_scale(self, x: Value, **result: Unpack[ResultKeywords]) -> list[Tensor]:
        """Shift a frame left until its peak fills int16. Gives the frame and the number of bits."""
        return self._several("CUSTOM:SignalFftAutoScale", x, **result)

    def signal_filter_bank(
        self,
        x: Value,
        rising: Value,
        falling: Value,
        frequency_starts: Value,
        weight_starts: Value,
        widths: Value,
        *,
        num_channels: int,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Triangular filters: channel i sums band i by the `falling` weights and band i + 1 by the `rising` ones."""
        return self._one(
            "CUSTOM:SignalFilterBank",
            x,
            rising,
            falling,
            frequency_starts,
            weight_starts,
            widths,
            num_channels=num_channels,
            **result,
        )

    def signal_filter_bank_log(
        self, x: Value, *, output_scale: int, input_correction_bits: int = 0, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """The natural logarithm of each value shifted left, times `output_scale`. It is 0 for 0."""
        return self._one(
            "CUSTOM:SignalFilterBankLog",
            x,
            output_scale=output_scale,
            input_correction_bits=input_correction_bits,
            **result,
        )

    def signal_filter_bank_spectral_subtraction(
        self,
        x: Value,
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
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """Subtract a moving average of each channel; odd ones smooth by the alternate factors. Also gives that
        average.
        """
        return self._several(
            "CUSTOM:SignalFilterBankSpectralSubtraction",
            x,
            num_channels=num_channels,
            smoothing=smoothing,
            one_minus_smoothing=one_minus_smoothing,
            alternate_smoothing=alternate_smoothing,
            alternate_one_minus_smoothing=alternate_one_minus_smoothing,
            min_signal_remaining=min_signal_remaining,
            smoothing_bits=smoothing_bits,
            spectral_subtraction_bits=spectral_subtraction_bits,
            clamping=clamping,
            **result,
        )

    def signal_filter_bank_square_root(self, x: Value, scale_bits: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The nearest integer to each square root, shifted right to undo SignalFftAutoScale."""
        return self._one("CUSTOM:SignalFilterBankSquareRoot", x, scale_bits, **result)

    def signal_framer(
        self, x: Value, *, frame_size: int, frame_step: int, prefill: bool = False, **result: Unpack[ResultKeywords]
    ) -> list[Tensor]:
        """One frame for each `frame_step` samples of the last axis, and whether enough samples have come for all."""
        return self._several(
            "CUSTOM:SignalFramer", x, frame_size=frame_size, frame_step=frame_step, prefill=prefill, **result
        )

    def signal_irfft(self, x: Value, *, fft_length: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """The inverse FFT of real and imaginary parts on the last axis, divided by the length."""
        return self._one("CUSTOM:SignalIrfft", x, fft_length=fft_length, **result)

    def signal_overlap_add(self, x: Value, *, frame_step: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """Add up the frames on the last two axes, `frame_step` samples apart. int16 saturates after each frame."""
        return self._one("CUSTOM:SignalOverlapAdd", x, frame_step=frame_step, **result)

    def signal_pcan(
        self, x: Value, noise_estimate: Value, gain_lut: Value, *, snr_shift: int, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """Per-channel amplitude normalization: a gain that is looked up by the noise, and then a soft threshold."""
        return self._one("CUSTOM:SignalPCAN", x, noise_estimate, gain_lut, snr_shift=snr_shift, **result)

    def signal_rfft(self, x: Value, *, fft_length: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """The FFT of the last axis, padded with zeros, as real and imaginary parts. Integers are divided by the
        length.
        """
        return self._one("CUSTOM:SignalRfft", x, fft_length=fft_length, **result)

    def signal_stacker(
        self,
        x: Value,
        *,
        num_channels: int,
        stacker_left_context: int = 0,
        stacker_right_context: int = 0,
        stacker_step: int = 1,
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """Successive frames joined, and whether they are complete. The first frame also stands for those before it."""
        return self._several(
            "CUSTOM:SignalStacker",
            x,
            num_channels=num_channels,
            stacker_left_context=stacker_left_context,
            stacker_right_context=stacker_right_context,
            stacker_step=stacker_step,
            **result,
        )

    def signal_window(self, x: Value, window: Value, *, shift: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """Multiply each frame by the window, shift right, and saturate."""
        return self._one("CUSTOM:SignalWindow", x, window, shift=shift, **result)

    def tflm_decode(self, *pairs: Values, **result: Unpack[ResultKeywords]) -> list[Tensor]:
        """A tensor from each pair of encoded bytes and ancillary data. Give the result's dtype and shape."""
        return self._several("CUSTOM:TFLM_DECODE", *pairs, **result)

    def detection_postprocess(
        self,
        encodings: Value,
        scores: Value,
        anchors: Value,
        *,
        max_detections: int,
        num_classes: int,
        nms_iou_threshold: float,
        nms_score_threshold: float = 0.0,
        max_classes_per_detection: int = 1,
        detections_per_class: int = 100,
        use_regular_nms: bool = False,
        y_scale: float = 10.0,
        x_scale: float = 10.0,
        h_scale: float = 5.0,
        w_scale: float = 5.0,
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """Decode an SSD's boxes against their anchors and keep the best: boxes, classes, scores and their count."""
        return self._several(
            "CUSTOM:TFLite_Detection_PostProcess",
            encodings,
            scores,
            anchors,
            max_detections=max_detections,
            num_classes=num_classes,
            nms_iou_threshold=nms_iou_threshold,
            nms_score_threshold=nms_score_threshold,
            max_classes_per_detection=max_classes_per_detection,
            detections_per_class=detections_per_class,
            use_regular_nms=use_regular_nms,
            y_scale=y_scale,
            x_scale=x_scale,
            h_scale=h_scale,
            w_scale=w_scale,
            **result,
        )

    def densify(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """A sparse constant with its zeros filled in."""
        return self._one("DENSIFY", x, **result)

    def depthwise_conv_2d(
        self,
        x: Value,
        weights: Value,
        bias: Value | None = None,
        *,
        padding: Padding = "SAME",
        stride_h: int = 1,
        stride_w: int = 1,
        dilation_h_factor: int = 1,
        dilation_w_factor: int = 1,
        fused_activation_function: Activation = "NONE",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Convolve each channel of NHWC images on its own, with weights [1, height, width, channels * multiplier]."""
        return self._one(
            "DEPTHWISE_CONV_2D",
            x,
            weights,
            bias,
            padding=padding,
            stride_h=stride_h,
            stride_w=stride_w,
            dilation_h_factor=dilation_h_factor,
            dilation_w_factor=dilation_w_factor,
            fused_activation_function=fused_activation_function,
            **result,
        )

    def depth_to_space(self, x: Value, *, block_size: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """Spread each pixel's channels over a block of pixels."""
        return self._one("DEPTH_TO_SPACE", x, block_size=block_size, **result)

    def dequantize(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The real values, as float32."""
        return self._one("DEQUANTIZE", x, **result)

    def dilate(self, x: Value, dilations: Value, value: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Spread the elements `dilations` apart, with `value` between them."""
        return self._one("DILATE", x, dilations, value, **result)

    def div(
        self, a: Value, b: Value, *, fused_activation_function: Activation = "NONE", **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """a / b; plain integers round toward zero."""
        return self._one("DIV", a, b, fused_activation_function=fused_activation_function, **result)

    def dynamic_update_slice(self, x: Value, update: Value, start: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Replace the window at `start`, which is moved as far as the update needs to fit."""
        return self._one("DYNAMIC_UPDATE_SLICE", x, update, start, **result)

    def elu(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """x above zero, and exp(x) - 1 below it."""
        return self._one("ELU", x, **result)

    def embedding_lookup(self, ids: Value, table: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Pick rows of a table; a quantized table gives real values if the result's dtype is a float."""
        return self._one("EMBEDDING_LOOKUP", ids, table, **result)

    def embedding_lookup_sparse(
        self,
        ids: Value,
        indices: Value,
        dense_shape: Value,
        weights: Value,
        table: Value,
        *,
        combiner: Literal["SUM", "MEAN", "SQRTN"] = "SUM",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Weigh the rows `ids` of a table, and combine those whose `indices` differ only in the last coordinate."""
        return self._one(
            "EMBEDDING_LOOKUP_SPARSE", ids, indices, dense_shape, weights, table, combiner=combiner, **result
        )

    def equal(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a == b."""
        return self._one("EQUAL", a, b, **result)

    def exp(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """e ** x."""
        return self._one("EXP", x, **result)

    def expand_dims(self, x: Value, axis: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Insert an axis of size 1."""
        return self._one("EXPAND_DIMS", x, axis, **result)

    def fake_quant(
        self,
        x: Value,
        *,
        min: float,
        max: float,
        num_bits: int = 8,
        narrow_range: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Round to the 2**num_bits levels from min to max, which are first moved so that one level is zero."""
        return self._one("FAKE_QUANT", x, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range, **result)

    def fill(
        self,
        shape: Value,
        value: Value,
        *,
        name: Names = None,
        dtype: DTypes = None,
        result_shape: Shapes = None,
        **result: Unpack[CommonKeywords],
    ) -> Tensor:
        """A tensor of this shape that holds one value everywhere."""
        return self._one("FILL", shape, value, name=name, dtype=dtype, shape=result_shape, **result)

    def floor(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Round down."""
        return self._one("FLOOR", x, **result)

    def floor_div(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a / b, rounded down."""
        return self._one("FLOOR_DIV", a, b, **result)

    def floor_mod(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The remainder of a / b, with the sign of b."""
        return self._one("FLOOR_MOD", a, b, **result)

    def fully_connected(
        self,
        x: Value,
        weights: Value,
        bias: Value | None = None,
        *,
        fused_activation_function: Activation = "NONE",
        keep_num_dims: bool = False,
        asymmetric_quantize_inputs: bool = False,
        weights_format: Literal["DEFAULT", "SHUFFLED4x16INT8", "SHUFFLED16x1FLOAT32"] = "DEFAULT",
        quantized_bias_type: BiasType = "FLOAT32",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Multiply x, taken as rows of `in` values, by the transpose of weights [out, in]."""
        return self._one(
            "FULLY_CONNECTED",
            x,
            weights,
            bias,
            fused_activation_function=fused_activation_function,
            keep_num_dims=keep_num_dims,
            asymmetric_quantize_inputs=asymmetric_quantize_inputs,
            weights_format=weights_format,
            quantized_bias_type=quantized_bias_type,
            **result,
        )

    def gather(
        self, x: Value, indices: Value, *, axis: int = 0, batch_dims: int = 0, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """Pick slices along an axis; the first `batch_dims` axes pair each part of x with its own indices."""
        return self._one("GATHER", x, indices, axis=axis, batch_dims=batch_dims, **result)

    def gather_nd(self, x: Value, indices: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Pick the slices that the rows of the last axis of `indices` point at."""
        return self._one("GATHER_ND", x, indices, **result)

    def gelu(self, x: Value, *, approximate: bool = False, **result: Unpack[ResultKeywords]) -> Tensor:
        """x times the normal distribution function of x, or its approximation through tanh."""
        return self._one("GELU", x, approximate=approximate, **result)

    def greater(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a > b."""
        return self._one("GREATER", a, b, **result)

    def greater_equal(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a >= b."""
        return self._one("GREATER_EQUAL", a, b, **result)

    def gru(
        self,
        x: Value,
        weights: Value,
        bias: Value | None,
        recurrent_weights: Value,
        recurrent_bias: Value | None,
        initial_state: Value,
        *,
        fused_activation_function: Activation = "NONE",
        return_sequences: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """A GRU over x [time, 1, features], with gates in the order update, reset, candidate. It keeps no state."""
        return self._one(
            "GRU",
            x,
            weights,
            bias,
            recurrent_weights,
            recurrent_bias,
            initial_state,
            fused_activation_function=fused_activation_function,
            return_sequences=return_sequences,
            **result,
        )

    def hard_swish(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """x * relu6(x + 3) / 6."""
        return self._one("HARD_SWISH", x, **result)

    def hashtable(
        self,
        *,
        table_id: int = 0,
        key_dtype: str = "STRING",
        value_dtype: str = "INT64",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """The handle of the table with this number."""
        return self._one("HASHTABLE", table_id=table_id, key_dtype=key_dtype, value_dtype=value_dtype, **result)

    def hashtable_find(self, handle: Value, keys: Value, default: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The table's value for each key, or `default` where it has none."""
        return self._one("HASHTABLE_FIND", handle, keys, default, **result)

    def hashtable_import(self, handle: Value, keys: Value, values: Value, **result: Unpack[ResultKeywords]) -> None:
        """Fill a table, unless it is filled already. Of equal keys, the first counts."""
        self._several("HASHTABLE_IMPORT", handle, keys, values, **result)

    def hashtable_lookup(
        self, ids: Value, keys: Value, values: Value, **result: Unpack[ResultKeywords]
    ) -> list[Tensor]:
        """For each id, the row of `values` with that key, or zeros; and whether there was one. Keys must be sorted."""
        return self._several("HASHTABLE_LOOKUP", ids, keys, values, **result)

    def hashtable_size(self, handle: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """How many keys the table has."""
        return self._one("HASHTABLE_SIZE", handle, **result)

    def if_(
        self,
        condition: Value,
        *inputs: Values,
        then: Body | None = None,
        else_: Body | None = None,
        then_subgraph_index: int | None = None,
        else_subgraph_index: int | None = None,
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """Run one of two subgraphs on the inputs."""
        return self._calling(
            "IF",
            condition,
            *inputs,
            then=then,
            else_=else_,
            then_subgraph_index=then_subgraph_index,
            else_subgraph_index=else_subgraph_index,
            **result,
        )

    def imag(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The imaginary part."""
        return self._one("IMAG", x, **result)

    def instance_norm(
        self,
        x: Value,
        gamma: Value,
        beta: Value,
        *,
        epsilon: float = 1e-05,
        fused_activation_function: Activation = "NONE",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Give each channel of each NHWC image, or of each NCL sequence, the mean beta and the deviation gamma."""
        return self._one(
            "INSTANCE_NORM",
            x,
            gamma,
            beta,
            epsilon=epsilon,
            fused_activation_function=fused_activation_function,
            **result,
        )

    def l2_normalization(
        self, x: Value, *, fused_activation_function: Activation = "NONE", **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """x divided by its Euclidean length along the last axis."""
        return self._one("L2_NORMALIZATION", x, fused_activation_function=fused_activation_function, **result)

    def l2_pool_2d(
        self,
        x: Value,
        *,
        filter_height: int,
        filter_width: int,
        stride_h: int = 1,
        stride_w: int = 1,
        padding: Padding = "VALID",
        fused_activation_function: Activation = "NONE",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """The root of the mean square in each window of NHWC images."""
        return self._one(
            "L2_POOL_2D",
            x,
            filter_height=filter_height,
            filter_width=filter_width,
            stride_h=stride_h,
            stride_w=stride_w,
            padding=padding,
            fused_activation_function=fused_activation_function,
            **result,
        )

    def leaky_relu(self, x: Value, *, alpha: float = 0.2, **result: Unpack[ResultKeywords]) -> Tensor:
        """x above zero, and alpha * x below it."""
        return self._one("LEAKY_RELU", x, alpha=alpha, **result)

    def less(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a < b."""
        return self._one("LESS", a, b, **result)

    def less_equal(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a <= b."""
        return self._one("LESS_EQUAL", a, b, **result)

    def local_response_normalization(
        self,
        x: Value,
        *,
        radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """x / (bias + alpha * s) ** beta, where s sums the squares of the channels within `radius`."""
        return self._one("LOCAL_RESPONSE_NORMALIZATION", x, radius=radius, bias=bias, alpha=alpha, beta=beta, **result)

    def log(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The natural logarithm; a quantized result is the lowest value where the logarithm is undefined."""
        return self._one("LOG", x, **result)

    def logical_and(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a and b."""
        return self._one("LOGICAL_AND", a, b, **result)

    def logical_not(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """not x."""
        return self._one("LOGICAL_NOT", x, **result)

    def logical_or(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a or b."""
        return self._one("LOGICAL_OR", a, b, **result)

    def logistic(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The sigmoid, 1 / (1 + exp(-x))."""
        return self._one("LOGISTIC", x, **result)

    def log_softmax(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The logarithm of the softmax over the last axis."""
        return self._one("LOG_SOFTMAX", x, **result)

    def lstm(
        self,
        x: Value,
        input_to_input: Value | None,
        input_to_forget: Value,
        input_to_cell: Value,
        input_to_output: Value,
        recurrent_to_input: Value | None = None,
        recurrent_to_forget: Value | None = None,
        recurrent_to_cell: Value | None = None,
        recurrent_to_output: Value | None = None,
        cell_to_input: Value | None = None,
        cell_to_forget: Value | None = None,
        cell_to_output: Value | None = None,
        input_bias: Value | None = None,
        forget_bias: Value | None = None,
        cell_bias: Value | None = None,
        output_bias: Value | None = None,
        projection: Value | None = None,
        projection_bias: Value | None = None,
        hidden_state: Value | None = None,
        cell_state: Value | None = None,
        input_norm: Value | None = None,
        forget_norm: Value | None = None,
        cell_norm: Value | None = None,
        output_norm: Value | None = None,
        *,
        fused_activation_function: Activation = "TANH",
        cell_clip: float = 0.0,
        proj_clip: float = 0.0,
        kernel_type: Literal["FULL", "BASIC"] = "FULL",
        asymmetric_quantize_inputs: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """One time step of an LSTM. The BASIC kernel takes only x, the hidden state, weights, a bias and the cell
        state.
        """
        return self._one(
            "LSTM",
            x,
            input_to_input,
            input_to_forget,
            input_to_cell,
            input_to_output,
            recurrent_to_input,
            recurrent_to_forget,
            recurrent_to_cell,
            recurrent_to_output,
            cell_to_input,
            cell_to_forget,
            cell_to_output,
            input_bias,
            forget_bias,
            cell_bias,
            output_bias,
            projection,
            projection_bias,
            hidden_state,
            cell_state,
            input_norm,
            forget_norm,
            cell_norm,
            output_norm,
            fused_activation_function=fused_activation_function,
            cell_clip=cell_clip,
            proj_clip=proj_clip,
            kernel_type=kernel_type,
            asymmetric_quantize_inputs=asymmetric_quantize_inputs,
            **result,
        )

    def matrix_diag(self, diagonal: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Square matrices of zeros (not zero points), with the last axis of `diagonal` on their diagonals."""
        return self._one("MATRIX_DIAG", diagonal, **result)

    def matrix_set_diag(self, x: Value, diagonal: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Replace the diagonals of the matrices in the last two axes."""
        return self._one("MATRIX_SET_DIAG", x, diagonal, **result)

    def maximum(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The larger of a and b."""
        return self._one("MAXIMUM", a, b, **result)

    def max_pool_2d(
        self,
        x: Value,
        *,
        filter_height: int,
        filter_width: int,
        stride_h: int = 1,
        stride_w: int = 1,
        padding: Padding = "VALID",
        fused_activation_function: Activation = "NONE",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """The largest value in each window of NHWC images."""
        return self._one(
            "MAX_POOL_2D",
            x,
            filter_height=filter_height,
            filter_width=filter_width,
            stride_h=stride_h,
            stride_w=stride_w,
            padding=padding,
            fused_activation_function=fused_activation_function,
            **result,
        )

    def mean(self, x: Value, axes: Value, *, keep_dims: bool = False, **result: Unpack[ResultKeywords]) -> Tensor:
        """The mean over `axes`; plain integers round toward zero."""
        return self._one("MEAN", x, axes, keep_dims=keep_dims, **result)

    def minimum(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The smaller of a and b."""
        return self._one("MINIMUM", a, b, **result)

    def mirror_pad(
        self,
        x: Value,
        paddings: Value,
        *,
        mode: Literal["REFLECT", "SYMMETRIC"] = "REFLECT",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Surround x with its mirror image, which repeats the edge if the mode is SYMMETRIC."""
        return self._one("MIRROR_PAD", x, paddings, mode=mode, **result)

    def mul(
        self, a: Value, b: Value, *, fused_activation_function: Activation = "NONE", **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """a * b."""
        return self._one("MUL", a, b, fused_activation_function=fused_activation_function, **result)

    def multinomial(
        self, logits: Value, num_samples: Value, *, seed: int = 0, seed2: int = 0, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """For each row of logits, draw class indices with the probabilities of its softmax."""
        return self._one("MULTINOMIAL", logits, num_samples, seed=seed, seed2=seed2, **result)

    def neg(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """-x; quantized values are negated without regard to their zero point."""
        return self._one("NEG", x, **result)

    def non_max_suppression_v4(
        self,
        boxes: Value,
        scores: Value,
        max_count: Value,
        iou_threshold: Value,
        score_threshold: Value,
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """The indices of the best boxes that overlap no better one, padded with zeros to `max_count`, and their
        count.
        """
        return self._several(
            "NON_MAX_SUPPRESSION_V4", boxes, scores, max_count, iou_threshold, score_threshold, **result
        )

    def non_max_suppression_v5(
        self,
        boxes: Value,
        scores: Value,
        max_count: Value,
        iou_threshold: Value,
        score_threshold: Value,
        sigma: Value,
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """The indices, scores and count of the best boxes; if sigma is positive, overlap also lowers a score."""
        return self._several(
            "NON_MAX_SUPPRESSION_V5", boxes, scores, max_count, iou_threshold, score_threshold, sigma, **result
        )

    def not_equal(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a != b."""
        return self._one("NOT_EQUAL", a, b, **result)

    def one_hot(
        self,
        indices: Value,
        depth: Value,
        on_value: Value,
        off_value: Value,
        *,
        axis: int = -1,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Turn each index into `depth` values along a new axis; one that is out of range gives only `off_value`."""
        return self._one("ONE_HOT", indices, depth, on_value, off_value, axis=axis, **result)

    def pack(self, *parts: Values, axis: int = 0, **result: Unpack[ResultKeywords]) -> Tensor:
        """Stack tensors of one shape along a new axis."""
        return self._one("PACK", *parts, axis=axis, **result)

    def pad(self, x: Value, paddings: Value, value: Value | None = None, **result: Unpack[ResultKeywords]) -> Tensor:
        """Surround x with zeros, or with `value`; `paddings` has a row (before, after) for each axis."""
        return self._one("PAD", x, paddings, value, **result)

    def padv2(self, x: Value, paddings: Value, value: Value | None = None, **result: Unpack[ResultKeywords]) -> Tensor:
        """Surround x with `value`; `paddings` has a row (before, after) for each axis."""
        return self._one("PADV2", x, paddings, value, **result)

    def pow(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a ** b."""
        return self._one("POW", a, b, **result)

    def prelu(self, x: Value, alpha: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """x above zero, and alpha * x below it, where alpha broadcasts."""
        return self._one("PRELU", x, alpha, **result)

    def quantize(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Real or quantized values in the given `dtype` and `quantization`."""
        return self._one("QUANTIZE", x, **result)

    def random_standard_normal(
        self, sizes: Value, *, seed: int = 0, seed2: int = 0, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """Random numbers with mean 0 and variance 1. They repeat after a reset, unless both seeds are 0."""
        return self._one("RANDOM_STANDARD_NORMAL", sizes, seed=seed, seed2=seed2, **result)

    def random_uniform(
        self, sizes: Value, *, seed: int = 0, seed2: int = 0, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """Random numbers from 0 up to 1. They repeat after a reset, unless both seeds are 0."""
        return self._one("RANDOM_UNIFORM", sizes, seed=seed, seed2=seed2, **result)

    def range(self, start: Value, limit: Value, delta: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Count from `start` up to, but not including, `limit`."""
        return self._one("RANGE", start, limit, delta, **result)

    def rank(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The number of axes."""
        return self._one("RANK", x, **result)

    def read_variable(self, handle: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The value of a resource variable, which is zero until one is assigned. Give the result's dtype and shape."""
        return self._one("READ_VARIABLE", handle, **result)

    def real(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The real part."""
        return self._one("REAL", x, **result)

    def reduce_all(self, x: Value, axes: Value, *, keep_dims: bool = False, **result: Unpack[ResultKeywords]) -> Tensor:
        """Whether every value over `axes` is true."""
        return self._one("REDUCE_ALL", x, axes, keep_dims=keep_dims, **result)

    def reduce_any(self, x: Value, axes: Value, *, keep_dims: bool = False, **result: Unpack[ResultKeywords]) -> Tensor:
        """Whether any value over `axes` is true."""
        return self._one("REDUCE_ANY", x, axes, keep_dims=keep_dims, **result)

    def reduce_max(self, x: Value, axes: Value, *, keep_dims: bool = False, **result: Unpack[ResultKeywords]) -> Tensor:
        """The largest value over `axes`."""
        return self._one("REDUCE_MAX", x, axes, keep_dims=keep_dims, **result)

    def reduce_min(self, x: Value, axes: Value, *, keep_dims: bool = False, **result: Unpack[ResultKeywords]) -> Tensor:
        """The smallest value over `axes`."""
        return self._one("REDUCE_MIN", x, axes, keep_dims=keep_dims, **result)

    def reduce_prod(
        self, x: Value, axes: Value, *, keep_dims: bool = False, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """The product over `axes`."""
        return self._one("REDUCE_PROD", x, axes, keep_dims=keep_dims, **result)

    def relu(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """max(x, 0)."""
        return self._one("RELU", x, **result)

    def relu6(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """x clamped between 0 and 6."""
        return self._one("RELU6", x, **result)

    def relu_0_to_1(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """x clamped between 0 and 1."""
        return self._one("RELU_0_TO_1", x, **result)

    def relu_n1_to_1(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """x clamped between -1 and 1."""
        return self._one("RELU_N1_TO_1", x, **result)

    def reshape(
        self,
        x: Value,
        shape: Value | None = None,
        *,
        new_shape: Sequence[int] | None = None,
        name: Names = None,
        dtype: DTypes = None,
        result_shape: Shapes = None,
        **result: Unpack[CommonKeywords],
    ) -> Tensor:
        """Give the elements another shape, in which one size may be -1."""
        return self._one("RESHAPE", x, shape, new_shape=new_shape, name=name, dtype=dtype, shape=result_shape, **result)

    def resize_bilinear(
        self,
        x: Value,
        size: Value,
        *,
        align_corners: bool = False,
        half_pixel_centers: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Resize images to (height, width), interpolating between the four nearest pixels."""
        return self._one(
            "RESIZE_BILINEAR", x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, **result
        )

    def resize_nearest_neighbor(
        self,
        x: Value,
        size: Value,
        *,
        align_corners: bool = False,
        half_pixel_centers: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Resize images to (height, width), taking the nearest pixel."""
        return self._one(
            "RESIZE_NEAREST_NEIGHBOR",
            x,
            size,
            align_corners=align_corners,
            half_pixel_centers=half_pixel_centers,
            **result,
        )

    def reverse_sequence(
        self, x: Value, lengths: Value, *, seq_dim: int, batch_dim: int = 0, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """For each index i of `batch_dim`, reverse the first lengths[i] elements along `seq_dim`."""
        return self._one("REVERSE_SEQUENCE", x, lengths, seq_dim=seq_dim, batch_dim=batch_dim, **result)

    def reverse_v2(self, x: Value, axes: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Reverse the order along the given axes."""
        return self._one("REVERSE_V2", x, axes, **result)

    def rfft2d(self, x: Value, fft_length: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The Fourier transform over the last two axes, which are first cropped or padded with zeros to
        `fft_length`.
        """
        return self._one("RFFT2D", x, fft_length, **result)

    def right_shift(self, x: Value, count: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """x >> count, with the count clamped between 0 and one less than the type's width."""
        return self._one("RIGHT_SHIFT", x, count, **result)

    def rms_norm(self, x: Value, gamma: Value, *, epsilon: float = 1e-06, **result: Unpack[ResultKeywords]) -> Tensor:
        """gamma * x, divided by the root mean square of x along the last axis."""
        return self._one("RMS_NORM", x, gamma, epsilon=epsilon, **result)

    def rnn(
        self,
        x: Value,
        weights: Value,
        recurrent_weights: Value,
        bias: Value,
        state: Value,
        *,
        fused_activation_function: Activation = "TANH",
        asymmetric_quantize_inputs: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """One time step of a plain recurrent layer."""
        return self._one(
            "RNN",
            x,
            weights,
            recurrent_weights,
            bias,
            state,
            fused_activation_function=fused_activation_function,
            asymmetric_quantize_inputs=asymmetric_quantize_inputs,
            **result,
        )

    def rope(
        self,
        x: Value,
        sin: Value,
        cos: Value,
        *,
        mode: Literal["GPT_NEOX", "GPT_J"] = "GPT_NEOX",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Rotate the two halves of the last axis into each other, by the angles of the tables' first row."""
        return self._one("ROPE", x, sin, cos, mode=mode, **result)

    def round(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Round to nearest, with ties to even."""
        return self._one("ROUND", x, **result)

    def rsqrt(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """1 / sqrt(x)."""
        return self._one("RSQRT", x, **result)

    def scatter_nd(
        self,
        indices: Value,
        updates: Value,
        shape: Value,
        *,
        name: Names = None,
        dtype: DTypes = None,
        result_shape: Shapes = None,
        **result: Unpack[CommonKeywords],
    ) -> Tensor:
        """Add `updates` into zeros of this shape, at the slices that the rows of `indices` point at."""
        return self._one("SCATTER_ND", indices, updates, shape, name=name, dtype=dtype, shape=result_shape, **result)

    def segment_sum(self, x: Value, segment_ids: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Sum the rows that have the same id; the ids must be sorted."""
        return self._one("SEGMENT_SUM", x, segment_ids, **result)

    def select(self, condition: Value, x: Value, y: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """x where the condition holds, else y. There is a condition for each element, for each row, or one for all."""
        return self._one("SELECT", condition, x, y, **result)

    def select_v2(self, condition: Value, x: Value, y: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """x where the condition holds, else y; all three broadcast."""
        return self._one("SELECT_V2", condition, x, y, **result)

    def shape(
        self, x: Value, *, out_type: Literal["INT32", "INT64", "FLOAT32"] = "INT32", **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """The sizes of the axes."""
        return self._one("SHAPE", x, out_type=out_type, **result)

    def sign(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """1 above zero, -1 below it, and otherwise 0."""
        return self._one("SIGN", x, **result)

    def sin(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The sine of radians."""
        return self._one("SIN", x, **result)

    def slice(self, x: Value, begin: Value, size: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The window of this size that starts at `begin`; a size of -1 reaches to the end."""
        return self._one("SLICE", x, begin, size, **result)

    def softmax(self, x: Value, *, beta: float = 1.0, **result: Unpack[ResultKeywords]) -> Tensor:
        """exp(beta * x), divided by its sum over the last axis."""
        return self._one("SOFTMAX", x, beta=beta, **result)

    def space_to_batch_nd(
        self, x: Value, block_shape: Value, paddings: Value, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """Pad the spatial axes with zeros, then make an image of each position within a block."""
        return self._one("SPACE_TO_BATCH_ND", x, block_shape, paddings, **result)

    def space_to_depth(self, x: Value, *, block_size: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """Move each block of pixels into the channels."""
        return self._one("SPACE_TO_DEPTH", x, block_size=block_size, **result)

    def sparse_to_dense(
        self,
        indices: Value,
        shape: Value,
        values: Value,
        default_value: Value,
        *,
        name: Names = None,
        dtype: DTypes = None,
        result_shape: Shapes = None,
        **result: Unpack[CommonKeywords],
    ) -> Tensor:
        """A tensor of `default_value`, with `values` at `indices`; for a repeated index the last value counts."""
        return self._one(
            "SPARSE_TO_DENSE",
            indices,
            shape,
            values,
            default_value,
            name=name,
            dtype=dtype,
            shape=result_shape,
            **result,
        )

    def split(self, axis: Value, x: Value, *, num_splits: int, **result: Unpack[ResultKeywords]) -> list[Tensor]:
        """Cut x along an axis into pieces of equal size."""
        return self._several("SPLIT", axis, x, num_splits=num_splits, **result)

    def split_v(self, x: Value, sizes: Value, axis: Value, **result: Unpack[ResultKeywords]) -> list[Tensor]:
        """Cut x along an axis into pieces of the given sizes, of which one may be -1."""
        return self._several("SPLIT_V", x, sizes, axis, **result)

    def sqrt(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The square root."""
        return self._one("SQRT", x, **result)

    def square(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """x * x."""
        return self._one("SQUARE", x, **result)

    def squared_difference(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """(a - b) ** 2."""
        return self._one("SQUARED_DIFFERENCE", a, b, **result)

    def squeeze(self, x: Value, *, squeeze_dims: Sequence[int] = (), **result: Unpack[ResultKeywords]) -> Tensor:
        """Drop the given axes of size 1, or all of them."""
        return self._one("SQUEEZE", x, squeeze_dims=squeeze_dims, **result)

    def stablehlo_composite(
        self,
        *inputs: Values,
        decomposition: Body | None = None,
        decomposition_subgraph_index: int | None = None,
        name: str = "",
        result_name: Names = None,
        dtype: DTypes = None,
        shape: Shapes = None,
        **result: Unpack[CommonKeywords],
    ) -> list[Tensor]:
        """Run the subgraph that implements the operation called `name`."""
        return self._calling(
            "STABLEHLO_COMPOSITE",
            *inputs,
            decomposition=decomposition,
            decomposition_subgraph_index=decomposition_subgraph_index,
            name=name,
            result_name=result_name,
            dtype=dtype,
            shape=shape,
            **result,
        )

    def strided_slice(
        self,
        x: Value,
        begin: Value,
        end: Value,
        strides: Value,
        *,
        begin_mask: int = 0,
        end_mask: int = 0,
        ellipsis_mask: int = 0,
        new_axis_mask: int = 0,
        shrink_axis_mask: int = 0,
        offset: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Slice as NumPy does. Bit i of a mask is about entry i; with `offset`, `end` counts from `begin`."""
        return self._one(
            "STRIDED_SLICE",
            x,
            begin,
            end,
            strides,
            begin_mask=begin_mask,
            end_mask=end_mask,
            ellipsis_mask=ellipsis_mask,
            new_axis_mask=new_axis_mask,
            shrink_axis_mask=shrink_axis_mask,
            offset=offset,
            **result,
        )

    def sub(
        self,
        a: Value,
        b: Value,
        *,
        fused_activation_function: Activation = "NONE",
        pot_scale_int16: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """a - b."""
        return self._one(
            "SUB", a, b, fused_activation_function=fused_activation_function, pot_scale_int16=pot_scale_int16, **result
        )

    def sum(self, x: Value, axes: Value, *, keep_dims: bool = False, **result: Unpack[ResultKeywords]) -> Tensor:
        """The sum over `axes`."""
        return self._one("SUM", x, axes, keep_dims=keep_dims, **result)

    def svdf(
        self,
        x: Value,
        feature_weights: Value,
        time_weights: Value,
        bias: Value | None,
        state: Value,
        *,
        rank: int = 1,
        fused_activation_function: Activation = "RELU",
        asymmetric_quantize_inputs: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Filter the features, remember the result, and filter that memory. In int8 the runtimes skip the
        activation.
        """
        return self._one(
            "SVDF",
            x,
            feature_weights,
            time_weights,
            bias,
            state,
            rank=rank,
            fused_activation_function=fused_activation_function,
            asymmetric_quantize_inputs=asymmetric_quantize_inputs,
            **result,
        )

    def tanh(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The hyperbolic tangent."""
        return self._one("TANH", x, **result)

    def tile(self, x: Value, multiples: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Repeat x whole, the given number of times along each axis."""
        return self._one("TILE", x, multiples, **result)

    def topk_v2(self, x: Value, k: Value, **result: Unpack[ResultKeywords]) -> list[Tensor]:
        """The k greatest values of the last axis, greatest first, and their indices; of equal values the earlier
        wins.
        """
        return self._several("TOPK_V2", x, k, **result)

    def transpose(self, x: Value, perm: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Reorder the axes: axis i of the result is axis perm[i] of x."""
        return self._one("TRANSPOSE", x, perm, **result)

    def transpose_conv(
        self,
        output_shape: Value,
        weights: Value,
        x: Value,
        bias: Value | None = None,
        *,
        padding: Padding = "SAME",
        stride_h: int = 1,
        stride_w: int = 1,
        fused_activation_function: Activation = "NONE",
        quantized_bias_type: BiasType = "FLOAT32",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """The transpose of the CONV_2D that would take `output_shape` to x, with weights [out, height, width, in]."""
        return self._one(
            "TRANSPOSE_CONV",
            output_shape,
            weights,
            x,
            bias,
            padding=padding,
            stride_h=stride_h,
            stride_w=stride_w,
            fused_activation_function=fused_activation_function,
            quantized_bias_type=quantized_bias_type,
            **result,
        )

    def unidirectional_sequence_lstm(
        self,
        x: Value,
        input_to_input: Value | None,
        input_to_forget: Value,
        input_to_cell: Value,
        input_to_output: Value,
        recurrent_to_input: Value | None,
        recurrent_to_forget: Value,
        recurrent_to_cell: Value,
        recurrent_to_output: Value,
        cell_to_input: Value | None,
        cell_to_forget: Value | None,
        cell_to_output: Value | None,
        input_bias: Value | None,
        forget_bias: Value,
        cell_bias: Value,
        output_bias: Value,
        projection: Value | None,
        projection_bias: Value | None,
        hidden_state: Value,
        cell_state: Value,
        input_norm: Value | None = None,
        forget_norm: Value | None = None,
        cell_norm: Value | None = None,
        output_norm: Value | None = None,
        *,
        fused_activation_function: Activation = "TANH",
        cell_clip: float = 0.0,
        proj_clip: float = 0.0,
        time_major: bool = False,
        asymmetric_quantize_inputs: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """An LSTM over a sequence."""
        return self._one(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            x,
            input_to_input,
            input_to_forget,
            input_to_cell,
            input_to_output,
            recurrent_to_input,
            recurrent_to_forget,
            recurrent_to_cell,
            recurrent_to_output,
            cell_to_input,
            cell_to_forget,
            cell_to_output,
            input_bias,
            forget_bias,
            cell_bias,
            output_bias,
            projection,
            projection_bias,
            hidden_state,
            cell_state,
            input_norm,
            forget_norm,
            cell_norm,
            output_norm,
            fused_activation_function=fused_activation_function,
            cell_clip=cell_clip,
            proj_clip=proj_clip,
            time_major=time_major,
            asymmetric_quantize_inputs=asymmetric_quantize_inputs,
            **result,
        )

    def unidirectional_sequence_rnn(
        self,
        x: Value,
        weights: Value,
        recurrent_weights: Value,
        bias: Value,
        state: Value,
        *,
        time_major: bool = False,
        fused_activation_function: Activation = "TANH",
        asymmetric_quantize_inputs: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """A plain recurrent layer over a sequence."""
        return self._one(
            "UNIDIRECTIONAL_SEQUENCE_RNN",
            x,
            weights,
            recurrent_weights,
            bias,
            state,
            time_major=time_major,
            fused_activation_function=fused_activation_function,
            asymmetric_quantize_inputs=asymmetric_quantize_inputs,
            **result,
        )

    def unique(
        self, x: Value, *, idx_out_type: Literal["INT32", "INT64"] = "INT32", **result: Unpack[ResultKeywords]
    ) -> list[Tensor]:
        """The distinct values in the order that they first appear, and where each element is among them."""
        return self._several("UNIQUE", x, idx_out_type=idx_out_type, **result)

    def unpack(self, x: Value, *, axis: int = 0, **result: Unpack[ResultKeywords]) -> list[Tensor]:
        """Give each slice along an axis as a result of its own, without that axis."""
        return self._several("UNPACK", x, axis=axis, **result)

    def unsorted_segment_max(
        self, x: Value, segment_ids: Value, num_segments: Value, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """The maximum of the slices that have the same id; an empty segment has the least finite value."""
        return self._one("UNSORTED_SEGMENT_MAX", x, segment_ids, num_segments, **result)

    def unsorted_segment_min(
        self, x: Value, segment_ids: Value, num_segments: Value, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """The minimum of the slices that have the same id; an empty segment has the greatest finite value."""
        return self._one("UNSORTED_SEGMENT_MIN", x, segment_ids, num_segments, **result)

    def unsorted_segment_prod(
        self, x: Value, segment_ids: Value, num_segments: Value, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """Multiply the slices that have the same id; a negative id drops its slice."""
        return self._one("UNSORTED_SEGMENT_PROD", x, segment_ids, num_segments, **result)

    def unsorted_segment_sum(
        self, x: Value, segment_ids: Value, num_segments: Value, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """Sum the slices that have the same id; a negative id drops its slice."""
        return self._one("UNSORTED_SEGMENT_SUM", x, segment_ids, num_segments, **result)

    def var_handle(self, *, shared_name: str = "", container: str = "", **result: Unpack[ResultKeywords]) -> Tensor:
        """The handle of the resource variable with this name."""
        return self._one("VAR_HANDLE", shared_name=shared_name, container=container, **result)

    def where(self, condition: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The coordinates of the elements that are not zero, one to a row."""
        return self._one("WHERE", condition, **result)

    def while_(
        self,
        *inputs: Values,
        cond: Body | None = None,
        body: Body | None = None,
        cond_subgraph_index: int | None = None,
        body_subgraph_index: int | None = None,
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """Replace the inputs by the body's results for as long as the condition holds for them."""
        return self._calling(
            "WHILE",
            *inputs,
            cond=cond,
            body=body,
            cond_subgraph_index=cond_subgraph_index,
            body_subgraph_index=body_subgraph_index,
            **result,
        )

    def zeros_like(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Zeros in the shape of x; a quantized result holds 0, not its zero point."""
        return self._one("ZEROS_LIKE", x, **result)
