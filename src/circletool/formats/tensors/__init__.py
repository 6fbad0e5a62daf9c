"""Reads and writes tensor files. Data that is ambiguous or does not fit the tensor is refused."""

from circletool.formats.tensors.conversion import Conversion
from circletool.formats.tensors.numpy_files import Archive
from circletool.formats.tensors.reading import read_inputs, read_tensor, source_files
from circletool.formats.tensors.samples import Samples, open_samples
from circletool.formats.tensors.writing import Destination, saving, write_npz

__all__ = [
    "Archive",
    "Conversion",
    "Destination",
    "Samples",
    "open_samples",
    "read_inputs",
    "read_tensor",
    "saving",
    "source_files",
    "write_npz",
]
