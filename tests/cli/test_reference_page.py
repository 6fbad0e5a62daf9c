"""Holds the tables of docs/commands.md to the product."""

import json
import re
from dataclasses import fields
from pathlib import Path

import pytest

from circletool.cli.app import COMMANDS
from circletool.limits import Limits
from tests.support.commands import flags_in, options_of

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
SECTIONS = dict(part.split("\n", 1) for part in re.split(r"^##? ", PAGE, flags=re.MULTILINE)[1:])


def rows(section, first_header):
    """The cells of the section's table, row by row."""
    table = re.search(rf"^\| {first_header} \|.*\n.*\n((?:\|.*\n)+)", SECTIONS[section], re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table[1].splitlines()]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def takers(flag):
    return {name for name in COMMANDS if flag in options_of(name)}


def test_the_page_and_the_help_group_the_commands_alike(cli):
    listed, job = {}, None
    for heading, command, _ in rows("Commands", "Job"):
        listed[quoted(command)[0]] = job = heading or job
    assert list(listed.items()) == list(COMMANDS.items())
    in_order = dict.fromkeys(word for name, job in listed.items() for word in (f" {job} ", f" {name} "))
    assert re.search(".*".join(in_order), cli("--help").out, re.DOTALL)


@pytest.mark.parametrize(
    ("options", "commands"),
    [row[:2] for section in ("Shared options", "Input options") for row in rows(section, "Option")],
)
def test_exactly_the_listed_commands_take_an_option(options, commands):
    listed = set(quoted(commands))
    if commands.startswith("All but"):
        listed = set(COMMANDS) - listed
    elif commands.startswith("As"):
        listed = takers(*listed)
    assert {flag: takers(flag) for flag in flags_in(options)} == dict.fromkeys(flags_in(options), listed)


def test_the_options_before_the_command():
    listed = flags_in(" ".join(row[0] for row in rows("For every command", "Option")))
    assert listed == options_of("") - {"-h", "--help"}


@pytest.mark.parametrize("name", [name for name in COMMANDS if name in SECTIONS])
def test_a_section_names_only_options_of_its_command(name):
    assert flags_in(SECTIONS[name]) <= options_of(name)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_names_every_option(name):
    manual = " ".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    implied = {"--input", "--output", "--browser", "--correct-bias", "--per-channel", "--verbose"}
    assert options_of(name) - flags_in(manual) - implied == set()


def test_the_keys_of_dump(cli):
    model = json.loads(cli("dump", ROOT / "examples/edges.tflite", "--json").out)
    graph = model["subgraphs"][0]
    tensor = next(tensor for tensor in graph["tensors"] if tensor["data"])
    keys = {"model": set(model), "subgraph": set(graph), "operator": set(graph["operators"][0])}
    keys["tensor"] = {*tensor, *tensor["quantization"], *tensor["data"]}
    keys["model"] |= {"name", "bytes", "text"}
    assert {what: set(quoted(listed)) for what, listed in rows("dump", "Object")} == keys


def test_the_limits():
    def number(text):
        if text.endswith(" GiB"):
            return int(text.removesuffix(" GiB")) * 2**30
        if power := re.fullmatch("2([⁰¹²³⁴⁵⁶⁷⁸⁹]+)", text):
            return 2 ** int(power[1].translate(str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")))
        return int(text.replace(",", ""))

    listed = {quoted(name)[0]: number(default) for name, default, _ in rows("Limits", "Name")}
    assert listed == {field.name: field.default for field in fields(Limits)}
