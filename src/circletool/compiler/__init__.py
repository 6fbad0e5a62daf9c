"""Compiles a model to C: the schedule of calls, the memory plan, and the text. `backends.c` has the kernels."""

from circletool.compiler.compiled import CompiledModel, compile_to_c

__all__ = ["CompiledModel", "compile_to_c"]
