"""Arrays in C and C++ source: models, and the test vectors beside them."""

from circletool.formats.c_source.declarations import Declaration, declarations, without_comments
from circletool.formats.c_source.literals import numbers
from circletool.formats.c_source.models import bytes_of, model_arrays, model_bytes
from circletool.formats.c_source.writer import c_array, checked_name, identifier, initializer, write_declarations

__all__ = [
    "Declaration",
    "bytes_of",
    "c_array",
    "checked_name",
    "declarations",
    "identifier",
    "initializer",
    "model_arrays",
    "model_bytes",
    "numbers",
    "without_comments",
    "write_declarations",
]
