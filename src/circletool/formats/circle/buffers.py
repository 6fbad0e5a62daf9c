"""The table of buffers. Metadata can refer to a buffer by number, so saving keeps the numbers that a file had."""

from dataclasses import dataclass, field

from circletool.errors import warn
from circletool.ir import Array

EXTRAS_KEY = "buffers"


@dataclass
class LoadedBuffers:
    """A file's buffers, and which of them no tensor and no metadata entry used."""

    contents: list[Array | None] = field(default_factory=list)
    unused: set[int] = field(default_factory=set)


class BufferTable:
    def __init__(self, loaded: LoadedBuffers) -> None:
        unused = [data if index in loaded.unused else None for index, data in enumerate(loaded.contents)]
        self.contents = unused or [None]
        # Buffer 0 is the one that tensors without data point to.
        if self.contents[0] is not None:
            warn(f"buffer 0 must be empty, so its {self.contents[0].size:,} unused bytes were dropped")
        self.contents[0] = None
        self._numbers = {id(data): index for index, data in enumerate(loaded.contents) if index and data is not None}

    def number(self, data: Array | None) -> int:
        if data is None or not data.size:
            return 0
        if id(data) not in self._numbers:
            self._numbers[id(data)] = len(self.contents)
            self.contents.append(None)
        self.contents[self._numbers[id(data)]] = data
        return self._numbers[id(data)]
