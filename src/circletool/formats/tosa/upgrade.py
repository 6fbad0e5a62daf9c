"""Converts TOSA 0.80 operators to their 1.0 form, in which most attributes became constant inputs."""

from collections import Counter
from collections.abc import Callable
from math import prod
from typing import Any

from circletool.errors import InvalidModelError, located
from circletool.formats.tosa.types import SIGNED, read_number, typed, usual_accumulator
from circletool.ir import DType, Graph, Network, Operator, Shape, Tensor
from circletool.ir.graph import UPGRADED_FULLY_CONNECTED

_PROPAGATE = {"nan_mode": "PROPAGATE"}


def upgrade(network: Network) -> None:
    del network.extras["version"]
    for graph in network.graphs:
        old, graph.operators = graph.operators, []
        replaced: set[Tensor] = set()
        for index, operator in enumerate(old):
            with located(network.place(graph, f"operator {index} ({operator})")):
                if rule := _RULES.get(operator.kind):
                    rule(_OldOperator(graph, operator, replaced))
                else:
                    operator.options = operator.options if operator.kind.startswith("CUSTOM:") else {}
                    graph.operators.append(operator)
        _rescale_before_reshaping(graph)
        replaced -= set(graph.used_tensors())
        graph.tensors = [tensor for tensor in graph.tensors if tensor not in replaced]


def _rescale_before_reshaping(graph: Graph) -> None:
    """Move RESHAPE after RESCALE, because 1.0 cannot reshape the int48 accumulators of a FULLY_CONNECTED."""
    consumers = Counter([*graph.outputs, *(tensor for operator in graph.operators for tensor in operator.inputs)])
    reshapes: dict[Tensor | None, Operator] = {}
    operators, moved = [], set()
    for operator in graph.operators:
        operators.append(operator)
        if operator.kind == "RESHAPE":
            source, (accumulators,) = operator.present_inputs[0], operator.outputs
            if (
                accumulators.dtype is DType.INT48
                and consumers[accumulators] == 1
                and source.shape == (*accumulators.shape[:1], 1, 1, *accumulators.shape[1:])
            ):
                reshapes[accumulators] = operator
        elif operator.kind == "RESCALE" and (reshape := reshapes.get(operator.inputs[0])):
            (source, new_shape), (between,), (result,) = reshape.present_inputs, reshape.outputs, operator.outputs
            between.dtype, between.shape = result.dtype, source.shape
            operator.inputs[0], operator.outputs = source, [between]
            operators.append(Operator("RESHAPE", [between, new_shape], [result]))
            moved.add(reshape)
    graph.operators = [operator for operator in operators if operator not in moved]


class _OldOperator:
    """A 0.80 operator, with helpers that emit its 1.0 replacement."""

    def __init__(self, graph: Graph, operator: Operator, replaced: set[Tensor]) -> None:
        self.graph, self.operator, self.kind = graph, operator, operator.kind
        self.replaced = replaced
        """Constants that have a copy in another shape, and are removed unless something else reads them."""

    def __getitem__(self, name: str) -> Any:
        """An attribute's field. A vector that is absent is empty."""
        if name not in self.operator.options:
            raise InvalidModelError(f"it lacks the attribute that holds {name}")
        return () if (value := self.operator.options[name]) is None else value

    def fields(self, *names: str) -> dict[str, Any]:
        return {name: self[name] for name in names}

    def operands(self, count: int) -> list[Tensor]:
        """Its `count` inputs, and last its one output."""
        inputs, outputs = self.operator.present_inputs, self.operator.outputs
        if (len(inputs), len(outputs)) != (count, 1):
            raise InvalidModelError(
                f"it has {len(inputs)} inputs and {len(outputs)} outputs, but takes {count} and gives 1"
            )
        return [*inputs, *outputs]

    def tensor(self, role: str, dtype: DType, shape: Shape) -> Tensor:
        self.graph.tensors.append(tensor := Tensor(f"{self.operator.outputs[0].name}/{role}", dtype, shape))
        return tensor

    def constant(self, role: str, dtype: DType, values: Any = None) -> Tensor:
        """A vector of `values`, or else of the attribute that `role` names."""
        array = typed(self[role] if values is None else values, dtype, role).reshape(-1)
        tensor = self.tensor(role, dtype, array.shape)
        tensor.data = Tensor.constant(role, array, dtype).data
        return tensor

    def emit(self, kind: str, inputs: list[Tensor], output: Tensor, **options: Any) -> Tensor:
        self.graph.operators.append(Operator(kind, [*inputs], [output], options))
        return output

    def keep(self, *more_inputs: Tensor, **options: Any) -> None:
        self.operator.inputs += more_inputs
        self.operator.options = options
        self.graph.operators.append(self.operator)

    def reshape(self, x: Tensor, result: Tensor, role: str) -> None:
        self.emit("RESHAPE", [x, self.constant(f"{role}_shape", DType.SHAPE, result.shape)], result)


