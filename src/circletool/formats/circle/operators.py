"""How an operator's kind and options are stored."""

from circletool.errors import UnsupportedError
from circletool.formats.flatbuffer import Schema, Tree
from circletool.formats.flatbuffer.options import plain_options
from circletool.ir import Operator

OPTION_UNIONS = {"builtin_options": "BuiltinOptions", "builtin_options_2": "BuiltinOptions2"}
OPTION_KEYS = frozenset({*OPTION_UNIONS, *(f"{union}_type" for union in OPTION_UNIONS)})

_STORED = "stored_options"
"""The key in an operator's extras for its option unions, if they are not the one table that its kind uses."""
_IN_BUILTIN_CODE = 127
_TFLITE_NAMES = {"adjoint_lhs": "adj_x", "adjoint_rhs": "adj_y"}
CIRCLE_OPTION_NAMES = {tflite: circle for circle, tflite in _TFLITE_NAMES.items()}


def read_kind(code: Tree, schema: Schema) -> str:
    old, new = code["deprecated_builtin_code"], code["builtin_code"]
    new = schema.enums["BuiltinOperator"][new] if isinstance(new, str) else new
    # Old files leave the new field 0, so tflite's "larger of the two" would turn circle's negative codes into ADD.
    number = min(old, new) if schema.name == "circle" and min(old, new) < 0 else max(old, new)
    kind = schema.names["BuiltinOperator"].get(number, f"UNKNOWN:{number}")
    return f"CUSTOM:{code.get('custom_code', '')}" if kind == "CUSTOM" else kind


def write_kind(kind: str, version: int, schema: Schema) -> Tree:
    name, _, detail = kind.partition(":")
    number = int(detail) if name == "UNKNOWN" else schema.enums["BuiltinOperator"].get(name)
    if number is None:
        raise UnsupportedError(f"{schema.name} has no operator {kind}")
    return {
        "deprecated_builtin_code": max(min(number, _IN_BUILTIN_CODE), -128),
        "custom_code": detail if name == "CUSTOM" else None,
        "version": version,
        "builtin_code": number,
    }


def read_options(table: Tree, kind: str, schema: Schema) -> tuple[Tree, Tree]:
    """The options in effect, and the extras that let them be written as they were."""
    expected = schema.option_tables.get(kind)
    stored = {union: (table[f"{union}_type"], table[union]) for union in OPTION_UNIONS if union in table}
    found = [fields for name, fields in stored.values() if name == expected]
    options = _renamed(plain_options(found[0], expected, schema), CIRCLE_OPTION_NAMES) if expected and found else None
    usual = len(stored) == len(found) == (1 if expected else 0)
    return _zeroed(kind, schema) if options is None else options, {} if usual else {_STORED: stored}


def write_options(operator: Operator, schema: Schema) -> Tree:
    """The operator's extras and option unions, as fields of its table."""
    table = dict(operator.extras)
    unions = dict(stored := table.pop(_STORED, None) or {})
    expected = schema.option_tables.get(operator.kind)
    was_absent = _STORED in operator.extras and all(name != expected for name, _ in stored.values())
    if expected and not (was_absent and operator.options == _zeroed(operator.kind, schema)):
        union = next(union for union, members in OPTION_UNIONS.items() if expected in schema.enums[members])
        unions[union] = expected, _renamed(operator.options, _TFLITE_NAMES if schema.name == "tflite" else {})
    elif not expected and operator.options:
        raise UnsupportedError(f"{operator.kind} has no options in {schema.name}, so not {', '.join(operator.options)}")
    for union, (name, fields) in unions.items():
        table |= {f"{union}_type": name, union: fields}
    return table


def _zeroed(kind: str, schema: Schema) -> Tree:
    """The runtimes take every option as zero, not as its default, when the table is absent or of another kind."""
    table = schema.option_tables.get(kind, "")
    zeros = {name: schema.scalar(schema.fields(table)[name], 0) for name in schema.defaults(table)}
    return _renamed(plain_options(zeros, table, schema), CIRCLE_OPTION_NAMES)


def _renamed(options: Tree, names: dict[str, str]) -> Tree:
    return {names.get(name, name): value for name, value in options.items()}
