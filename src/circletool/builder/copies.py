"""The former names of `ir.copying`, `ir.edits` and `formats.circle.stale`, until their last callers use those."""

from circletool.formats.circle.stale import drop_stale_metadata as forget_layout
from circletool.ir import Network
from circletool.ir.copying import copy_network
from circletool.ir.edits import drop_unused_tensors
from circletool.model import Model

__all__ = ["copy_model", "drop_unused_tensors", "forget_layout"]


def copy_model(network: Network) -> Model:
    return Model.of(copy_network(network))
