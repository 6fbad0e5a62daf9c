"""FlatBuffers to plain trees and back, following a schema.

A tree has the form of flatc's JSON: a table is a dict, an enum value is its name (or its number, if the schema has no
name for it), and a union is the two keys `x_type` and `x`. A vector of numbers is a NumPy array. Decoding fills in
every absent scalar with its default.
"""

from circletool.formats.flatbuffer.decode import decode
from circletool.formats.flatbuffer.encode import encode, encode_in_pieces
from circletool.formats.flatbuffer.schema import Field, Schema, Tree, UnknownField, load_schema

__all__ = ["Field", "Schema", "Tree", "UnknownField", "decode", "encode", "encode_in_pieces", "load_schema"]
