"""Operator versions are declared in `circletool.ops.versions`."""

from circletool.ops.versions import operator_version

__all__ = ["operator_version"]
