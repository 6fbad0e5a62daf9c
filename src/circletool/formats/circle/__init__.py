"""circle and tflite, which differ in a few fields and share this code."""

from circletool.formats.circle.binary import read_binary, write_binary
from circletool.formats.circle.reader import from_tree
from circletool.formats.circle.writer import to_tree

__all__ = ["from_tree", "read_binary", "to_tree", "write_binary"]
