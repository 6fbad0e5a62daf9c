"""The names that recipes give to operators, and the operators, options and types that ONE's two tools accept."""

from dataclasses import dataclass
from functools import cache

from circletool.formats.flatbuffer import load_schema
from circletool.ir import Format

FORMAT_COMMENT = "# format: circle"
"""The first line of a circle recipe that could also be read as tflite. ONE decides that by the tool that is run."""

_WINDOW = "padding stride_w stride_h activation"
_DILATED = f"{_WINDOW} dilation_w_factor dilation_h_factor"
_POOL = f"{_WINDOW} filter_width filter_height"
_LSTM = "activation cell_clip proj_clip time_major asymmetric_quantize_inputs"

# Each line has an operation's type, and then the name and the fields of its options block.
_TFLCHEF = f"""
Add add_options activation
ArgMax argmax_options output_type
ArgMin argmin_options output_type
AveragePool2D averagepool2d_options {_POOL}
BatchMatMul batch_matmul_options adj_x adj_y
BidirectionalSequenceLSTM bidirectional_sequence_lstm_options {_LSTM} merge_outputs
Cast cast_options in_data_type out_data_type
Concatenation concatenation_options axis activation
Conv2D conv2d_options {_DILATED}
CumSum cumsum_options exclusive reverse
DepthToSpace depth_to_space_options block_size
DepthwiseConv2D depthwiseconv2d_options {_DILATED} depth_multiplier
Div div_options activation
FakeQuant fakequant_options min max num_bits narrow_range
FullyConnected fullyconnected_options activation keep_num_dims
Gather gather_options axis
Gelu gelu_options approximate
If if_options then_subgraph_index else_subgraph_index
L2Normalize l2norm_options activation
L2Pool2D l2pool2d_options {_POOL}
LeakyRelu leaky_relu_options alpha
LocalResponseNormalization local_response_normalization_options radius bias alpha beta
MaxPool2D maxpool2d_options {_POOL}
Mean mean_options keep_dims
MirrorPad mirrorpad_options mode
Mul mul_options activation
OneHot onehot_options axis
Pack pack_options values_count axis
ReduceAny reduce_any_options keep_dims
ReduceMax reduce_max_options keep_dims
ReduceMin reduce_min_options keep_dims
ReduceProd reduce_prod_options keep_dims
Reshape reshape_options new_shape
ResizeBilinear resize_bilinear_options align_corners half_pixel_centers
ResizeNearestNeighbor resize_nearest_neighbor_options align_corners
ReverseSequence reverse_sequence_options seq_dim batch_dim
SVDF svdf_options rank activation asymmetric_quantize_inputs
Shape shape_options out_type
Softmax softmax_options beta
SpaceToDepth space_to_depth_options block_size
SparseToDense sparse_to_dense_options validate_indices
Split split_options num_splits
SplitV split_v_options num_splits
Squeeze squeeze_options squeeze_dim
StridedSlice strided_slice_options begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask
Sub sub_options activation
Sum sum_options keep_dims
TransposeConv transpose_conv_options {_WINDOW}
UnidirectionalSequenceLSTM unidirectional_sequence_lstm_options {_LSTM}
Unique unique_options idx_out_type
Unpack unpack_options num axis
While while_options cond_subgraph_index body_subgraph_index
"""
_TFLCHEF_WITHOUT_OPTIONS = """
Abs AddN BatchToSpaceND BroadcastTo Ceil Cos Densify Dequantize ELU Equal Exp ExpandDims Fill Floor FloorDiv FloorMod
GatherNd Greater GreaterEqual HardSwish Less LessEqual Log LogSoftmax LogicalAnd LogicalNot LogicalOr Logistic
MatrixDiag MatrixSetDiag Maximum Minimum Neg NonMaxSuppressionV4 NonMaxSuppressionV5 NotEqual PRelu Pad PadV2 Pow
Quantize Range Rank ReLU ReLU0To1 ReLU6 ReLUN1To1 ReverseV2 Round Rsqrt ScatterNd SegmentSum Select SelectV2 Sin Slice
SpaceToBatchND Sqrt Square SquaredDifference Tanh Tile TopKV2 Transpose Where ZerosLike
"""
_CIRCLECHEF = """
BCQFullyConnected bcq_fully_connected_options weights_hidden_size activation
BCQGather bcq_gather_options input_hidden_size axis
BatchMatMul batch_matmul_options adjoint_lhs adjoint_rhs
Dequantize
FullyConnected fullyconnected_options activation keep_num_dims
GRU gru_options activation return_sequences time_major
InstanceNorm instance_norm_options epsilon activation
Quantize
RmsNorm rms_norm_options epsilon
RoPE rope_options mode
"""
_SHARED_TYPES = ("FLOAT32", "INT64", "INT32", "INT16", "UINT8", "INT4", "BOOL", "STRING")

TOOLS: dict[Format, str] = {"tflite": "tflchef", "circle": "circlechef"}
TOOL_TYPES: dict[Format, tuple[str, ...]] = {
    "tflite": (*_SHARED_TYPES, "FLOAT16", "INT8"),
    "circle": (*_SHARED_TYPES, "UINT4", "MXFP4", "MXINT8"),
}
INDEX_VECTORS = {"INT32VEC": "Int32Vector", "UINT16VEC": "Uint16Vector", "UINT8VEC": "Uint8Vector"}
"""The types of a sparse tensor's index vectors, with their tables in the schema."""


@dataclass(frozen=True)
class Spelling:
    """How a recipe writes one operator."""

    type: str
    block: str = ""
    fields: tuple[str, ...] = ()


def kind_of(type_name: str) -> str | None:
    """The schema's name for an operation's type. Case and underscores do not count."""
    return _kinds().get(_folded(type_name))


@cache
def tool_spellings(format: Format) -> dict[str, Spelling]:
    """The operators that ONE's tool for this format accepts, by kind."""
    tflchef = [*_TFLCHEF.splitlines(), *_TFLCHEF_WITHOUT_OPTIONS.split()]
    rows = (line.split() for line in (tflchef if format == "tflite" else _CIRCLECHEF.splitlines()) if line)
    return {_kinds()[_folded(name)]: Spelling(name, "".join(rest[:1]), tuple(rest[1:])) for name, *rest in rows}


def spelling(kind: str, format: Format) -> Spelling:
    """ONE's spelling where it has one, and otherwise one that is made in the same manner."""
    known = tool_spellings(format).get(kind) or tool_spellings("tflite").get(kind)
    return known or Spelling(kind.title().replace("_", ""), f"{kind.lower()}_options")


def type_names() -> list[str]:
    return [spelling(kind, "circle").type for kind in _kinds().values()]


@cache
def _kinds() -> dict[str, str]:
    kinds = (kind for format in TOOLS for kind in load_schema(format).enums["BuiltinOperator"])
    return {_folded(kind): kind for kind in kinds} | {"l2normalize": "L2_NORMALIZATION"}


def _folded(name: str) -> str:
    return name.replace("_", "").lower()
