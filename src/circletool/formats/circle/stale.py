"""What a model file holds that an edit of its graphs makes stale."""

from circletool.errors import warn
from circletool.formats.circle.buffers import EXTRAS_KEY as LOADED_BUFFERS
from circletool.formats.circle.offline_plan import METADATA_NAME as MEMORY_PLAN
from circletool.ir import Network

_DESCRIBES_TYPES = ("min_runtime_version", "CONVERSION_METADATA", "reduced_precision_support")
"""Metadata that states the model's types and the runtime version that they need."""


def drop_stale_metadata(network: Network, *, types_changed: bool = False) -> None:
    """Drop the buffer numbering and the memory plan. Every edit and transform that changes tensors calls this."""
    network.extras.pop(LOADED_BUFFERS, None)
    network.extras.pop("metadata_buffer", None)
    if any(entry.name == MEMORY_PLAN for entry in network.metadata):
        warn(f"the memory plan ({MEMORY_PLAN}) no longer holds and was dropped; `circletool plan` makes a new one")
    stale = {MEMORY_PLAN, *(_DESCRIBES_TYPES if types_changed else ())}
    network.metadata = [entry for entry in network.metadata if entry.name not in stale]
