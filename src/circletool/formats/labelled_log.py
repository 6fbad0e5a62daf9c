"""Finds the lines of a serial log in which firmware prints values under a label such as `op 3:` or `output:`."""

import re
from itertools import count, takewhile

from circletool.errors import warn
from circletool.formats.printed_values import is_values, without_prefixes, words_in
from circletool.ir import Graph

_LABEL = re.compile(
    r"(?<!\w)(?:(?P<kind>op|operator|layer|tensor)|(?P<role>input|output)(?! tensor \d))[ _#]{0,2}"
    r"(?:\[?(?P<number>\d{1,10}+)\]?|(?(kind)(?!)))(?=[ ,(\[:=])(?P<wording>[^:=]{0,200}+)[:=]",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"\([^()]*+\)|\[[^\[\]]*+\]|(?<!\S)[^\s/]*+/\S*+|\b(?:MAX_POOL_2D|REDUCE_M..|ARG_M..|MEAN|SUM)\b|\d ?[mu]s\b"
)
"""Text in brackets, a tensor's path, an operator's kind, or a timestamp."""
_NOT_A_RESULT = re.compile(
    r"shape|dims?|dimensions|rank|size|bytes|len|length|count|type|dtype|index|name|address|arena|scale|zero|zp|offset|"
    r"time|took|ticks|cycles|us|ms|min|max|mean|sum|crc|checksum|expected|input|weights|filter|bias"
)
"""The words of a label that has something else under it, as in `output scale:` or `op 3 input:`."""
_C_TYPE = re.compile(r"(?:_t|\bfloat|\bchar|\bshort) $")
"""An array that is named `output` has its length in the brackets."""
_LONGEST_PREFIX = 200
_LONGEST_SHAPE = 5


def runs_in(text: str, graph: Graph) -> list[dict[str, str]]:
    """The printed values by label. A label that comes again starts another run."""
    runs: list[dict[str, str]] = []
    for key, lines in _labelled_lines(text):
        if not runs or key in runs[-1]:
            runs.append({})
        runs[-1][key] = "\n".join(lines)
    for run in runs:
        for role, tensors in ("input", graph.inputs), ("output", graph.outputs):
            if len(tensors) == 1:
                _join_elements(run, role)
    return [{key: values for key, values in run.items() if values} for run in runs]


def _join_elements(run: dict[str, str], role: str) -> None:
    """Lines such as `output[2] = 17` number the elements of the only output."""
    keys = list(takewhile(lambda key: len(words_in(run.get(key, ""))) == 1, (f"{role}{index}" for index in count())))
    for key in keys[1:]:
        run[keys[0]] += f"\n{run.pop(key)}"


def _labelled_lines(text: str) -> list[tuple[str, list[str]]]:
    """Each label as a key such as `op3`, with the values on its line and right below. A damaged line has none."""
    entries: list[tuple[str, list[str]]] = []
    damaged, prefix = [], None
    for number, line in enumerate(without_prefixes(text).split("\n"), 1):
        if prefix and is_values(values := prefix.sub("", line, 1)):
            entries[-1][1].append(values)
            continue
        prefix = None
        if label := _label(line):
            key, values = f"{(label['kind'] or label['role']).lower()}{int(label['number'] or 0)}", line[label.end() :]
            if is_values(values):
                entries.append((key, [values]))
                prefix = _prefix_like(line[: label.start()])
            elif len(re.findall(r"(?<![\w.])\d", values)) > _LONGEST_SHAPE:
                entries.append((key, []))
                damaged.append(number)
    if damaged:
        others = f", and so are {len(damaged) - 1:,} more" * bool(damaged[1:])
        warn(f"line {damaged[0]} has other text among its values, so it is left out{others}")
    return [(key, lines) for key, lines in entries if not lines or any(map(words_in, lines))]


def _label(line: str) -> re.Match[str] | None:
    """The last label, since a logger's tag can look like one."""
    if not (labels := list(_LABEL.finditer(line))):
        return None
    label = labels[-1]
    lead = re.split("[:=]", line[: label.start()])[-1]
    if _C_TYPE.search(lead):
        return None
    wording = _REMARK.sub(" ", f"{lead} {label['wording']}")
    return None if any(map(_NOT_A_RESULT.fullmatch, re.findall("[a-z]+", wording.lower()))) else label


def _prefix_like(text: str) -> re.Pattern[str]:
    """Matches what stands before a label, with other numbers, as a logger's prefix does on the next lines."""
    prefix = re.sub(r"(?<=[^\w\s])\s[A-Za-z ]*+$", "", text).strip()
    if len(prefix) > _LONGEST_PREFIX or (is_values(prefix) and not prefix.startswith("[")):
        return re.compile("")
    pieces = (r"\d++" if piece.isdecimal() else re.escape(piece) for piece in re.findall(r"\d++|\S", prefix))
    return re.compile(r"\s*+".join(["^", *pieces]))
