"""Write the builders' typed methods from the operators' definitions. With --check, only say whether they are stale."""

import argparse
import inspect
import keyword
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Literal, get_origin

from circletool.builder.base import BaseBuilder
from circletool.builder.options import CALLEES, DEFAULTS_BY_TYPE, DERIVED
from circletool.ops import CIRCLE, TOSA, Definition, OperatorSet

ROOT = Path(__file__).parent.parent
TARGET = ROOT / "src/circletool/builder"
INDENT = " " * 8
WIDTH = 120 - len(INDENT) - len('"""')
RESULT_KEYWORDS = {"name": "Names", "dtype": "DTypes", "shape": "Shapes"}
TAKE_DTYPE_SECOND = ("CAST", "BITCAST")

HEADER = '''"""A method for each {title} operator. Generated from their definitions by scripts/generate_builder.py."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, Unpack

from circletool.builder.assembly import CommonKeywords, DTypes, Names, ResultKeywords, Shapes
from circletool.builder.base import BaseBuilder, Body
from circletool.builder.constants import Value, Values
from circletool.ir import Tensor

'''


class Module:
    def __init__(self, format: str, operators: OperatorSet) -> None:
        self.format, self.operators = format, operators
        self.aliases: dict[str, str] = {}

    def text(self) -> str:
        methods = "\n".join(self.method(definition) for definition in self.operators.definitions.values())
        aliases = "".join(f"{name}: TypeAlias = {text}\n" for name, text in sorted(self.aliases.items()))
        title, key = ("TOSA", "str") if self.format == "tosa" else ("circle and tflite", "int")
        return (
            f"{HEADER.format(title=title)}{aliases}\nclass {self.format.title()}Methods(BaseBuilder[{key}]):\n{methods}"
        )

    def method(self, definition: Definition) -> str:
        kind = definition.kind
        name = definition.function.__name__ if kind.startswith("CUSTOM:") else kind.lower()
        if keyword.iskeyword(name) or hasattr(BaseBuilder, name):
            name += "_"
        derived = DERIVED.get(kind, {}) if self.format == "circle" else {}
        options = [option for option in definition.options.values() if option.name not in derived]
        callees = [CALLEES[option.name] for option in options if option.name in CALLEES]
        positional = inputs(definition)
        keywords = [*(f"{x}: Body | None = None" for x in callees), *(self.option(definition, x) for x in options)]
        arguments = [f"{'*' * entry.variadic}{entry.name}" for entry in definition.inputs]
        arguments += [f"{x}={x}" for x in (*callees, *(option.name for option in options))]
        # A parameter may not share its name with a key of the TypedDict, so these methods list the keys.
        taken = {*definition.options, *(entry.name for entry in definition.inputs)} & set(RESULT_KEYWORDS)
        is_listed = bool(taken) or kind in TAKE_DTYPE_SECOND
        for key, annotation in RESULT_KEYWORDS.items() if is_listed else ():
            own = f"result_{key}" if key in taken else key
            is_second = key == "dtype" and kind in TAKE_DTYPE_SECOND
            (positional if is_second else keywords).append(f"{own}: {annotation} = None")
            arguments.append(f"{own if key == 'name' else key}={own}")
        star = ["*"] if keywords and not any(entry.variadic for entry in definition.inputs) else []
        rest = f"**result: Unpack[{'CommonKeywords' if is_listed else 'ResultKeywords'}]"
        parameters = [*positional, *star, *keywords, rest]

        call = f"({', '.join([repr(kind), *arguments, '**result'])})"
        several = "self._calling" if callees else "self._several"
        if definition.results == "none":
            returned, body = "None", f"{several}{call}"
        elif definition.results == "several":
            returned, body = "list[Tensor]", f"return {several}{call}"
        else:
            returned, body = "Tensor", f"return self._one{call}"
        text = inspect.getdoc(definition.function) or f"Add {kind}."
        indented = textwrap.indent(f"{docstring(text)}\n{body}", INDENT)
        return f"    def {name}(self, {', '.join(parameters)}) -> {returned}:\n{indented}\n"

    def option(self, definition: Definition, option: inspect.Parameter) -> str:
        annotation = option.annotation
        text = annotation.__name__ if type(annotation) is type else re.sub(r"\b(\w+\.)+(?=[A-Z])", "", str(annotation))
        text = re.sub(r"^Optional\[(.*)\]$", r"\1 | None", text)
        if get_origin(annotation) is Literal:
            names = (name for name, value in definition.function.__globals__.items() if value is annotation)
            if (name := next(names, None)) and self.aliases.setdefault(name, text) == text:
                text = name
        if option.name in CALLEES or option.name in DEFAULTS_BY_TYPE.get(definition.kind, ()):
            return f"{option.name}: {text} | None = None"
        default = re.sub(r"^(-?inf)$", r'float("\1")', repr(option.default))
        return f"{option.name}: {text}" + ("" if option.default is option.empty else f" = {default}")


def inputs(definition: Definition) -> list[str]:
    parameters = []
    for position, entry in enumerate(definition.inputs):
        may_be_left_out = all(later.optional for later in definition.inputs[position:]) and not entry.variadic
        takes_list = entry.variadic or definition.kind == "ADD_N"
        annotation = ("Values" if takes_list else "Value") + " | None" * entry.optional
        parameters.append(f"{'*' * entry.variadic}{entry.name}: {annotation}{' = None' * may_be_left_out}")
    return parameters


def docstring(text: str) -> str:
    """A method is indented further than its definition, so a paragraph may have to be wrapped again."""
    paragraphs = f'"""{text}'.split("\n\n")
    wrapped = "\n\n".join(
        textwrap.fill(paragraph, WIDTH) if max(map(len, paragraph.splitlines())) > WIDTH else paragraph
        for paragraph in paragraphs
    )
    return wrapped + ('\n"""' if "\n" in wrapped else '"""')


def tidied(text: str, path: Path) -> str:
    for step in (["check", "--fix-only", "--select", "F401,I"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "--quiet", "--stdin-filename", str(path)]
        text = subprocess.run(
            command, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True, cwd=ROOT
        ).stdout
    return text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check, stale = parser.parse_args().check, False
    for format, operators in (("circle", CIRCLE), ("tosa", TOSA)):
        path = TARGET / f"{format}_methods.py"
        text = tidied(Module(format, operators).text(), path)
        if path.exists() and path.read_text(encoding="utf-8") == text:
            continue
        if check:
            print(f"{path.relative_to(ROOT)} is stale: run scripts/{Path(__file__).name}", file=sys.stderr)
            stale = True
        else:
            path.write_text(text, encoding="utf-8")
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
