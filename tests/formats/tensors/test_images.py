import struct
import warnings
import zlib

import numpy as np
import pytest
from PIL import Image

from circletool import CircletoolWarning, DType, InputError, Quantization, Tensor
from circletool.errors import advising
from circletool.formats.tensors import Conversion, open_samples, read_tensor

PIXELS = np.uint8([[[0, 51, 255], [102, 0, 0], [1, 2, 3]], [[255, 255, 255], [0, 0, 204], [4, 5, 6]]])
FLOAT = Tensor("x", DType.FLOAT32, (1, 2, 3, 3))


@pytest.fixture
def read(tmp_path):
    def read(tensor, pixels=PIXELS, saving=None, **conversion):
        Image.fromarray(pixels).save(tmp_path / "x.PNG", **saving or {})
        return read_tensor(tmp_path / "x.PNG", tensor, Conversion(pixels=conversion.pop("scaling", None), **conversion))

    return read


def test_scaling_must_be_stated(read):
    with pytest.raises(InputError, match=r"--pixels 0\.\.1"):
        read(FLOAT)
    with pytest.raises(InputError, match="'0-1' is not a pixel range"):
        read(FLOAT, scaling="0-1")


@pytest.mark.parametrize(
    ("scaling", "first"), [("0..1", [0, 0.2, 1]), ("-1..1", [-1, -0.6, 1]), ("0..255", [0, 51, 255])]
)
def test_a_real_range(read, scaling, first):
    np.testing.assert_array_equal(read(FLOAT, scaling=scaling)[0, 0, 0], np.float32(first), strict=True)


@pytest.mark.parametrize("scaling", ["0..1", "stored"])
def test_an_int8_input(read, scaling):
    tensor = Tensor("x", DType.INT8, (1, 2, 3, 3), Quantization(1 / 255, -128))
    np.testing.assert_array_equal(read(tensor, scaling=scaling)[0], PIXELS.astype(int) - 128)


def test_channels_first(read):
    planes = read(Tensor("x", DType.UINT8, (1, 3, 2, 2)), PIXELS[:, :2], scaling="stored")
    assert planes[0].tolist() == [[[0, 102], [255, 0]], [[51, 0], [255, 0]], [[255, 0], [255, 204]]]


@pytest.mark.parametrize("shape", [(2, 5), (1, 2, 5), (2, 5, 1), (1, 2, 5, 1), (1, 1, 2, 5)])
def test_grey(read, shape):
    grey = np.arange(10, dtype=np.uint8).reshape(2, 5)
    np.testing.assert_array_equal(read(Tensor("x", DType.UINT8, shape), grey, scaling="stored"), grey.reshape(shape))


def test_another_size_is_stretched_only_on_request(read):
    flat = np.full((4, 9, 3), 51, np.uint8)
    with pytest.raises(InputError, match="it is 9x4, but the model takes 3x2"):
        read(FLOAT, flat, scaling="0..1")
    np.testing.assert_array_equal(read(FLOAT, flat, scaling="0..1", resize=True), np.full(FLOAT.shape, np.float32(0.2)))


def test_a_photograph_is_turned_upright(read):
    exif = Image.Exif()
    exif[0x0112] = 3
    np.testing.assert_array_equal(read(FLOAT, saving={"exif": exif}, scaling="0..255")[0], PIXELS[::-1, ::-1])


def test_what_would_be_lost_is_said(read):
    with pytest.raises(InputError, match="more than 8 bits"):
        read(FLOAT, np.full((2, 3), 1000, np.uint16), scaling="0..1")
    with pytest.warns(CircletoolWarning, match="transparency"):
        read(FLOAT, np.zeros((2, 3, 4), np.uint8), scaling="0..1")
    pages = {"format": "TIFF", "save_all": True, "append_images": [Image.fromarray(PIXELS[::-1])]}
    with pytest.warns(CircletoolWarning, match="several frames"):
        np.testing.assert_array_equal(read(FLOAT, saving=pages, scaling="0..255")[0], PIXELS)


@pytest.mark.parametrize("conversion", [Conversion(pixels="0..1"), Conversion(full_scale=1)])
def test_a_scaling_that_applies_to_no_input_gets_a_warning(tmp_path, conversion):
    np.save(tmp_path / "x.npy", np.float32(PIXELS))
    with pytest.warns(CircletoolWarning, match="taken as they are"):
        np.testing.assert_array_equal(read_tensor(tmp_path / "x.npy", FLOAT, conversion)[0], PIXELS)


def deep_png():
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header, rows = struct.pack(">IIBBBBB", 3, 2, 16, 2, 0, 0, 0), (b"\0" + b"\x01\x80" * 9) * 2
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("name", "data"), [("x.png", deep_png()), ("x.ppm", b"P6 3 2 65535\n" + bytes(36))], ids=["png", "ppm"]
)
def test_16_bit_colour_is_not_cut_to_its_high_byte(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match="more than 8 bits"):
        read_tensor(tmp_path / name, FLOAT, Conversion(pixels="0..1"))


def test_only_the_levels_that_an_image_has_can_saturate(tmp_path):
    tensor, conversion = Tensor("x", DType.INT8, (1, 2), Quantization(1)), Conversion(pixels="0..255")
    Image.fromarray(np.uint8([[3, 127]])).save(tmp_path / "dark.png")
    Image.fromarray(np.uint8([[3, 200]])).save(tmp_path / "bright.png")
    assert read_tensor(tmp_path / "dark.png", tensor, conversion).tolist() == [[3, 127]]
    with pytest.warns(CircletoolWarning, match="saturated"):
        assert read_tensor(tmp_path / "bright.png", tensor, conversion).tolist() == [[3, 127]]


def test_large_images_keep_their_order_and_their_messages_on_threads(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (12, 64, 64, 4), np.uint8)
    for index, image in enumerate(images):
        Image.fromarray(image if index == 7 else image[..., :3]).save(tmp_path / f"{index}.png")

    def read_all():
        tensor = Tensor("x", DType.UINT8, (64, 64, 3))
        with open_samples([str(tmp_path)], ["x"], [tensor], Conversion(pixels="stored")) as samples:
            return next(samples.chunks())[0]

    with pytest.warns(CircletoolWarning, match="transparency"):  # noqa: PT031
        filters = list(warnings.filters)
        np.testing.assert_array_equal(read_all(), images[..., :3])
        assert warnings.filters == filters
    for name in ("3.png", "7.png"):
        Image.new("RGB", (2, 2)).save(tmp_path / name)
    with advising(()), pytest.raises(InputError, match=r"3\.png: it is 2x2, but the model takes 64x64$"):
        read_all()


@pytest.mark.parametrize("scaling", ["0...1", "-1...1", "1..1", "0..inf", "0-1"])
def test_a_doubtful_range_is_refused(read, scaling):
    with pytest.raises(InputError, match="is not a pixel range"):
        read(Tensor("x", DType.FLOAT32, (1, 2, 3, 3)), scaling=scaling)
