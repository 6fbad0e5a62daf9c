"""Small recipes that between them use each part of the format."""

CONVOLUTION = """\
operand { name: "ifm" type: FLOAT32 shape { dim: 1 dim: 2 dim: 3 dim: 1 } }
operand {
  name: "ker" type: FLOAT32 shape { dim: 1 dim: 2 dim: 2 dim: 1 }
  filler { tag: "explicit" arg: "1" arg: "-2" arg: "3" arg: "-4" }
}
operand {
  name: "bias" type: FLOAT32 shape { dim: 1 }
  filler { tag: "constant" arg: "10" }
}
operand { name: "ofm" type: FLOAT32 shape { dim: 1 dim: 1 dim: 2 dim: 1 } }
operation {
  type: "Conv2D"
  input: "ifm" input: "ker" input: "bias" output: "ofm"
  version: 2
  conv2d_options { stride_w: 1 activation: RELU }
}
input: "ifm"
output: "ofm"
"""

SPARSE = """\
operand {
  name: "stated" shape { dim: 2 dim: 3 }
  filler { tag: "explicit" arg: ["5", "6", "7"] }
  sparsity {
    traversal_order { dim: 0 dim: 1 }
    dim_metadata { format: DENSE dense_size: 2 }
    dim_metadata {
      format: SPARSE_CSR
      array_segments { dim: [0, 1, 3] type: UINT8VEC }
      array_indices { dim: [1, 0, 2] type: UINT16VEC }
    }
  }
}
operand {
  name: "made" shape { dim: 2 dim: 3 }
  filler { tag: "explicit" arg: ["0", "5", "0", "6", "0", "7"] }
  make_sparse: true
}
"""

CONTROL_FLOW = """\
graph {
  operand { name: "x" } operand { name: "y" }
  operation { type: "Neg" input: "x" output: "y" }
  input: "x" output: "y" name: "negate"
}
graph {
  operand { name: "x" } operand { name: "y" }
  operation { type: "Square" input: "x" output: "y" }
  input: "x" output: "y"
}
operand { name: "c" type: BOOL } operand { name: "x" } operand { name: "y" }
operation {
  type: "If" input: "c" input: "x" output: "y"
  if_options { then_subgraph_index: 1 else_subgraph_index: 2 }
}
input: "c" input: "x" output: "y"
signature_def {
  signature_key: "choose"
  inputs { name: "flag" tensor: "c" } inputs { name: "value" tensor_index: 1 } outputs { name: "result" tensor: "y" }
}
"""

QUANTIZED_POOL = """\
operand { name: "q" type: UINT8 shape { dim: [1, 4, 4, 1] } quant { min: 0 max: 255 scale: 1 zero_point: 0 } }
operand { name: "x" shape { dim: [1, 4, 4, 1] } shape_signature { dim: [-1, 4, 4, 1] } }
operand { name: "noise" shape { dim: 1 } filler { tag: "gaussian" arg: "0" arg: "1" } }
operand { name: "sum" shape { dim: [1, 4, 4, 1] } }
operand { name: "y" shape { dim: [1, 2, 2, 1] } }
operand { name: "at" type: INT64 shape { dim: [1, 2, 2, 1] } }
operation { type: "Dequantize" input: "q" output: "x" }
operation { type: "Custom" custom_code: "AddV2" input: "x" input: "noise" output: "sum" }
operation {
  type: "Custom" custom_code: "MaxPoolWithArgmax" input: "sum" output: "y" output: "at"
  max_pool_with_argmax_options { padding: SAME filter_width: 3 filter_height: 3 stride_w: 2 stride_h: 2 }
}
input: "q" output: "y" output: "at"
"""
