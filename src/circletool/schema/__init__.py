"""flatc's Python bindings, with the object API: `from circletool.schema import circle, tflite`.

scripts/generate_bindings.py writes both modules. They check no bounds, so `circletool.load` never parses with them.
"""

from importlib import import_module
from typing import Any

__all__ = ["circle", "tflite"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
