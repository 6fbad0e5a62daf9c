"""ONE's HDF5 files: a data set has /value/SAMPLE/INPUT, and each file of a golden pair has /value/INPUT."""

from contextlib import AbstractContextManager
from typing import IO, Any

import numpy as np

from circletool.errors import InputError, located
from circletool.extras import require
from circletool.formats.tensors.conversion import Conversion, from_array
from circletool.formats.tensors.numpy_files import check_size, reading_as
from circletool.formats.tensors.raw import from_bytes
from circletool.formats.tensors.shapes import one_sample
from circletool.ir import Array, Tensor


class DataSet(AbstractContextManager["DataSet"]):
    """`count` samples. Nothing outside the file is followed."""

    def __init__(self, file: IO[bytes], tensors: dict[int, Tensor], conversion: Conversion) -> None:
        self._h5py, self._tensors, self._conversion = require("h5py", "hdf5"), tensors, conversion
        with reading_as("HDF5"):
            self._file = self._h5py.File(file, "r")
            self._values = self._member(self._file, "value", self._h5py.Group)
            self._is_raw = "rawData" in self._values.attrs
            self._has_samples = isinstance(self._member(self._values, "0", object), self._h5py.Group)
            self.count: int = len(self._values) if self._has_samples else 1

    def sample(self, index: int) -> dict[int, Array]:
        with reading_as("HDF5"):
            group = self._member(self._values, str(index), self._h5py.Group) if self._has_samples else self._values
            if len(group) != len(self._tensors):
                raise InputError(f"{group.name} holds {len(group)} tensors, but the model has {len(self._tensors)}")
            return {key: self._read(group, str(at), tensor) for at, (key, tensor) in enumerate(self._tensors.items())}

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def _member(self, group: Any, name: str, kind: type) -> Any:
        path = f"{group.name.rstrip('/')}/{name}"
        link = group.get(name, getlink=True)
        if link is not None and not isinstance(link, self._h5py.HardLink):
            raise InputError(f"{path} is a link, and links are not followed")
        if link is None or not isinstance(member := group[name], kind):
            raise InputError(f"it has no {path} as ONE's data sets and golden pairs do")
        return member

    def _read(self, group: Any, name: str, tensor: Tensor) -> Array:
        dataset = self._member(group, name, self._h5py.Dataset)
        with located(dataset.name):
            if dataset.external or dataset.is_virtual:
                raise InputError("its values are in another file, which is not followed")
            if dataset.shape is None or dataset.dtype.kind not in "biufcSV":
                raise InputError("it is not an array of numbers")
            for shape in filter(None, (dataset.shape, dataset.chunks)):
                check_size(shape, dataset.dtype.itemsize)
            values = np.asarray(dataset[()])
            if self._is_raw:
                return from_bytes(values.tobytes(), tensor, self._conversion)
            return from_array(values, tensor, self._conversion).reshape(one_sample(values.shape, tensor))
