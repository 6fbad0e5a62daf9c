"""Reads images. Model files do not record how pixels were scaled in training, so the user must state it."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from circletool.errors import InputError, advice, warn
from circletool.extras import require
from circletool.formats.files import Bytes
from circletool.formats.tensors.conversion import Conversion, described, from_real
from circletool.formats.tensors.numpy_files import check_size, reading_as
from circletool.formats.tensors.shapes import pattern
from circletool.ir import Array, DType, Tensor

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_CHOICES = "--pixels 0..1, -1..1, 0..255 or any other real range, or --pixels stored for an 8-bit input"


def from_image(data: Bytes, tensor: Tensor, conversion: Conversion) -> Array:
    if conversion.pixels is None:
        hint = advice("--pixels", f"; say how the model's training scaled them: {_CHOICES}")
        raise InputError(f"it is an image, and the real values of its pixels are not known{hint}")
    height, width, channels, channels_first = _layout(tensor)
    pixels = _decode(data, height, width, _MODES[channels], conversion.resize)
    pixels = np.atleast_3d(pixels).transpose((2, 0, 1) if channels_first else (0, 1, 2))
    if len(tensor.shape) == 2:
        pixels = pixels[..., 0]
    return _scaled(pixels.reshape((1,) * (len(tensor.shape) - pixels.ndim) + pixels.shape), tensor, conversion.pixels)


@contextmanager
def without_pillows_warnings() -> Iterator[None]:
    """Threads share the filters, so whoever starts threads that read images must be inside this too."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        yield


def _layout(tensor: Tensor) -> tuple[int, int, int, bool]:
    """The height and width (-1 if dynamic), the channel count, and whether the layout is channels-first."""
    shape = pattern(tensor)
    if len(shape) == 4 and abs(shape[0]) == 1:
        shape = shape[1:]
    if len(shape) == 2:
        return *shape, 1, False
    if len(shape) == 3 and shape[2] in _MODES:
        return *shape, False
    if len(shape) == 3 and (channels := abs(shape[0])) in _MODES:
        return shape[1], shape[2], channels, True
    raise InputError(f"{described(tensor)} does not have the shape of one image with 1, 3 or 4 channels")


def _decode(data: Bytes, height: int, width: int, mode: str, resize: bool) -> Array:
    pillow, operations = require("PIL.Image", "image"), require("PIL.ImageOps", "image")
    with reading_as("an image"), without_pillows_warnings():
        try:
            image = pillow.open(io.BytesIO(data), formats=_FORMATS)
        except pillow.UnidentifiedImageError:
            raise InputError(f"it is not an image in any of the formats {', '.join(_FORMATS)}") from None
        check_size(image.size, 4)
        if _is_deep(image):
            raise InputError("it has more than 8 bits a channel; save its values as .npy")
        # A camera's JPEG can hold a preview as a second frame.
        has_frames = image.format != "MPO" and getattr(image, "is_animated", False)
        image = operations.exif_transpose(image)
        hidden = mode != "RGBA" and image.has_transparency_data and image.convert("RGBA").getextrema()[3][0] < 255
        size = (image.width if width < 0 else width, image.height if height < 0 else height)
        if image.size != size and not resize:
            hint = advice("--resize", "; --resize stretches it")
            raise InputError(f"it is {image.width}x{image.height}, but the model takes {size[0]}x{size[1]}{hint}")
        check_size(size, 4 * len(mode))
        pixels = np.asarray(image.convert(mode).resize(size, pillow.Resampling.BILINEAR))
    if has_frames:
        warn("the image has several frames or pages, and only the first is read")
    if hidden:
        warn("the image's transparency is ignored")
    return pixels


def _is_deep(image: Any) -> bool:
    """Pillow opens a 16-bit colour image as 8-bit, so only its decoder's arguments show the depth."""
    arguments = image.tile[0][3] if image.tile else ""
    if image.format == "PPM" and isinstance(most := arguments[-1], int) and most > 255:
        return True
    return image.mode.startswith(("I", "F")) or (image.format != "BMP" and ";16" in str(arguments))


def _scaled(pixels: Array, tensor: Tensor, scaling: str) -> Array:
    dtype = tensor.dtype
    if scaling.lower() == "stored":
        if dtype not in (DType.UINT8, DType.INT8):
            raise InputError(f"--pixels stored is for 8-bit inputs, not for {described(tensor)}; give a real range")
        return (pixels.astype(np.int16) + dtype.bounds[0]).astype(dtype.numpy)
    try:
        black, white = map(float, scaling.split(".."))
    except ValueError:
        black = white = math.nan
    # 0...1 would be read as 0 to 0.1.
    if not 0 < abs(white - black) < math.inf or "..." in scaling:
        raise InputError(f"{scaling!r} is not a pixel range; use {_CHOICES}")
    # Each level is converted once. Levels beyond the image's own must not be reported as saturated.
    levels = np.arange(256).clip(pixels.min(), pixels.max())
    return from_real(black + levels / 255 * (white - black), tensor, "; use --pixels stored").take(pixels)
