"""Runs the passes over a model's graphs until none applies."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse

from circletool.errors import InputError, UnsupportedError, within_memory
from circletool.formats.circle.offline_plan import ETHOS_U
from circletool.formats.circle.stale import drop_stale_metadata
from circletool.inference.structure import require_sound
from circletool.ir import Graph, Network
from circletool.ir.copying import copy_network
from circletool.ir.edits import drop_unused_tensors
from circletool.ir.graph import require_network
from circletool.model import Model
from circletool.runtime.interpreter import require_understood
from circletool.targets.registry import target_named
from circletool.targets.target import Target
from circletool.testing.assertions import DEFAULT_ATOL, Tolerance
from circletool.transforms.optimize import (
    activations,
    arithmetic,
    conversions,
    dilation,
    folding,
    layers,
    layout,
    movement,
    removal,
)
from circletool.transforms.optimize.check import Reference
from circletool.transforms.optimize.interface import use_integer_io
from circletool.transforms.optimize.rewriter import Pass, Rewriter
from circletool.transforms.optimize.shapes import (
    InputShapes,
    fix_input_shapes,
    fix_stored_sizes,
    require_fitting_shapes,
    require_fitting_stored_sizes,
)
from circletool.transforms.optimize.strip import strip_graphs, without_metadata
from circletool.transforms.optimize.workarounds import avoid_faults

_OPERATOR_PASSES: dict[str, Pass] = {
    "remove-dead": removal.remove_dead,
    "fold-constants": folding.fold_constants,
    "remove-identities": removal.remove_identities,
    "merge-subexpressions": removal.merge_common_subexpressions,
    "merge-reshapes": movement.merge_reshapes,
    "move-transposes": layout.move_transposes,
    "merge-transposes": movement.merge_transposes,
    "merge-casts": conversions.merge_casts,
    "merge-quantize-pairs": conversions.merge_quantize_pairs,
    "fuse-pads": layers.fuse_pads,
    "fuse-arithmetic": arithmetic.fuse_arithmetic,
    "fuse-activations": activations.fuse_activations,
    "fuse-dilations": dilation.fuse_dilations,
    "avoid-faults": avoid_faults,
}
_MERGE_CONSTANTS = "merge-constants"
"""This runs last, since weights that operators share could no longer take their batch normalization."""
PASSES = (*_OPERATOR_PASSES, _MERGE_CONSTANTS)
_MOST_SWEEPS = 8
"""One sweep collapses a whole chain. Another is needed only where a removal frees an earlier tensor for fusion."""


@dataclass(frozen=True)
class Settings:
    """The arguments of `optimize`."""

    target: str | None
    passes: list[str]
    input_shapes: InputShapes
    integer_io: bool
    strip: bool
    check: bool
    seed: int
    atol: float


def optimize(
    model: Network,
    target: str | None = None,
    *,
    passes: Iterable[str] | None = None,
    skip: Iterable[str] = (),
    input_shapes: InputShapes | None = None,
    integer_io: bool = False,
    strip: bool = False,
    check: bool = True,
    seed: int = 0,
    atol: float = DEFAULT_ATOL,
) -> Model:
    """A new model with fewer operators and bytes that gives the same results, and avoids the faults of `target`.

    All passes run, unless `passes` or `skip` name some. `input_shapes` fixes the shapes of inputs, by position or name.
    `integer_io` removes the conversions at float inputs and outputs, and `strip` all that the target never reads.

    With `check`, both models run on inputs drawn from `seed`, and any difference is an error: integers must be equal in
    every numerics profile, and floats within `atol` times the output's largest magnitude, or times 1 if that is more.
    """
    settings = Settings(target, chosen_passes(passes, skip), input_shapes or {}, integer_io, strip, check, seed, atol)
    return run_optimizer(model, settings)[0]


def chosen_passes(passes: Iterable[str] | None, skip: Iterable[str]) -> list[str]:
    wanted, skipped = _pass_names(PASSES if passes is None else passes), _pass_names(skip)
    return [name for name in PASSES if name in wanted - skipped]


def _pass_names(given: Iterable[str]) -> set[str]:
    texts = [given] if isinstance(given, str) else given
    names = {name.strip().lower().replace("_", "-") for text in texts for name in str(text).split(",")} - {""}
    if unknown := sorted(names - set(PASSES)):
        raise InputError(f"there is no pass {unknown[0]!r:.60}; the passes are {', '.join(PASSES)}")
    return names


@within_memory
def run_optimizer(model: Network, settings: Settings) -> tuple[Model, Counter[str]]:
    """The new model, and how often each pass applied."""
    _require_optimizable(model)
    target, passes = None if settings.target is None else target_named(settings.target), settings.passes
    network, tolerance = Model.of(copy_network(model)), Tolerance(settings.atol)
    fix_input_shapes(network, settings.input_shapes)
    if settings.input_shapes:
        require_fitting_shapes(network)
    static_target = target if target and target.trusts_declared_shapes and "avoid-faults" in passes else None
    if settings.check or static_target:
        require_fitting_stored_sizes(network)
    if static_target:
        fix_stored_sizes(network, static_target)
    reference = Reference(network, settings.seed) if settings.check else None

    if settings.strip:
        network = without_metadata(network)
    rewrites = _rewrite(network, target, passes)
    if settings.integer_io:
        rewrites["integer-io"] = use_integer_io(network, _entry_graphs(network))
    if rewrites.total() or settings.strip or "remove-dead" in passes:
        for graph in network.graphs:
            drop_unused_tensors(graph)
    if rewrites.total() or _tensor_types(network) != _tensor_types(model):
        drop_stale_metadata(network)
    if settings.strip:
        strip_graphs(network, target)
    if _MERGE_CONSTANTS in passes:
        rewrites[_MERGE_CONSTANTS] += removal.share_buffers(network)
    if reference:
        reference.check(network, tolerance.absolute)
    return network, +rewrites


def _require_optimizable(model: Network) -> None:
    require_network(model)
    if model.format == "tosa":
        raise UnsupportedError("only circle and tflite models can be optimized; `circletool convert` makes one of TOSA")
    if any(operator.kind == ETHOS_U for graph in model.graphs for operator in graph.operators):
        raise UnsupportedError("Vela has compiled this model and fixed its memory; optimize it before Vela")
    for graph in model.graphs:
        require_understood(model, graph)
        require_sound(model, graph)


def _call_counts(network: Network) -> Counter[Graph | None]:
    return Counter(network.graph(key) for graph in network.graphs for op in graph.operators for key in op.callees)


def _entry_graphs(network: Network) -> list[Graph]:
    """Those that the user runs, and that no operator calls."""
    entries, calls = (network.main, *(network.graph(s.graph) for s in network.signatures)), _call_counts(network)
    return [graph for graph in dict.fromkeys(entries) if graph and not calls[graph]]


def _rewrite(network: Network, target: Target | None, passes: list[str]) -> Counter[str]:
    """Callers come before the graphs that they call, and hand their shapes down."""
    rewrites, known, calls = Counter[str](), _entry_graphs(network), _call_counts(network)
    calls.update(network.graph(key) for key in (0, *(signature.graph for signature in network.signatures)))
    for graph in known:
        rewriter = _rewrite_graph(partial(Rewriter, network, graph, target, has_known_inputs=True), passes, rewrites)
        known += _fix_callee_shapes(rewriter, calls)
    for graph in filterfalse(set(known).__contains__, network.graphs):
        _rewrite_graph(partial(Rewriter, network, graph, target, has_known_inputs=False), passes, rewrites)
    return rewrites


def _rewrite_graph(new_rewriter: Callable[[], Rewriter], passes: list[str], rewrites: Counter[str]) -> Rewriter:
    for _ in range(_MOST_SWEEPS):
        rewriter = new_rewriter()
        if not (applied := _sweep(rewriter, [name for name in passes if name in _OPERATOR_PASSES])):
            break
        rewrites.update(applied)
    if _MERGE_CONSTANTS in passes:
        rewrites[_MERGE_CONSTANTS] += removal.merge_constants(rewriter)
    return rewriter


def _fix_callee_shapes(caller: Rewriter, calls: Counter[Graph | None]) -> Iterator[Graph]:
    """A graph with one caller gets the shapes of its arguments, if those are static and a loop keeps them."""
    for operator in caller.graph.operators:
        arguments = operator.present_inputs
        if operator.callees and not caller.is_faulty(operator) and caller.is_static(*arguments, *operator.outputs):
            for callee in map(caller.network.graph, operator.callees):
                if callee and calls[callee] == 1:
                    for parameter, argument in zip(callee.inputs[::-1], arguments[::-1], strict=False):
                        parameter.shape, parameter.shape_signature = argument.shape, None
                    yield callee


def _sweep(rewriter: Rewriter, passes: list[str]) -> Counter[str]:
    """Offer each operator in turn, and each that a pass makes, to the passes until one takes it."""
    applied = Counter[str]()
    while rewriter.pending:
        if (operator := rewriter.pending.pop()) in rewriter:
            for name in passes:
                if _OPERATOR_PASSES[name](rewriter, operator):
                    applied[name] += 1
                    break
    return applied


def _tensor_types(network: Network) -> list[object]:
    return [(tensor.dtype, tensor.shape) for graph in network.graphs for tensor in graph.tensors]
