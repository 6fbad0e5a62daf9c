"""The bound that desc.json states for one output."""

from dataclasses import dataclass
from typing import Any

from circletool.errors import InputError
from circletool.formats.tosa.types import TYPE_NAMES
from circletool.ir import DType, Tensor


@dataclass(frozen=True)
class Bound:
    mode: str
    dtype: DType
    info: dict[str, float]
    """The mode's parameters, such as `ulp` or `ksb`."""

    @classmethod
    def of(cls, entry: Any, tensor: Tensor) -> "Bound":
        what = f"the compliance entry of {tensor.name!r}"
        if not isinstance(entry, dict) or not isinstance(mode := entry.get("mode"), str):
            raise InputError(f"{what} has no mode")
        if (stated := entry.get("data_type")) not in (None, TYPE_NAMES.get(tensor.dtype)):
            raise InputError(f"{what} is for {stated!s:.40}, but the tensor is {tensor.dtype}")
        info = entry.get(key := f"{mode.lower()}_info", {})
        if not isinstance(info, dict) or not all(_is_parameter(name, value) for name, value in info.items()):
            raise InputError(f"in {what}, {key} must hold finite numbers that are not negative")
        return cls(mode, tensor.dtype, info)

    def __getitem__(self, name: str) -> float:
        if name not in self.info:
            raise InputError(f"the {self.mode} bound lacks {name}")
        return self.info[name]

    def entry(self) -> dict[str, Any]:
        info = {f"{self.mode.lower()}_info": self.info} if self.info else {}
        return {"mode": self.mode, "data_type": TYPE_NAMES[self.dtype], **info}


def _is_parameter(name: str, value: Any) -> bool:
    """The number of the data set, `s`, is -1 for other data."""
    return isinstance(value, int | float) and abs(value) < 1e300 and (value >= 0 or name == "s")
