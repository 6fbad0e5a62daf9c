"""What a model file holds that an edit of its graphs makes stale."""

from circletool.errors import warn
from circletool.formats.circle.buffers import EXTRAS_KEY as LOADED_BUFFERS
from circletool.formats.circle.offline_plan import METADATA_NAME as MICRO_PLAN
from circletool.ir import Network

_MEMORY_PLANS = {MICRO_PLAN: "`circletool plan`", "ONE_execution_plan_table": "ONE's execution planner"}
"""Metadata that holds memory offsets by tensor or operator index, and the tool that writes each."""
_DESCRIBES_TYPES = ("min_runtime_version", "CONVERSION_METADATA", "reduced_precision_support")
"""Metadata that states the model's types and the runtime version that they need."""


def drop_stale_metadata(network: Network, *, types_changed: bool = False) -> None:
    """Drop the buffer numbering and the memory plan. Every edit and transform that changes tensors calls this."""
    network.extras.pop(LOADED_BUFFERS, None)
    network.extras.pop("metadata_buffer", None)
    for name, tool in _MEMORY_PLANS.items():
        if any(entry.name == name for entry in network.metadata):
            warn(f"the memory plan ({name}) no longer holds and was dropped; {tool} makes a new one")
    stale = {*_MEMORY_PLANS, *(_DESCRIBES_TYPES if types_changed else ())}
    network.metadata = [entry for entry in network.metadata if entry.name not in stale]
