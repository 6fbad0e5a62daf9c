"""Compile circle_schema/ into the codec's layouts and the Python bindings; with --check, fail if those are stale."""

import argparse
import json
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flatbuffers import number_types
from flatbuffers.table import Table

ROOT = Path(__file__).parent.parent
SOURCES = ROOT / "circle_schema"
LAYOUTS = ROOT / "src/circletool/formats/flatbuffer/layouts"
BINDINGS = ROOT / "src/circletool/schema"
FLATC = Path(sysconfig.get_path("scripts")) / "flatc"

SHARED_PARTS = ("types", "options", "operators", "model")
SCHEMAS = {
    "circle": SHARED_PARTS,
    "tflite": SHARED_PARTS,
    "tosa": ("tosa",),
    "tosa_0_80": ("tosa_0_80",),
    "layer_dump": ("layer_dump",),
    "compression": ("compression",),
}
WITH_BINDINGS = ("circle", "tflite")

# BaseType of flatc's binary schema, for scalars as a `struct` format character.
SCALARS = dict(enumerate("B?bBhHiIqQfd", start=1))
STRING, VECTOR, TABLE = 13, 14, 15


class Node:
    """A table of a binary schema, read by slot number."""

    def __init__(self, data: bytes, position: int) -> None:
        self.table = Table(data, position)

    def number(self, slot: int, kind: str, default: int = 0) -> Any:
        return self.table.GetSlot(4 + 2 * slot, default, getattr(number_types, f"{kind}Flags"))

    def text(self, slot: int) -> str:
        return str(self.table.String(self.table.Pos + self.table.Offset(4 + 2 * slot)), "utf-8")

    def child(self, slot: int) -> "Node":
        return Node(self.table.Bytes, self.table.Indirect(self.table.Pos + self.table.Offset(4 + 2 * slot)))

    def children(self, slot: int) -> Iterator["Node"]:
        if offset := self.table.Offset(4 + 2 * slot):
            for index in range(self.table.VectorLen(offset)):
                yield Node(self.table.Bytes, self.table.Indirect(self.table.Vector(offset) + 4 * index))

    def attributes(self, slot: int) -> dict[str, str]:
        return {pair.text(0): pair.text(1) for pair in self.children(slot)}


def describe_field(field: Node, tables: list[str], enums: list[str]) -> dict[str, Any]:
    kind = field.child(1)
    base, index = kind.number(0, "Int8"), kind.number(2, "Int32", -1)
    entry: dict[str, Any] = {"name": field.text(0), "slot": field.number(2, "Uint16")}
    if base == VECTOR:
        base, entry["vector"] = kind.number(1, "Int8"), True
    if base in SCALARS:
        entry |= {"kind": "scalar", "code": SCALARS[base]} | ({"target": enums[index]} if index >= 0 else {})
        if default := field.number(5, "Float64") or field.number(4, "Int64"):
            entry["default"] = default
    elif base == STRING:
        entry["kind"] = "string"
    else:
        entry |= {"kind": "table", "target": tables[index]} if base == TABLE else {"kind": "union"}
    if alignment := field.attributes(9).get("force_align"):
        entry["alignment"] = int(alignment)
    if field.number(6, "Bool"):
        entry["deprecated"] = True
    return entry


def describe(binary: bytes) -> dict[str, Any]:
    schema = Node(binary, int.from_bytes(binary[:4], "little"))
    tables = {table.text(0): table for table in schema.children(0)}
    enums = {enum.text(0): list(enum.children(1)) for enum in schema.children(1)}
    return {
        "identifier": schema.text(2),
        "root": schema.child(4).text(0),
        "enums": {name: {v.text(0): v.number(1, "Int64") for v in values} for name, values in enums.items()},
        "option_tables": {
            value.text(0): table
            for values in enums.values()
            for value in values
            if (table := value.attributes(5).get("options"))
        },
        "tables": {
            name: sorted((describe_field(f, [*tables], [*enums]) for f in table.children(1)), key=lambda f: f["slot"])
            for name, table in tables.items()
        },
    }


def assemble(name: str) -> str:
    lines = [f"// Generated from circle_schema/ by scripts/{Path(__file__).name}.", ""]
    for part in SCHEMAS[name]:
        for line in [*(SOURCES / f"{part}.fbs").read_text().splitlines(), ""]:
            text, _, tag = line.partition("  // ")
            if tag in ("", f"{name} only") and (text or lines[-1]):
                lines.append(text)
    return "\n".join(lines)


def generate(name: str) -> dict[Path, str]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / f"{name}.fbs").write_text(assemble(name))
        for flags in (["--python", "--gen-onefile", "--gen-object-api"], ["--binary", "--schema", "--bfbs-builtins"]):
            subprocess.run([FLATC, "--no-warnings", *flags, f"{name}.fbs"], cwd=folder, check=True)
        files = {
            LAYOUTS / f"{name}.json": json.dumps(describe((folder / f"{name}.bfbs").read_bytes()), indent=1) + "\n"
        }
        if name in WITH_BINDINGS:
            files[BINDINGS / f"{name}.py"] = (folder / f"{name}_generated.py").read_text()
        return files


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--print", choices=SCHEMAS, help="only print one schema as a single .fbs file, for flatc")
    arguments = parser.parse_args()
    if arguments.print:
        print(assemble(arguments.print), end="")
        return 0
    files = {path: text for name in SCHEMAS for path, text in generate(name).items()}
    stale = [path for path, text in files.items() if not path.exists() or path.read_text() != text]
    for path in stale:
        if arguments.check:
            print(f"{path.relative_to(ROOT)} is stale: run scripts/{Path(__file__).name}", file=sys.stderr)
        else:
            path.write_text(files[path])
    return int(arguments.check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
