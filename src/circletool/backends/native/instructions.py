"""The structs of c/instructions.h, field for field. Each lists the memory that its kernel touches."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from circletool.backends.native.instruction_sets import InstructionSet
from circletool.backends.native.memory import Address, contents
from circletool.ir import DType

Accesses: TypeAlias = Iterator[tuple[Address | None, int]]
"""Addresses, each with the number of bytes from it on. An absent operand is None."""

MULTIPLIER_SIZE = 48
_CHUNK = 16
"""Pools and resizes take this many channels at a time."""


class Element(IntEnum):
    INT8 = 0
    UINT8 = 1
    INT16 = 2
    INT32 = 3
    FLOAT32 = 4

    @property
    def size(self) -> int:
        return (1, 1, 2, 4, 4)[self]


ELEMENTS = {DType[element.name]: element for element in Element}


class ProductKind(IntEnum):
    INTEGER_MATRIX = 0
    FLOAT_MATRIX = 1
    FLOAT_DEPTHWISE = 2
    INTEGER_DEPTHWISE = 3

    @property
    def is_float(self) -> bool:
        return self in (ProductKind.FLOAT_MATRIX, ProductKind.FLOAT_DEPTHWISE)


class Operation(IntEnum):
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3
    PRELU = 4
    MAXIMUM = 5
    AVERAGE = 6


class Function(IntEnum):
    LOGISTIC = 0
    TANH = 1
    GELU = 2
    TANH_GELU = 3
    HARD_SWISH = 4


def _greatest(table: Address, count: int) -> int:
    """The greatest offset of a table, of which a kernel reads the first `count`."""
    assert table.buffer.extremes
    length, least, greatest = table.buffer.extremes
    if table.offset or not 0 < count <= length or least < 0 or greatest >= 2**31:
        raise AssertionError(f"a kernel would read {count} of {length} offsets, from {least} to {greatest}")
    return greatest if count == length else int(contents(table, count, "int32").max())


class Requantization(NamedTuple):
    multipliers: Address | None = None
    wraps: int = 0
    uses_ratio: int = 0
    zero_point: int = 0
    low: int = 0
    high: int = 0


class PadInput(NamedTuple):
    input: Address
    output: Address
    element: Element
    input_step: int
    zero_point: int
    images: int
    image_stride: int
    row_stride: int
    top: int
    height: int
    bottom: int
    left: int
    width: int
    right: int

    def accesses(self, target: InstructionSet) -> Accesses:
        last_row = (self.images - 1) * self.image_stride + max(self.height - 1, 0) * self.row_stride
        yield self.input, last_row + self.width * self.input_step * self.element.size
        elements = self.images * (self.top + self.height + self.bottom) * (self.left + self.width + self.right)
        yield self.output, elements * (4 if self.element is Element.FLOAT32 else target.padded_size)


class Interleave(NamedTuple):
    input: Address
    rows: Address
    output: Address
    row_count: int
    width: int

    def accesses(self, target: InstructionSet) -> Accesses:
        chunks = self.width + -self.width % (4 * target.lanes)
        yield self.input, _greatest(self.rows, self.row_count * target.dot_depth) + chunks * target.padded_size
        yield self.output, 4 * ((self.row_count - 1) * self.width + chunks)


class PackWeights(NamedTuple):
    input: Address
    output: Address
    bias: Address | None
    element: Element
    channels: int
    depth: int
    channel_stride: int
    depth_stride: int
    bias_base: int
    zero_point: int

    def accesses(self, target: InstructionSet) -> Accesses:
        last = (self.channels - 1) * self.channel_stride + (self.depth - 1) * self.depth_stride
        yield self.input, last + self.element.size
        yield self.output, packed_size(target, self.element, self.channels, self.depth)
        yield self.bias, 4 * self.channels


def packed_size(target: InstructionSet, element: Element, channels: int, depth: int) -> int:
    row = 4 * depth if element is Element.FLOAT32 else -(-depth // target.dot_depth) * target.dot_depth
    return target.packed_channels(channels) * row


class Product(NamedTuple):
    input: Address
    rows: Address
    taps: Address
    weights: Address
    bias: Address
    row_corrections: Address | None
    output: Address
    estimates: Address | None
    kind: ProductKind
    row_count: int
    tap_count: int
    channels: int
    output_stride: int
    low: float = 0.0
    high: float = 0.0
    requantization: Requantization = Requantization()

    def accesses(self, target: InstructionSet) -> Accesses:
        lanes = target.packed_channels(self.channels)
        last = _greatest(self.rows, self.row_count) + _greatest(self.taps, self.tap_count)
        yield self.input, last + 4 * (lanes if self.kind >= ProductKind.FLOAT_DEPTHWISE else 1)
        yield self.weights, lanes * self.tap_count * (4 if self.kind.is_float else target.dot_depth)
        yield self.bias, 4 * lanes
        yield self.row_corrections, 4 * self.row_count
        yield self.output, (self.row_count - 1) * self.output_stride + lanes * (1 if self.estimates else 4)
        yield self.estimates, 12 * -(-self.channels // target.block) * target.block
        yield self.requantization.multipliers, MULTIPLIER_SIZE * self.channels


class Requantize(NamedTuple):
    input: Address
    high_bytes: Address | None
    bias: Address
    domain: Address | None
    output: Address
    output_element: Element
    rows: int
    channels: int
    requantization: Requantization

    def accesses(self, _: InstructionSet) -> Accesses:
        count = self.rows * self.channels
        yield from ((self.input, 4 * count), (self.high_bytes, 4 * count))
        yield from ((self.bias, 8 * self.channels), (self.domain, 16 * self.channels))
        yield self.output, count * self.output_element.size
        yield self.requantization.multipliers, MULTIPLIER_SIZE * self.channels


class Operands(NamedTuple):
    a: Address
    b: Address
    a_rows: Address
    b_rows: Address
    output: Address
    a_step: int
    b_step: int
    row_count: int
    width: int
    operation: Operation

    def accesses(self, size: int, overrun: int = 0) -> Accesses:
        for operand, rows, step in ((self.a, self.a_rows, self.a_step), (self.b, self.b_rows, self.b_step)):
            yield operand, _greatest(rows, self.row_count) + size * (self.width + overrun if step else 1)
        yield self.output, size * (self.row_count * self.width + overrun)


class FloatBinary(NamedTuple):
    operands: Operands
    low: float
    high: float

    def accesses(self, _: InstructionSet) -> Accesses:
        return self.operands.accesses(4)


class QuantizedBinary(NamedTuple):
    operands: Operands
    input_multipliers: Address | None
    estimate: Address | None
    element: Element
    a_zero_point: int
    b_zero_point: int
    left_shift: int
    margin: int
    requantization: Requantization

    def accesses(self, target: InstructionSet) -> Accesses:
        yield from self.operands.accesses(self.element.size, target.block + 8 if self.estimate else 0)
        yield from ((self.input_multipliers, 2 * MULTIPLIER_SIZE), (self.estimate, 20))
        yield self.requantization.multipliers, MULTIPLIER_SIZE


class Lookup(NamedTuple):
    input: Address
    table: Address
    output: Address
    input_size: int
    output_size: int
    elements: int

    def accesses(self, _: InstructionSet) -> Accesses:
        yield from ((self.input, self.elements * self.input_size), (self.output, self.elements * self.output_size))
        yield self.table, 256**self.input_size * self.output_size


class Quantize(NamedTuple):
    input: Address
    output: Address
    element: Element
    elements: int
    zero_point: int
    low: int
    high: int
    scale: float

    def accesses(self, _: InstructionSet) -> Accesses:
        yield from ((self.input, 4 * self.elements), (self.output, self.element.size * self.elements))


class Dequantize(NamedTuple):
    input: Address
    output: Address
    element: Element
    elements: int
    zero_point: int
    scale: float

    def accesses(self, _: InstructionSet) -> Accesses:
        yield from ((self.input, self.element.size * self.elements), (self.output, 4 * self.elements))


class Pool(NamedTuple):
    input: Address
    vertical_spans: Address
    horizontal_spans: Address
    output: Address
    element: Element
    operation: Operation
    images: int
    height: int
    width: int
    channels: int
    output_height: int
    output_width: int
    low: float
    high: float
    initial: float

    def accesses(self, _: InstructionSet) -> Accesses:
        pixel = self.channels * self.element.size
        rows = (self.images - 1) * self.height + _greatest(self.vertical_spans, 2 * self.output_height)
        pixels = (rows - 1) * self.width + _greatest(self.horizontal_spans, 2 * self.output_width)
        overrun = -self.channels % _CHUNK * self.element.size
        yield self.input, pixels * pixel + overrun
        yield self.output, self.images * self.output_height * self.output_width * pixel + overrun


class Resize(NamedTuple):
    input: Address
    rows: Address
    row_weights: Address
    columns: Address
    column_weights: Address
    output: Address
    element: Element
    images: int
    image_stride: int
    height: int
    width: int
    channels: int

    def accesses(self, _: InstructionSet) -> Accesses:
        pixel, overrun = self.channels * self.element.size, -self.channels % _CHUNK * self.element.size
        last = _greatest(self.rows, 2 * self.height) + _greatest(self.columns, 2 * self.width)
        yield self.input, (self.images - 1) * self.image_stride + last + pixel + overrun
        yield from ((self.row_weights, 8 * self.height), (self.column_weights, 8 * self.width))
        yield self.output, self.images * self.height * self.width * pixel + overrun


class Sum(NamedTuple):
    input: Address
    output: Address
    element: Element
    outer: int
    length: int
    inner: int
    divisor: int

    def accesses(self, _: InstructionSet) -> Accesses:
        yield self.input, self.outer * self.length * self.inner * self.element.size
        yield self.output, 4 * self.outer * self.inner


class Softmax(NamedTuple):
    input: Address
    exponentials: Address | None
    reciprocals: Address | None
    output: Address
    element: Element
    output_element: Element
    rows: int
    depth: int
    beta: float

    def accesses(self, _: InstructionSet) -> Accesses:
        yield self.input, self.rows * self.depth * self.element.size
        yield from ((self.exponentials, 4 * 256**self.element.size), (self.reciprocals, 2 * 513))
        yield self.output, self.rows * self.depth * self.output_element.size


class Copy(NamedTuple):
    input: Address
    input_rows: Address
    output: Address
    output_rows: Address
    row_count: int
    size: int

    def accesses(self, _: InstructionSet) -> Accesses:
        yield self.input, _greatest(self.input_rows, self.row_count) + self.size
        yield self.output, _greatest(self.output_rows, self.row_count) + self.size


class FloatFunction(NamedTuple):
    input: Address
    output: Address
    function: Function
    elements: int

    def accesses(self, _: InstructionSet) -> Accesses:
        yield from ((self.input, 4 * self.elements), (self.output, 4 * self.elements))


Instruction: TypeAlias = (
    PadInput
    | Interleave
    | PackWeights
    | Product
    | Requantize
    | FloatBinary
    | QuantizedBinary
    | Lookup
    | Quantize
    | Dequantize
    | Pool
    | Resize
    | Sum
    | Softmax
    | Copy
    | FloatFunction
)
"""In the order of the opcodes."""
