"""The builders that users make."""

from collections.abc import Sequence

from circletool.builder.base import BaseBuilder
from circletool.errors import InputError
from circletool.ir import Format


class Builder(BaseBuilder[int]):
    """Builds a circle or tflite model. Each method adds the operator that it names, and checks it at once."""

    def __init__(self, format: Format = "circle") -> None:
        super().__init__(format)

    def signature(
        self,
        name: str = "serving_default",
        *,
        subgraph: int = 0,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
    ) -> None:
        """Name an entry point. `inputs` and `outputs` name the graph's in order, by default as their tensors are."""
        if name in self._signatures:
            raise InputError(f"there is already a signature {name!r}")
        if not isinstance(subgraph, int) or self._model.graph(subgraph) is None:
            raise InputError(f"signature {name!r}: there is no subgraph {subgraph!r}")
        self._signatures[name] = subgraph, inputs, outputs


class TosaBuilder(BaseBuilder[str]):
    """Builds a TOSA model. Each method adds the operator that it names, and checks it at once."""

    def __init__(self) -> None:
        super().__init__("tosa")
