"""Read, write, inspect, build and run circle, tflite and TOSA models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from circletool.errors import CircletoolError, CircletoolWarning, InputError, InvalidModelError, UnsupportedError
from circletool.ir import DType, Graph, Operator, Quantization, Tensor
from circletool.limits import limits
from circletool.model import Model, load

if TYPE_CHECKING:
    from circletool.analysis.compare import compare
    from circletool.analysis.diff import diff
    from circletool.analysis.verify import verify
    from circletool.builder.builder import Builder, TosaBuilder
    from circletool.builder.editor import Editor
    from circletool.inference.findings import Finding
    from circletool.runtime.interpreter import Interpreter
    from circletool.targets.arena.plan import plan
    from circletool.targets.resolver import op_resolver
    from circletool.transforms.extract import extract
    from circletool.transforms.quantize.quantizer import quantize

# These are imported on first use, so that a command that only reads a model starts quickly.
_HOMES = {
    "Builder": "builder.builder",
    "Editor": "builder.editor",
    "Finding": "inference.findings",
    "Interpreter": "runtime.interpreter",
    "TosaBuilder": "builder.builder",
    "compare": "analysis.compare",
    "diff": "analysis.diff",
    "extract": "transforms.extract",
    "op_resolver": "targets.resolver",
    "plan": "targets.arena.plan",
    "quantize": "transforms.quantize.quantizer",
    "verify": "analysis.verify",
}

__all__ = [
    "Builder",
    "CircletoolError",
    "CircletoolWarning",
    "DType",
    "Editor",
    "Finding",
    "Graph",
    "InputError",
    "Interpreter",
    "InvalidModelError",
    "Model",
    "Operator",
    "Quantization",
    "Tensor",
    "TosaBuilder",
    "UnsupportedError",
    "compare",
    "diff",
    "extract",
    "limits",
    "load",
    "op_resolver",
    "plan",
    "quantize",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
