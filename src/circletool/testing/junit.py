"""Results as JUnit XML, which CI services display."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from circletool.formats.files import PathLike, replacing
from circletool.testing.cases import Result

_NOT_IN_XML = re.compile(r"[^\t\n\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_TAGS = {"failed": "failure", "skipped": "skipped"}


def write_junit(results: Sequence[Result], path: PathLike) -> None:
    counts = Counter(result.status for result in results)
    totals = {
        "tests": str(len(results)),
        "failures": str(counts["failed"]),
        "errors": "0",
        "skipped": str(counts["skipped"]),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", {"name": "circletool", **totals})
    for result in results:
        names = {"classname": _legal(str(result.path or "")), "name": _legal(result.name)}
        case = ElementTree.SubElement(suite, "testcase", names, time=f"{result.seconds:.3f}")
        if result.status in _TAGS:
            message = _legal(result.message)
            ElementTree.SubElement(case, _TAGS[result.status], message=message).text = message
    ElementTree.indent(root)
    with replacing(path) as file:
        file.write(ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)
