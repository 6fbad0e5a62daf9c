"""Chooses among the equivalent forms of an operator. The target's own rules say which form it gets right."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from circletool.inference.standalone import primitive_of
from circletool.ir import Operator, Tensor, storage
from circletool.numerics.runtimes import RUNTIMES, Numerics
from circletool.ops import CIRCLE
from circletool.primitives import Requantization, Weighted
from circletool.targets.target import Target
from circletool.transforms.optimize.activations import RANGES
from circletool.transforms.optimize.layers import CONVOLUTIONS, LAYERS
from circletool.transforms.optimize.movement import RESHAPES
from circletool.transforms.optimize.removal import REDUCTIONS
from circletool.transforms.optimize.rewriter import Rewriter, faults
from circletool.transforms.optimize.workarounds import equivalents, ranks, splitting, weighted

Form: TypeAlias = Callable[[Rewriter, Operator], list[Operator]]
"""Gives operators that compute the same results, or none if it does not apply. It leaves the graph as it is."""

_BROADCASTING = (
    *("ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE", "MAXIMUM", "MINIMUM", "FLOOR_DIV", "FLOOR_MOD", "PRELU"),
    *("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"),
)
_ANY_SHAPE: list[tuple[tuple[str, ...] | None, Form]] = [
    (None, equivalents.with_lowest_version),
    (None, equivalents.with_int32_indices),
    (("TRANSPOSE", "SPLIT", "SPLIT_V", *REDUCTIONS), equivalents.with_plain_axes),
    (tuple(equivalents.SYNONYMS), equivalents.as_synonym),
    (("CAST",), equivalents.as_comparison_with_zero),
    (("PADV2",), equivalents.as_pad),
    (tuple(RANGES), equivalents.as_maximum_and_minimum),
    ((*LAYERS, "SVDF"), weighted.with_zero_bias),
    (LAYERS, weighted.with_int8_weights),
    (CONVOLUTIONS[:2], weighted.with_scale_for_each_channel),
]
_STATIC_SHAPE: list[tuple[tuple[str, ...] | None, Form]] = [
    (RESHAPES, equivalents.as_reshape),
    (tuple(RANGES), equivalents.as_pool),
    (("STRIDED_SLICE",), equivalents.with_plain_bounds),
    (REDUCTIONS, splitting.with_separate_reshape),
    (("SPACE_TO_BATCH_ND",), splitting.with_separate_pad),
    (("CONCATENATION",), splitting.in_halves),
    (("SPLIT", "SPLIT_V"), splitting.as_slices),
    (("PACK",), splitting.as_concatenation),
    (("UNPACK",), splitting.as_split),
    (("SLICE",), equivalents.as_strided_slice),
    (("DEPTHWISE_CONV_2D",), weighted.with_true_depth_multiplier),
    (LAYERS, splitting.with_separate_activation),
    (CONVOLUTIONS[:2], weighted.with_exact_input),
    (CONVOLUTIONS[:2], weighted.with_dilated_weights),
    (("CONV_2D",), weighted.as_one_for_each_group),
    (("TRANSPOSE_CONV",), weighted.with_whole_output),
    (("FULLY_CONNECTED", "SOFTMAX", "L2_NORMALIZATION"), ranks.on_rows),
    (("TRANSPOSE",), ranks.transpose_of_fewer_axes),
    (("PAD", "PADV2"), ranks.pad_of_fewer_axes),
    (("PAD", "PADV2"), splitting.pad_in_two_steps),
    (("BATCH_MATMUL",), ranks.product_of_fewer_axes),
    (REDUCTIONS, ranks.reduction_of_fewer_axes),
    (_BROADCASTING, ranks.elementwise_of_fewer_axes),
]
_MOST_REWRITES = 4
"""How many rewrites one operator may need in a row, as a convolution with groups, int4 weights and no bias does."""


def avoid_faults(graph: Rewriter, operator: Operator) -> bool:
    """Replace an operator that the target refuses or gets wrong by equivalent ones that it runs."""
    if graph.target is None or operator.kind not in CIRCLE.definitions:
        return False
    if any(_densify(graph, tensor) for tensor in operator.present_inputs):
        graph.pending.append(operator)
        return True
    # An SVDF has state, but its forms only add a bias and do not move it.
    if not graph.is_plain(operator) and (operator.kind != "SVDF" or graph.is_faulty(operator)):
        return False
    best = _best_form(graph, graph.target, operator, set())
    return best != [operator] and graph.substitute([operator], best)


def _densify(graph: Rewriter, tensor: Tensor) -> bool:
    if tensor.sparsity is None or not tensor.is_constant or graph.target is None:
        return False
    dense = Tensor(tensor.name, tensor.dtype, tensor.shape, tensor.quantization)
    if not any(rule.applies(tensor) and not rule.applies(dense) for rule in graph.target.tensor_rules):
        return False
    tensor.data, tensor.sparsity = storage.pack(tensor.values(), tensor.dtype), None
    return True


def _best_form(graph: Rewriter, target: Target, operator: Operator, used: set[Form]) -> list[Operator]:
    best, fewest = [operator], faults([operator], target)
    if len(used) >= _MOST_REWRITES or not any(fewest):
        return best
    for form, parts in _forms(graph, operator, used):
        # Halving is the one rewrite that can help again, and it ends by itself.
        again = used if form is splitting.in_halves else used | {form}
        candidate = [each for part in parts for each in _best_form(graph, target, part, again)]
        if (found := faults(candidate, target)) < fewest:
            best, fewest = candidate, found
        if not any(fewest):
            break
    return best


def _forms(graph: Rewriter, operator: Operator, used: set[Form]) -> Iterator[tuple[Form, list[Operator]]]:
    tensors = (*operator.present_inputs, *operator.outputs)
    is_static = graph.is_static(*tensors) and all(tensor.type.size for tensor in tensors)
    for kinds, form in (*_ANY_SHAPE, *(_STATIC_SHAPE if is_static else ())):
        if form not in used and (kinds is None or operator.kind in kinds) and (parts := form(graph, operator)):
            layers = [part for part in parts if part.kind in LAYERS]
            if all(_rounding(part, each) == _rounding(operator, each) for part in layers for each in RUNTIMES.values()):
                yield form, parts


def _rounding(layer: Operator, numerics: Numerics) -> object:
    """The runtimes choose a layer's rounding by the types of its weights and its bias."""
    primitive = primitive_of(layer, CIRCLE.definitions[layer.kind], numerics=numerics)
    stage = primitive.output_stage if isinstance(primitive, Weighted) else None
    if not isinstance(stage, Requantization):
        return None
    return stage.rescale.rounding, stage.accumulator_bits
