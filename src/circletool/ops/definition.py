"""A definition is a function; its signature states the operator's inputs and options."""

import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, Literal, TypeAlias, TypeVar, get_args, get_origin

from circletool.errors import UnsupportedError
from circletool.ir import MAX_RANK, DType, Format, Operator, Tensor
from circletool.ops.context import Op, TypeMismatchError
from circletool.ops.dimensions.symbols import DimensionRule
from circletool.ops.dimensions.table import CIRCLE_RULES, TOSA_RULES
from circletool.ops.operands import Const, Ints, Operand, Weights
from circletool.ops.prepared import Prepared

F = TypeVar("F", bound=Callable[..., Prepared])
ResultCount: TypeAlias = Literal["none", "one", "several"]
Role: TypeAlias = Literal["data", "weights", "bias"]
Scales: TypeAlias = Literal["float", "free", "same", "fixed"]
"""An operator's quantization rule. It stays in float32, its result may have any scale, its real inputs and results
share one scale and zero point, or its result has the quantization that the definition gives by default."""


@dataclass(frozen=True, slots=True)
class Input:
    name: str
    role: type[Operand]
    optional: bool
    variadic: bool

    @property
    def reaches_kernel(self) -> bool:
        return not issubclass(self.role, (Const, Weights))


@dataclass(frozen=True)
class Definition:
    kind: str
    function: Callable[..., Prepared]
    types: tuple[DType, ...]
    """Those that the main input may have; if there is none, those of the result."""
    main: str | None
    keeps_type: bool
    results: ResultCount = "one"
    complete_for: frozenset[DType] = frozenset()
    scales: Scales | Mapping[DType, Scales] = "float"
    """The quantizer's rule, for all quantized types or for each that has one."""
    channel_axis: int = 0
    """The axis along which the weights may have per-channel scales."""
    literals: Mapping[str, DType] = field(default_factory=dict, hash=False)
    """The inputs whose type does not follow the data's, with the type that the builder gives Python numbers there."""
    dimensions: DimensionRule | None = None
    """Says which dimensions of the results stay static when an operand has dynamic ones."""

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        """The positional parameters after `op`, in the order that a file lists them."""
        found = []
        for parameter in list(inspect.signature(self.function).parameters.values())[1:]:
            if parameter.kind is not parameter.KEYWORD_ONLY:
                role, *none = get_args(parameter.annotation) or [parameter.annotation]
                found.append(Input(parameter.name, role, bool(none), parameter.kind is parameter.VAR_POSITIONAL))
        return tuple(found)

    @cached_property
    def options(self) -> dict[str, inspect.Parameter]:
        """The keyword parameters, named as in the schema. Their defaults are the builder's."""
        parameters = inspect.signature(self.function).parameters
        return {name: parameter for name, parameter in parameters.items() if parameter.kind is parameter.KEYWORD_ONLY}

    @cached_property
    def _choices(self) -> dict[str, tuple[Any, ...]]:
        annotations = {name: parameter.annotation for name, parameter in self.options.items()}
        return {name: get_args(kind) for name, kind in annotations.items() if get_origin(kind) is Literal}

    def position(self, role: Role) -> int | None:
        """The index of the input with this role. The data is the input whose type `types` describes."""
        if role == "data" and not self.main:
            return next((i for i, entry in enumerate(self.inputs) if not issubclass(entry.role, Const)), None)
        name = self.main if role == "data" else role
        return next((i for i, entry in enumerate(self.inputs) if entry.name == name), None)

    def scale_rule(self, dtype: DType) -> Scales:
        if dtype not in self.types:
            return "float"
        return self.scales if isinstance(self.scales, str) else self.scales.get(dtype, "float")

    def literal_type(self, entry: Input) -> DType | None:
        """The type that Python numbers take as this input, or None if it follows from the data's type."""
        return self.literals.get(entry.name, DType.INT32 if entry.role is Ints else None)

    def inputs_for(self, count: int) -> tuple[Input, ...]:
        """A parameter for each of `count` inputs, and then those that the file leaves out at the end."""
        inputs = self.inputs
        if inputs and inputs[-1].variadic:
            return inputs[:-1] + inputs[-1:] * (count - len(inputs) + 1)
        if count > len(inputs):
            raise TypeMismatchError(f"it has {count} inputs, but takes {', '.join(e.name for e in inputs) or 'none'}")
        return inputs

    def prepare(self, op: Op, operands: Sequence[Operand | None], options: Mapping[str, Any]) -> Prepared:
        """Raises ValueNeededError if the output types depend on a value that `operands` lack."""
        bound = [self._bind(op, entry, operands, i) for i, entry in enumerate(self.inputs_for(len(operands)))]
        if main := self.main_input(bound):
            declared = op.output().dtype
            if self.keeps_type and declared not in (None, main.dtype):
                raise TypeMismatchError(f"the result is {declared}, but {main.name} is {main}")
            if main.dtype not in self.types:
                op.require_type(
                    main.dtype not in self.complete_for, f"{main.name} must be {' or '.join(self.types)}, got {main}"
                )
                raise UnsupportedError(f"{main.name} is {main}; it runs on {', '.join(self.types)}")
        op.arithmetic = op.host.numerics.of(self.kind, [x.dtype if x else None for x in bound])
        prepared = self.function(op, *bound, **self._keywords(op, options))
        if not op.building:
            count = len(prepared.types)
            op.require_type(count == len(op.declared), f"it has {len(op.declared)} outputs, but gives {count}")
        for declared_output, result in zip(op.declared, prepared.types, strict=False):
            if declared_output.dtype not in (None, result.dtype):
                raise TypeMismatchError(f"a result is declared {declared_output.dtype}, but is {result}")
        return prepared

    def main_input(self, bound: Iterable[Operand | None]) -> Operand | None:
        """The input whose type `types` describes: the one named `main`, or else the first that is data."""
        present = (x for x in bound if x is not None)
        return next((x for x in present if (x.name == self.main if self.main else not isinstance(x, Const))), None)

    def _bind(self, op: Op, entry: Input, operands: Sequence[Operand | None], index: int) -> Operand | None:
        x = operands[index] if index < len(operands) else None
        if x is None:
            op.require_type(entry.optional, f"input {index} ({entry.name}) is missing")
            return None
        op.require_type(x.rank <= MAX_RANK, f"{entry.name} has {x.rank} axes, and at most {MAX_RANK} are possible")
        x = entry.role(x.dtype, x.shape, x.quantization, entry.name, x.read)
        if isinstance(x, Ints):
            op.require_dtype(x, DType.INT32, DType.INT64)
        return x

    def _keywords(self, op: Op, options: Mapping[str, Any]) -> dict[str, Any]:
        op.support(not any(name.startswith("#") for name in options), "an option newer than our schema")
        op.support(not options.get("quant_spec"), "the option quant_spec")
        keywords = {}
        for name, parameter in self.options.items():
            if (value := options.get(name)) is None:
                op.require_type(parameter.default is not parameter.empty, f"the option {name} is missing")
                continue
            if (choices := self._choices.get(name)) and value not in choices:
                raise TypeMismatchError(f"{name} must be {' or '.join(map(str, choices))}, got {value!r}")
            keywords[name] = value
        return keywords


