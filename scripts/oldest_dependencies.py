"""Print pip's constraints for the oldest release that pyproject.toml allows of each dependency."""

import tomllib
from itertools import chain
from pathlib import Path

DEVELOPERS_EXTRAS = {"dev", "fuzz", "oracles"}

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [listed for name, listed in project["optional-dependencies"].items() if name not in DEVELOPERS_EXTRAS]
for requirement in chain(project["dependencies"], *extras):
    if not requirement.startswith(f"{project['name']}["):
        name, _, floor = requirement.partition(">=")
        if not floor:
            raise SystemExit(f"{requirement} has no lower bound")
        print(f"{name}=={floor.partition(',')[0]}")
