"""Kernel tests: load them, run them, generate them, and assert on tensors."""
