"""Small models that between them use the corners of the file formats."""

import io
import zipfile

import numpy as np

from circletool import Builder, DType, Graph, Model, Operator, Quantization, Tensor
from circletool.builder.builder import TosaBuilder
from circletool.ir import Metadata, QuantizationDetails, Signature


def small_network(format="circle"):
    """A float convolution and what usually follows one."""
    b, rng = Builder(format), np.random.default_rng(0)
    weights, bias, dense = (rng.normal(size=shape).astype(np.float32) for shape in ((4, 3, 3, 2), 4, (3, 16)))
    y = b.conv_2d(b.input("image", (1, 4, 4, 2)), weights, bias, fused_activation_function="RELU")
    y = b.max_pool_2d(y, filter_height=2, filter_width=2, stride_h=2, stride_w=2)
    return b.build(b.softmax(b.fully_connected(y, dense)))


def labels_zip():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in (("labels.txt", "cat\ndog\n"), ("vocabulary.txt", "a\n")):
            archive.writestr(zipfile.ZipInfo(name), text)
    return buffer.getvalue()


SPARSITY = {
    "traversal_order": [0, 1],
    "dim_metadata": [
        {"format": "DENSE", "dense_size": 2},
        {
            "format": "SPARSE_CSR",
            "array_segments_type": "Int32Vector",
            "array_segments": {"values": [0, 1, 3]},
            "array_indices_type": "Uint8Vector",
            "array_indices": {"values": [2, 0, 1]},
        },
    ],
}


def odd_model(format="circle"):
    """Not one that runs: it has one of everything that a file can hold."""
    x = Tensor("x \udcff\n", DType.INT8, (1, 3), Quantization(2.6e-7, -3), shape_signature=(-1, 3))
    x.extras = {"has_rank": True, "quantization": {"min": np.float32([-1]), "max": np.float32([1])}}
    weights = Tensor.constant("w", np.int8([[1, 2, 3], [4, 5, 6]]), quantization=Quantization([0.1, 7.038531e-26]))
    twin = Tensor("twin", DType.INT8, (6,), data=weights.data)
    scales = Tensor.constant("scales", np.float16([1]))
    details = QuantizationDetails("BlockwiseQuantization", {"scales": scales, "zero_points": None, "block_size": 3})
    others = [
        Tensor.constant("nibbles", np.int8([-8, 7, 1]), DType.INT4, Quantization([], details=details)),
        Tensor.constant("scalar", np.array(1.5, np.float32)),
        Tensor.constant("words", np.array([b"one", b""], object)),
        Tensor("empty", DType.FLOAT32, (0, 2)),
        Tensor("state", DType.INT16, (2,), is_variable=True),
        Tensor("sparse", DType.INT8, (2, 3), data=np.uint8([7, 8, 9]), sparsity=SPARSITY),
    ]
    y, z = Tensor("y", DType.INT8, (1, 2)), Tensor("z", DType.FLOAT32, ())
    operators = [
        Operator("FULLY_CONNECTED", [x, weights, None], [y], {"keep_num_dims": True}, version=9, intermediates=[z]),
        Operator("CUSTOM:Mine", [y, twin, *others], [z], custom_options=b"\x01\x02\x03"),
        Operator("UNKNOWN:700", [z], []),
        Operator("STABLEHLO_COMPOSITE", [], [], {"name": "a.b", "decomposition_subgraph_index": 1}),
        Operator("BATCH_MATMUL", [], [], {"adjoint_lhs": True}),
        Operator("LEAKY_RELU", [], [], {"alpha": -0.0}),
    ]
    main = Graph("main", [x, weights, twin, scales, *others, y, z], operators, [x], [z])
    return Model(
        format,
        [main, Graph("callee", extras={"debug_metadata_index": 0})],
        "a description",
        [Signature("serve", 0, {"in": x}, {"out": z})],
        [Metadata("min_runtime_version", np.frombuffer(b"1.5.0", np.uint8))],
    )


def tosa_network():
    b = TosaBuilder()
    sums = b.conv2d(b.input("x", (1, 3, 3, 2), "int8"), np.ones((2, 2, 2, 2), np.int8), np.int32([1, -1]))
    return b.build(b.reshape(b.rescale(sums, np.int32([2**30]), np.int8([33]), dtype="int8"), [2, 4]))
