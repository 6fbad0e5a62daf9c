"""Kernel tests: load them, run them, generate them, and assert on tensors. Nothing here needs pytest."""

from circletool.testing.assertions import assert_close
from circletool.testing.cases import Case, Result
from circletool.testing.discovery import load_cases
from circletool.testing.generation import generate_cases, operator_case
from circletool.testing.gtest_writer import save_gtest
from circletool.testing.inputs import seeded_inputs

__all__ = [
    "Case",
    "Result",
    "assert_close",
    "generate_cases",
    "load_cases",
    "operator_case",
    "save_gtest",
    "seeded_inputs",
]
