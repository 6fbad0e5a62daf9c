"""Lowers TOSA graphs to circle operators, where those give the same results."""

from circletool.transforms.from_tosa.network import lower

__all__ = ["lower"]
