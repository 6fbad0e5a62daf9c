"""Elements that TFLite Micro never writes. On a device they hold what the arena held before, which is no fault."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from circletool.analysis.compare.references import Counterpart, Layers
from circletool.ir import Array, Graph, Tensor
from circletool.ops.custom_options import decode_custom_options


def unset_elements(graph: Graph) -> dict[int, Array]:
    """A flat mask for each tensor that has some: SignalEnergy's bins outside its range, and their copies."""
    masks: dict[Tensor, Array] = {}
    for operator in graph.operators:
        if operator.kind == "CUSTOM:SignalEnergy" and not (result := operator.outputs[0]).dynamic_axes:
            options = decode_custom_options(operator.custom_options, ["start_index", "end_index"])
            bins = np.arange(result.type.size)
            masks[result] = (bins < options["start_index"]) | (bins >= options["end_index"])
        elif operator.kind in ("CAST", "RESHAPE") and (source := operator.inputs[0]) in masks:
            masks[operator.outputs[0]] = masks[source]
    indices = graph.indices()
    return {indices[tensor]: mask for tensor, mask in masks.items() if mask.any()}


def without_unset(theirs: dict[int, Counterpart], ours: Layers, masks: Mapping[int, Array]) -> dict[int, Counterpart]:
    """Those elements become gaps. A checksum covers them, so it says nothing."""
    found = dict(theirs)
    for index, flat in masks.items():
        if (other := theirs.get(index)) and other.values.size == flat.size:
            unset = flat.reshape(other.values.shape)
            seen = ~unset if other.seen is None else other.seen & ~unset
            found[index] = replace(other, values=np.where(unset, ours[index], other.values), seen=seen, checksum=None)
    return found
