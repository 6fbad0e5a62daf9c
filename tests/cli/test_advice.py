"""No message advises an option that its command lacks. The `cli` fixture also checks each message that a test sees."""

import ast
from pathlib import Path

import pytest

import circletool
from circletool.cli.app import COMMANDS
from tests.support.commands import flags_in, options_of

SOURCE = Path(circletool.__file__).parent
UNGUARDED = {
    "analysis/compare/": ["compare"],
    "analysis/evaluation/accuracy.py": ["eval"],
    "analysis/evaluation/outputs.py": ["run"],
    "cli/results.py": ["run"],
    "cli/runtime_options.py": ["run", "eval"],
    "limits.py": [""],
    "testing/data_files.py": ["run", "bench", "compare", "compile", "testgen"],
}
"""The modules that name options without `advice`, and the commands that can print those messages."""
ONLY_IF_GIVEN = {"formats/tensors/": {"--bytes", "--columns", "--full-scale", "--hop", "--pixels", "--quantize", "-i"}}
"""These say that an option does not fit the data, so the user has given it."""


def messages(node, guard=None):
    """Each string outside docstrings and the declarations of options, with the option that `advice` requires for it."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "advice":
        guard = node.args[0].value
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value, guard
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from messages(child, guard)


@pytest.fixture(scope="module")
def named():
    """The module, the options named and the guard of each message."""
    shared = {"app.py", "arguments.py", "groups.py", "inputs.py"}
    return [
        (path.relative_to(SOURCE).as_posix(), flags, guard)
        for path in SOURCE.rglob("*.py")
        if path.parent.name != "schema" and not (path.parent.name == "cli" and path.name in shared)
        for text, guard in messages(ast.parse(path.read_text(encoding="utf-8")))
        if (flags := flags_in(text))
    ]


def test_guarded_advice_suits_every_command_that_has_its_guard(named):
    for module, flags, guard in named:
        if guard:
            commands = [name for name in COMMANDS if guard in options_of(name)]
            assert commands, f"{module}: no command takes {guard}"
            assert [name for name in commands if flags - options_of(name)] == [], f"{module}: {flags}"


def test_other_advice_suits_every_command_that_can_print_it(named):
    reach = UNGUARDED | {f"cli/commands/{name.replace('-', '_')}.py": [name] for name in COMMANDS}
    faults = []
    for module, flags, guard in named:
        commands = next((names for start, names in reach.items() if module.startswith(start)), None)
        given = next((flags for start, flags in ONLY_IF_GIVEN.items() if module.startswith(start)), set())
        allowed = set.intersection(*map(options_of, commands)) if commands else given
        if not guard and flags - allowed:
            faults.append((module, flags - allowed))
    assert not faults, "\n".join(map(str, faults))
