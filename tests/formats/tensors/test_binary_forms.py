import io
import zipfile

import ml_dtypes
import numpy as np
import pytest
from numpy.lib import format as npy

from circletool import (
    CircletoolError,
    CircletoolWarning,
    DType,
    InputError,
    Quantization,
    Tensor,
    UnsupportedError,
    limits,
)
from circletool.formats.tensors import Conversion, Destination, read_inputs, read_tensor, saving

IMAGE = Tensor("image", DType.INT8, (1, 4, 2, 3), Quantization(0.5, 3), shape_signature=(-1, 4, 2, 3))
VALUES = np.arange(24, dtype=np.int8).reshape(1, 4, 2, 3)
PAIR = [Tensor("a", DType.INT32, (2,)), Tensor("b", DType.INT32, (2,))]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pair(*sources):
    return {position: values.tolist() for position, values in read_inputs(sources, ["a", "b"], PAIR).items()}


@pytest.mark.parametrize(
    "saved",
    [VALUES, VALUES[0], VALUES.reshape(-1), VALUES.astype(np.int64), VALUES.astype(">i4"), np.asfortranarray(VALUES)],
    ids=["exact", "no-batch-axis", "flat", "int64", "big-endian", "column-major"],
)
def test_arrays_that_mean_one_thing(saved):
    np.save("x.npy", saved)
    np.testing.assert_array_equal(read_tensor("x.npy", IMAGE), VALUES, strict=True)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (VALUES.transpose(0, 3, 1, 2), "NCHW for NHWC"),
        (VALUES.astype(np.float32), "float32 data.*--quantize"),
        (VALUES.astype(np.uint8), "uint8 data.*subtract 128"),
        (VALUES.astype(np.int64) * 100, "2300 does not fit"),
        (np.stack([VALUES, VALUES]), "--batch"),
        (np.array([{}] * 24), "pickled"),
    ],
)
def test_arrays_that_do_not_fit(saved, cause):
    np.save("x.npy", saved)
    with pytest.raises(InputError, match=f"x.npy: .*{cause}"):
        read_tensor("x.npy", IMAGE)


def test_stored_data_is_not_quantized_again():
    np.save("x.npy", VALUES)
    with pytest.raises(InputError, match="leave out --quantize"):
        read_tensor("x.npy", IMAGE, Conversion(quantize=True))


def test_a_declared_size_is_checked_before_reading(tmp_path):
    with (tmp_path / "x.npy").open("wb") as file:
        npy.write_array_header_1_0(file, {"descr": "|i1", "fortran_order": False, "shape": (2**40, 4, 2, 3)})
    with pytest.raises(UnsupportedError, match="tensor_bytes"):
        read_tensor("x.npy", IMAGE)


def test_an_archive_may_not_expand_without_end():
    np.savez_compressed("x.npz", np.zeros((1000, 4, 2, 3), np.int8))
    limits.archive_bytes = 10_000
    with pytest.raises(UnsupportedError, match="archive_bytes"):
        read_tensor("x.npz", IMAGE)


@pytest.mark.parametrize(("name", "save"), [("x.npy", np.save), ("x.npz", np.savez), ("x.npz", np.savez_compressed)])
def test_damaged_files_give_values_or_an_error(tmp_path, name, save):
    save(buffer := io.BytesIO(), VALUES)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(150):
        data = bytearray(buffer.getvalue())
        data[rng.integers(len(data))] = rng.integers(256)
        (tmp_path / name).write_bytes(data[: rng.choice([len(data), rng.integers(len(data))], p=[0.9, 0.1])])
        try:
            assert read_tensor(name, IMAGE).dtype == np.int8
        except CircletoolError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    "arrays",
    [{"b": [3, 4], "a": [1, 2], "labels": [0]}, {"arr_1": [3, 4], "arr_0": [1, 2]}, {"0": [1, 2], "1": [3, 4]}],
)
def test_an_archive_gives_inputs_by_name_or_by_number(arrays):
    np.savez("x.npz", **arrays)
    assert pair("x.npz") == {0: [1, 2], 1: [3, 4]}


def test_an_archive_of_several_runs_gives_the_first():
    np.savez("x.npz", **{"1.0": [5, 6], "1.1": [7, 8], "0.0": [1, 2], "0.1": [3, 4]})
    with pytest.warns(CircletoolWarning, match="2 runs"):
        assert pair("x.npz") == {0: [1, 2], 1: [3, 4]}


def test_an_archive_with_other_names_is_not_guessed_at():
    np.savez("x.npz", right=[3, 4], left=[1, 2])
    with pytest.raises(InputError, match="its arrays are 'right', 'left', but the model has 'a', 'b'"):
        pair("x.npz")


