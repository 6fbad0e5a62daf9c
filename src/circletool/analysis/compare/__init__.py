"""Why two runs of a model disagree: the first layer that differs, and what reproduces the difference."""

from circletool.analysis.compare.comparing import compare
from circletool.analysis.compare.comparison import Comparison

__all__ = ["Comparison", "compare"]
