"""A classifier's labels file."""

import re

from circletool.errors import InputError, located
from circletool.formats.files import PathLike, read_bytes
from circletool.formats.text import decode_text


def read_labels(path: PathLike, class_counts: list[int]) -> list[str]:
    """Read one label per line. The count must be in `class_counts`; blank lines count only if that makes it so."""
    data = read_bytes(path)
    with located(path):
        lines = [line.strip() for line in re.split(r"\r\n?|\n", decode_text(data).rstrip())]
        filled = list(filter(None, lines))
        for labels in (filled, lines):
            if len(labels) in class_counts:
                return labels
        hint = "; is a background class missing?" * (len(filled) + 1 in class_counts)
        hint += "; is one a header or a background class?" * (len(filled) - 1 in class_counts)
        counts = " or ".join(map(str, dict.fromkeys(class_counts)))
        raise InputError(f"it has {len(filled)} labels, but the model has {counts} classes{hint}")
