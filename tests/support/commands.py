"""The commands' options, as Typer sees them."""

import re
from functools import cache

from typer.main import get_command

from circletool.cli.app import COMMANDS, make_app
from circletool.cli.groups import flags_of


def flags_in(text):
    return set(re.findall(r"(?<![\w'/.-])(?:--[a-z][a-z-]*[a-z]|-[hiov](?![\w-]))", text))


@cache
def command_named(name):
    """With no name, `circletool` itself."""
    group = get_command(make_app([name]))
    return group.commands[name] if name else group


def options_of(name):
    return flags_of(command_named(name)) | {"-h", "--help"}


def foreign_options(words, message):
    """The options in a message that the user did not type, and that the command does not take."""
    if not (advised := flags_in(message) - flags_in(" ".join(words))):
        return set()
    name = next((word for word in words if word in COMMANDS), "")
    return advised - options_of(name) - options_of("")
