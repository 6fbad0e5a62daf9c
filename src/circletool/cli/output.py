"""Printing. Users' text passes through here, so that it stays text."""

import json
import sys
from typing import Any


def printable(text: str) -> str:
    """`text` with control characters and undecodable bytes spelled as escapes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def report(level: str, message: str) -> None:
    print(f"{level}: {printable(message)}", file=sys.stderr)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))
