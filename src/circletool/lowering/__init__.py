"""TOSA graphs to circle operators, where those give the same results."""

from circletool.lowering.network import lower

__all__ = ["lower"]