def _convolve(old: _OldOperator, kind: str, operands: list[Tensor], **options: Any) -> None:
    x, weights, bias, result = operands
    if (x.dtype, weights.dtype, result.dtype) == (DType.FLOAT16, DType.FLOAT16, DType.FLOAT32):
        # 1.0 has no convolution from FP16 to FP32, but widening first gives the same products.
        x = old.emit("CAST", [x], old.tensor("input_fp32", result.dtype, x.shape))
        weights = old.emit("CAST", [weights], old.tensor("weights_fp32", result.dtype, weights.shape))
    zero_points = [old.constant("input_zp", x.dtype), old.constant("weight_zp", weights.dtype)]
    acc_type = "FP16" if result.dtype is DType.FLOAT16 else usual_accumulator(kind, x.dtype)
    local_bound = old.operator.options.get("local_bound", False)
    old.emit(kind, [x, weights, bias, *zero_points], result, **options, local_bound=local_bound, acc_type=acc_type)


def _convolution(old: _OldOperator) -> None:
    _convolve(old, old.kind, old.operands(3), **old.fields("pad", "stride", "dilation"))


def _transpose_conv2d(old: _OldOperator) -> None:
    operands = old.operands(3)
    if old["output_shape"] not in ((), operands[-1].shape):
        raise InvalidModelError(f"output_shape is {list(old['output_shape'])}, but the result is {operands[-1].type}")
    _convolve(old, old.kind, operands, **old.fields("out_pad", "stride"))


def _fully_connected(old: _OldOperator) -> None:
    x, weights, bias, result = old.operands(3)

    def as_image(tensor: Tensor, role: str) -> Tensor:
        if len(tensor.shape) != 2:
            raise InvalidModelError(f"the {role} must have rank 2, got {tensor.type}")
        return old.tensor(role, tensor.dtype, (tensor.shape[0], 1, 1, tensor.shape[1]))

    image, filters, accumulators = as_image(x, "input"), as_image(weights, "weights"), as_image(result, "result")
    old.reshape(x, image, "input")
    if weights.is_constant:
        filters.data = weights.data
        old.replaced.add(weights)
    else:
        old.reshape(weights, filters, "weights")
    _convolve(old, "CONV2D", [image, filters, bias, accumulators], pad=(0, 0, 0, 0), stride=(1, 1), dilation=(1, 1))
    old.reshape(accumulators, result, "result")
    if result.dtype is DType.INT48:
        old.graph.operators[-1].extras["location"] = {"text": UPGRADED_FULLY_CONNECTED}


def _matmul(old: _OldOperator) -> None:
    a, b, _ = old.operands(2)
    old.keep(old.constant("a_zp", a.dtype), old.constant("b_zp", b.dtype))


def _avg_pool2d(old: _OldOperator) -> None:
    x, result = old.operands(1)
    zero_points = old.constant("input_zp", x.dtype), old.constant("output_zp", result.dtype)
    old.keep(*zero_points, **old.fields("kernel", "stride", "pad"), acc_type=old["accum_dtype"])


def _negate(old: _OldOperator) -> None:
    x, result = old.operands(1)
    old.keep(old.constant("input1_zp", x.dtype), old.constant("output_zp", result.dtype))


def _mul(old: _OldOperator) -> None:
    old.operands(2)
    old.keep(old.constant("shift", DType.INT8, old.operator.options.get("shift", 0)))


def _table(old: _OldOperator) -> None:
    x, _ = old.operands(1)
    old.keep(old.constant("table", x.dtype))


def _number(old: _OldOperator, x: Tensor, name: str) -> Any:
    """One of a pair of fields, for integers and for floats; the float is FP32 whatever `x` is."""
    if not x.dtype.is_float:
        return old[f"{name}_int"]
    return read_number(bytes(old[f"{name}_fp"]).ljust(4, b"\0"), DType.FLOAT32)


def _clamp(old: _OldOperator) -> None:
    x, _ = old.operands(1)
    bounds = [_number(old, x, end) for end in ("min", "max")]
    if x.dtype.is_integer:
        # The fields are wider than the tensor, and a bound beyond its range does nothing.
        bounds = [max(bounds[0], x.dtype.bounds[0]), min(bounds[1], x.dtype.bounds[1])]
    low, high = typed(bounds, x.dtype, "the range").tolist()
    old.keep(min_val=low, max_val=high, **_PROPAGATE)


