"""Whether a model fits in a given RAM and flash."""

import re
import unicodedata
from fractions import Fraction
from typing import NamedTuple

from circletool.errors import InputError
from circletool.targets.arena.plan import Plan

_SIZE = re.compile(
    r"(?:0x(?P<hex>[0-9a-f]{1,16})|(?P<number>(?:\d{1,18}|[1-9]\d{0,2}(?:[,_ ]\d{3}){1,5})(?:\.\d{1,9})?)"
    r"\s*(?:(?P<unit>[kmg])i?)?(?:b|bytes?)?)"
)
_UNITS = {None: 1, "k": 2**10, "m": 2**20, "g": 2**30}


class Shortfall(NamedTuple):
    memory: str
    needed: int
    available: int


def byte_count(text: str | None, option: str) -> int | None:
    """A size as linker scripts and data sheets write it, where K is 1024."""
    if text is None:
        return None
    if match := _SIZE.fullmatch(unicodedata.normalize("NFKC", text).strip().lower()):
        if match["hex"]:
            return int(match["hex"], 16)
        # Without a unit, a point may separate thousands, as in 65.536.
        if match["unit"] or "." not in match["number"]:
            return int(Fraction(re.sub("[,_ ]", "", match["number"])) * _UNITS[match["unit"]])
    raise InputError(f"{option} takes a number of bytes, such as 65536, 0x10000, 64K or 1.5M; {text!r} is not one")


def shortfalls(result: Plan, ram: int | None, flash: int | None) -> list[Shortfall]:
    """Empty if the model fits. A limit of None is not checked."""
    found = []
    if ram is not None and result.arena_bytes > ram:
        found.append(Shortfall("RAM", result.arena_bytes, ram))
    if flash is not None and result.flash_bytes > flash:
        found.append(Shortfall("flash", result.flash_bytes, flash))
    return found