class OperatorSet:
    """The definitions in one package, whose modules are imported on first use."""

    def __init__(
        self, package: str, dimension_rules: Mapping[str, DimensionRule], complete_for: Iterable[str] = ()
    ) -> None:
        self._package, self._dimension_rules = package, dimension_rules
        self.complete_for = frozenset(map(DType, complete_for))
        """Types whose every valid use the definitions list: any other use is invalid, not just unsupported."""
        self._definitions: dict[str, Definition] = {}

    def operator(
        self,
        kind: str,
        types: Iterable[DType],
        *,
        main: str | None = None,
        keeps_type: bool = True,
        results: ResultCount = "one",
        scales: Scales | Mapping[DType, Scales] = "float",
        channel_axis: int = 0,
        literals: Mapping[str, DType] | None = None,
    ) -> Callable[[F], F]:
        """Register a definition. `keeps_type` says that the first result has the main input's element type.

        `results` decides what the builder's method returns: None, a tensor or a list. `Definition` explains the rest.
        """

        def register(function: F) -> F:
            dtypes = tuple(dict.fromkeys(types))
            self._definitions[kind] = Definition(
                kind,
                function,
                dtypes,
                main,
                keeps_type,
                results,
                self.complete_for,
                scales,
                channel_axis,
                literals or {},
                self._dimension_rules.get(kind),
            )
            return function

        return register

    @cached_property
    def definitions(self) -> Mapping[str, Definition]:
        for module in pkgutil.walk_packages(import_module(self._package).__path__, f"{self._package}."):
            import_module(module.name)
        return dict(sorted(self._definitions.items()))

    def definition_in(self, module: str, kind: str) -> Definition:
        """One definition, without the cost of importing the package's other modules."""
        import_module(f"{self._package}.{module}")
        return self._definitions[kind]

    def input(self, operator: Operator, role: Role) -> Tensor | None:
        """The operator's input with this role, if it has one. Without a definition, the data is the first input."""
        definition = self.definitions.get(operator.kind)
        position = definition.position(role) if definition else 0 if role == "data" else None
        return operator.inputs[position] if position is not None and position < len(operator.inputs) else None


CIRCLE = OperatorSet("circletool.ops.circle", CIRCLE_RULES)
"""circle's operators, which include tflite's."""
TOSA = OperatorSet(
    "circletool.ops.tosa",
    TOSA_RULES,
    [
        *("bool", "int4", "int8", "int16", "int32", "int48", "uint8", "uint16", "shape"),
        *("float8_e4m3fn", "float8_e5m2", "bfloat16", "float16", "float32"),
    ],
)


def operator_set(format: Format) -> OperatorSet:
    return TOSA if format == "tosa" else CIRCLE
