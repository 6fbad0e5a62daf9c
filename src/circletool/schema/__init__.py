"""flatc's Python bindings, with the object API: `from circletool.schema import circle, tflite`.

scripts/generate_bindings.py writes both modules. They check no bounds, so `circletool.load` never parses with them.
"""

__all__ = ["circle", "tflite"]
