"""Read, write, inspect, build and run circle, tflite and TOSA models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from circletool.errors import CircletoolError, CircletoolWarning, InputError, InvalidModelError, UnsupportedError
from circletool.limits import limits

if TYPE_CHECKING:
    from circletool import schema, testing
    from circletool.analysis.compare import Comparison, compare
    from circletool.analysis.compare.errors import Location
    from circletool.analysis.compare.evidence import Explanation
    from circletool.analysis.compare.known_faults import KnownFault
    from circletool.analysis.compare.report import FirstDifference, Layer
    from circletool.analysis.diff import Difference, diff
    from circletool.analysis.ranking.ranker import RankedLayer, Ranking
    from circletool.analysis.verify import verify
    from circletool.builder.builder import Builder, TosaBuilder
    from circletool.builder.editor import Editor, TosaEditor
    from circletool.compiler import CompiledModel, compile_to_c
    from circletool.inference.findings import Finding
    from circletool.ir import (
        DType,
        Graph,
        Metadata,
        Network,
        Operator,
        Quantization,
        QuantizationDetails,
        Signature,
        Tensor,
        TensorType,
    )
    from circletool.model import Model, load
    from circletool.runtime.interpreter import Interpreter
    from circletool.targets.arena.allocations import Allocation, Peak
    from circletool.targets.arena.plan import Plan, Scratch, plan
    from circletool.targets.log_header import log_header
    from circletool.targets.resolver import op_resolver
    from circletool.transforms.extract import extract
    from circletool.transforms.optimize.optimizer import optimize
    from circletool.transforms.quantize.quantizer import quantize

# These are imported on first use, so that a command starts quickly and can handle Ctrl-C while it imports NumPy.
_LAZY_PACKAGES = ("schema", "testing")
_LAZY_NAMES = {
    "analysis.compare": ("Comparison", "compare"),
    "analysis.compare.errors": ("Location",),
    "analysis.compare.evidence": ("Explanation",),
    "analysis.compare.known_faults": ("KnownFault",),
    "analysis.compare.report": ("FirstDifference", "Layer"),
    "analysis.diff": ("Difference", "diff"),
    "analysis.ranking.ranker": ("RankedLayer", "Ranking"),
    "analysis.verify": ("verify",),
    "builder.builder": ("Builder", "TosaBuilder"),
    "builder.editor": ("Editor", "TosaEditor"),
    "compiler": ("CompiledModel", "compile_to_c"),
    "inference.findings": ("Finding",),
    "ir": (
        "DType",
        "Graph",
        "Metadata",
        "Network",
        "Operator",
        "Quantization",
        "QuantizationDetails",
        "Signature",
        "Tensor",
        "TensorType",
    ),
    "model": ("Model", "load"),
    "runtime.interpreter": ("Interpreter",),
    "targets.arena.allocations": ("Allocation", "Peak"),
    "targets.arena.plan": ("Plan", "Scratch", "plan"),
    "targets.log_header": ("log_header",),
    "targets.resolver": ("op_resolver",),
    "transforms.extract": ("extract",),
    "transforms.optimize.optimizer": ("optimize",),
    "transforms.quantize.quantizer": ("quantize",),
}

__all__ = [
    "Allocation",
    "Builder",
    "CircletoolError",
    "CircletoolWarning",
    "Comparison",
    "CompiledModel",
    "DType",
    "Difference",
    "Editor",
    "Explanation",
    "Finding",
    "FirstDifference",
    "Graph",
    "InputError",
    "Interpreter",
    "InvalidModelError",
    "KnownFault",
    "Layer",
    "Location",
    "Metadata",
    "Model",
    "Network",
    "Operator",
    "Peak",
    "Plan",
    "Quantization",
    "QuantizationDetails",
    "RankedLayer",
    "Ranking",
    "Scratch",
    "Signature",
    "Tensor",
    "TensorType",
    "TosaBuilder",
    "TosaEditor",
    "UnsupportedError",
    "compare",
    "compile_to_c",
    "diff",
    "extract",
    "limits",
    "load",
    "log_header",
    "op_resolver",
    "optimize",
    "plan",
    "quantize",
    "schema",
    "testing",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _LAZY_PACKAGES:
            return import_module(f"{__name__}.{name}")
        for module, names in _LAZY_NAMES.items():
            if name in names:
                globals()[name] = value = getattr(import_module(f"{__name__}.{module}"), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
