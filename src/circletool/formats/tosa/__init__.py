"""TOSA graphs: 0.80 and 1.x are read, and 1.x is written."""

from circletool.formats.tosa.encodings import from_json, read_binary, to_json, write_binary

__all__ = ["from_json", "read_binary", "to_json", "write_binary"]
