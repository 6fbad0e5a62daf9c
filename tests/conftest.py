from dataclasses import dataclass, fields
from pathlib import Path

import pytest
from hypothesis import settings

import circletool
from circletool.cli import main
from tests.support.commands import foreign_options

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process, on an 80-column pipe. No message may advise an option that the command lacks."""
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments):
        status, words = 0, [str(argument) for argument in arguments]
        try:
            main(words)
        except SystemExit as stop:
            status = stop.code or 0
        finished = Finished(status, *capsys.readouterr())
        assert not foreign_options(words, finished.err), finished.err
        return finished

    return run


@pytest.fixture
def shared():
    return Path(__file__).parents[2] / "shared"


@pytest.fixture(autouse=True)
def _restore_limits(monkeypatch):
    for field in fields(circletool.limits):
        monkeypatch.setattr(circletool.limits, field.name, getattr(circletool.limits, field.name))
