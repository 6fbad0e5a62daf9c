"""`Target`: the one form in which we keep what is known of a runtime."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from circletool.inference.findings import Finding
from circletool.ir import Format, Network, Operator
from circletool.numerics.runtimes import Numerics
from circletool.targets.arena.memory_model import MemoryModel
from circletool.targets.rules import Rule, TensorRule, Use, Verdict
from circletool.targets.support import Support

ModelRule: TypeAlias = Callable[["Target", Network], Iterator[Finding]]
"""For what no one operator or tensor shows."""


@dataclass(frozen=True, eq=False)
class Target:
    """A runtime with one set of kernels. One that builds on another is a `dataclasses.replace` of its record."""

    name: str
    title: str
    """How messages name it."""
    version: str
    """The upstream version that the record describes."""
    numerics: Numerics
    formats: tuple[Format, ...]
    """Those that it loads, with its own first."""
    support: Callable[[], Mapping[str, Support]]
    """Gives its kernels by operator kind. A table is read only when it is needed."""
    rules: tuple[Rule, ...]
    tensor_rules: tuple[TensorRule, ...] = ()
    model_rules: tuple[ModelRule, ...] = ()
    inexactness: str = ""
    """How its results can differ from its numerics even where no rule applies."""
    trusts_declared_shapes: bool = False
    """It allocates each result by the shape in the file, and never infers one."""
    runs_hybrid: bool = True
    """It has kernels for a float input with integer weights."""
    takes_custom_kernels: bool = True
    """Its user can register kernels for custom operators."""
    decompresses: bool = False
    """It can be built to read the weights that COMPRESSION_METADATA lists."""
    ignores_compression: tuple[str, ...] = ()
    """The kinds whose reference kernels decompress, but not the vendor's that replace them."""
    drives_ethos_u: bool = False
    """It can be built with the kernel that hands Vela's command stream to the NPU."""
    memory: tuple[MemoryModel, ...] = ()
    """How each of its builds fills TFLite Micro's arena; empty for a runtime that has no such arena."""

    def rule_verdicts(self, operator: Operator, model: Network | None = None) -> Iterator[Verdict]:
        """Those that do not follow from the operator's kind and types alone."""
        use = Use(operator, model)
        return (rule.verdict(self.title, use) for rule in self.rules if rule.covers(operator) and rule.applies(use))
