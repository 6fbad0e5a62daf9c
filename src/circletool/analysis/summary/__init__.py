"""What a model holds, as plain data. Nothing here needs an operator's definition."""

from circletool.analysis.summary.cost import macs

__all__ = ["macs"]
