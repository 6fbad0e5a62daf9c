"""Summaries of a model as plain data. `summarize` and `macs` need no operator's definition."""

from circletool.analysis.summary.cost import macs
from circletool.analysis.summary.document import summarize
from circletool.analysis.summary.selection import Selection

__all__ = ["Selection", "macs", "summarize"]