def _rescale(old: _OldOperator) -> None:
    operands, flags = old.operands(1), {}
    inputs = [
        old.constant("multiplier", DType.INT32 if old["scale32"] else DType.INT16),
        old.constant("shift", DType.INT8),
    ]
    for side, tensor in zip(("input", "output"), operands, strict=True):
        unsigned, zero_point = old[f"{side}_unsigned"], old[f"{side}_zp"]
        if unsigned and tensor.dtype in SIGNED.values() and tensor.dtype.bounds[1] < zero_point < 2**tensor.dtype.bits:
            zero_point -= 2**tensor.dtype.bits
        inputs.append(old.constant(f"{side}_zp", tensor.dtype, zero_point))
        flags[f"{side}_unsigned"] = unsigned or tensor.dtype in SIGNED
    rounding_mode = "DOUBLE_ROUND" if old["double_round"] else "SINGLE_ROUND"
    old.keep(*inputs, scale32=old["scale32"], rounding_mode=rounding_mode, per_channel=old["per_channel"], **flags)


def _pad(old: _OldOperator) -> None:
    x, _ = old.operands(1)
    old.keep(old.constant("padding", DType.SHAPE), old.constant("pad_const", x.dtype, _number(old, x, "pad_const")))


def _reshape(old: _OldOperator) -> None:
    x, _ = old.operands(1)
    shape = list(old["new_shape"])
    if shape.count(-1) == 1 and prod(shape) < 0:
        shape[shape.index(-1)] = x.type.size // -prod(shape)
    old.keep(old.constant("new_shape", DType.SHAPE, shape))


def _with_shapes(*names: str, kept: tuple[str, ...] = ()) -> Callable[[_OldOperator], None]:
    def rule(old: _OldOperator) -> None:
        old.operands(1)
        old.keep(*(old.constant(name, DType.SHAPE) for name in names), **old.fields(*kept))

    return rule


def _keeping(*names: str, **added: Any) -> Callable[[_OldOperator], None]:
    return lambda old: old.keep(**old.fields(*names), **added)


def _renaming(*roles: str) -> Callable[[_OldOperator], None]:
    return lambda old: old.keep(**{f"{role}_graph": old[f"{role}_branch"] or "" for role in roles})


def _dim(old: _OldOperator) -> None:
    x, result = old.operands(1)
    if not 0 <= old["axis"] < len(x.shape):
        raise InvalidModelError(f"axis {old['axis']} is out of range for {x.type}")
    if result.dtype is not DType.SHAPE or result.type.size != 1:
        raise InvalidModelError(f"the result must be a shape of one value, got {result.type}")
    result.data = Tensor.constant("", typed(x.shape[old["axis"]], DType.SHAPE, "the size"), DType.SHAPE).data


_RULES: dict[str, Callable[[_OldOperator], None]] = {
    **dict.fromkeys(("CONV2D", "CONV3D", "DEPTHWISE_CONV2D"), _convolution),
    **dict.fromkeys(("ARGMAX", "REDUCE_MAX", "REDUCE_MIN"), _keeping("axis", **_PROPAGATE)),
    **dict.fromkeys(("REDUCE_ALL", "REDUCE_ANY", "REDUCE_PRODUCT", "REDUCE_SUM"), _keeping("axis")),
    **dict.fromkeys(("CONCAT", "REVERSE"), _keeping("axis")),
    **dict.fromkeys(("MAXIMUM", "MINIMUM"), _keeping(**_PROPAGATE)),
    "ARITHMETIC_RIGHT_SHIFT": _keeping("round"),
    "AVG_POOL2D": _avg_pool2d,
    "CLAMP": _clamp,
    "COND_IF": _renaming("then", "else"),
    "DIM": _dim,
    "FFT2D": _keeping("inverse", "local_bound"),
    "FULLY_CONNECTED": _fully_connected,
    "MATMUL": _matmul,
    "MAX_POOL2D": _keeping("kernel", "stride", "pad", **_PROPAGATE),
    "MUL": _mul,
    "NEGATE": _negate,
    "PAD": _pad,
    "RESCALE": _rescale,
    "RESHAPE": _reshape,
    "RESIZE": _with_shapes("scale", "offset", "border", kept=("mode",)),
    "RFFT2D": lambda old: old.keep(local_bound=old.operator.options.get("local_bound", False)),
    "SLICE": _with_shapes("start", "size"),
    "TABLE": _table,
    "TILE": _with_shapes("multiples"),
    "TRANSPOSE": _keeping("perms"),
    "TRANSPOSE_CONV2D": _transpose_conv2d,
    "WHILE_LOOP": _renaming("cond", "body"),
}
