"""Every layer with weights, seen as a convolution over two spatial axes."""

from dataclasses import dataclass

from circletool.backends.c.calls import support
from circletool.primitives import Axis, Conv, TransposeConv, Weighted

_POINT = Axis(size=1, kernel=1, stride=1, dilation=1, before=0, output=1)


@dataclass(frozen=True)
class Geometry:
    batches: int
    rows: Axis
    columns: Axis
    groups: int = 1

    @property
    def pixels(self) -> int:
        """Of one output image."""
        return self.rows.output * self.columns.output

    @property
    def is_pointwise(self) -> bool:
        """Each output pixel depends on the input pixel at its own position."""
        axes = self.rows, self.columns
        return all(axis.kernel == axis.stride == 1 and axis.size == axis.output and not axis.before for axis in axes)


def geometry_of(layer: Weighted) -> Geometry:
    """Each row of a fully connected layer is an image of one pixel."""
    if not isinstance(layer, Conv | TransposeConv):
        return Geometry(layer.result.size // layer.filter.channels, _POINT, _POINT)
    support(len(layer.window) == 2, f"{len(layer.window)} spatial axes")
    rows, columns = layer.window
    if (columns.size, columns.kernel, columns.output, columns.before) == (1, 1, 1, 0):
        # An image of one column has the same bytes as one of one row, and the inner loops run along rows.
        rows, columns = _POINT, rows
    return Geometry(layer.x.shape[0], rows, columns, layer.groups if isinstance(layer, Conv) else 1)