@pytest.mark.parametrize(
    "sources", [("1,2", "3,4"), ("b=3,4", "a=1 2"), ("b=[3,4]", "1,2"), ('{"b":[3,4],"a":[1,2]}',)]
)
def test_inputs_in_order_or_by_name(sources):
    assert pair(*sources) == {0: [1, 2], 1: [3, 4]}


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        (("1,2",) * 3, "3 times"),
        (("c=1,2",), "'c' is not an input"),
        (("a=1,2", "a=1,2"), "given twice"),
        (("1.npy",), "1.npy: there is no such file"),
        ((".",), "--batch"),
    ],
)
def test_mistaken_arguments(sources, cause):
    with pytest.raises(InputError, match=cause):
        pair(*sources)


@pytest.mark.parametrize("separator", ["", "."], ids=["circle-interpreter", "onert_run"])
def test_numbered_raw_files(separator):
    np.int32([1, 2]).tofile(f"m.input{separator}0")
    np.int32([3, 4]).tofile(f"m.input{separator}1")
    assert pair("m.input") == {0: [1, 2], 1: [3, 4]}


def test_float_bytes_do_not_pass_for_a_batch_of_int8():
    (VALUES * np.float32(0.5)).tofile("x.bin")
    with pytest.raises(InputError, match=r"96 bytes, but .* takes 24; this is the size of float32 data"):
        read_tensor("x.bin", IMAGE)
    np.testing.assert_array_equal(read_tensor("x.bin", IMAGE, Conversion(quantize=True)), VALUES + 3, strict=True)


def test_raw_bytes_for_a_free_axis_name_it_and_the_shape_to_state():
    np.zeros(4, np.float32).tofile("x.bin")
    with pytest.raises(
        InputError, match=r"takes 8; raw bytes cannot size a dynamic dimension.*state the shape in FILE\.shape"
    ):
        read_tensor("x.bin", Tensor("x", DType.FLOAT32, (1, 2), shape_signature=(-1, 2)))


def test_a_dynamic_batch_does_not_hide_the_type_of_raw_bytes():
    np.zeros(6, np.uint8).tofile("x.bin")
    with pytest.raises(InputError, match="takes 24; this is the size of 8-bit data"):
        read_tensor("x.bin", Tensor("x", DType.FLOAT32, (1, 6), shape_signature=(-1, 6)))


def test_side_files_state_shape_and_type(tmp_path):
    np.concatenate([VALUES, VALUES]).tofile("m.input0")
    (tmp_path / "m.input0.shape").write_text("2,4,2,3\n")
    assert read_tensor("m.input", IMAGE).shape == (2, 4, 2, 3)
    (tmp_path / "m.input0.dtype").write_text("uint8")
    with pytest.raises(InputError, match="dtype says uint8"):
        read_tensor("m.input", IMAGE)


def test_bytes_that_could_be_text_need_a_suffix(tmp_path):
    for name in ("x", "x.bin"):
        (tmp_path / name).write_bytes(b"1.5\n")
    tensor = Tensor("x", DType.INT32, (1,))
    assert read_tensor("x.bin", tensor).tolist() == [0x0A352E31]
    with pytest.raises(InputError, match="could be text or raw bytes"):
        read_tensor("x", tensor)


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".bin"])
@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (DType.INT4, np.int8([-8, 7, 1])),
        (DType.BOOL, np.array([True, False, True])),
        (DType.BFLOAT16, np.array([1.5, -2, 3], ml_dtypes.bfloat16)),
        (DType.FLOAT8_E5M2, np.array([1.5, -2, 3], ml_dtypes.float8_e5m2)),
        (DType.COMPLEX64, np.complex64([1j, 2, 3])),
        (DType.FLOAT32, np.array(2.5, np.float32)),
    ],
)
def test_what_is_saved_reads_back(tmp_path, dtype, values, suffix):
    tensor, path = Tensor("../y", dtype, values.shape), tmp_path / f"y{suffix}"
    Destination.file(path, [tensor]).write([values])
    np.testing.assert_array_equal(read_tensor(path, tensor), values, strict=True)
    if suffix == ".npz":
        with zipfile.ZipFile(path) as archive:
            assert archive.namelist() == ["output0.npy"]


def test_a_compression_that_cannot_be_bounded_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "x.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("arr_0.npy", bytes(1000))
    with pytest.raises(InputError, match="stored or deflated"):
        read_tensor(path, IMAGE)


def test_each_packed_sample_starts_on_a_whole_byte(tmp_path):
    destination = Destination.file(tmp_path / "y.bin", [Tensor("y", DType.INT4, (3,))])
    list(saving(iter([[np.int8([[1, 2, 3], [4, 5, -1]])], [np.int8([[6, 7, 0]])]]), [destination]))
    assert (tmp_path / "y.bin").read_bytes().hex() == "2103540f7600"
