"""Exact rewrites that get round a target's refusals and faults."""

from circletool.transforms.optimize.workarounds.search import avoid_faults

__all__ = ["avoid_faults"]
