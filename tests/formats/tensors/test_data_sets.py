import sys

import h5py
import numpy as np
import pytest

from circletool import CircletoolWarning, DType, InputError, Tensor, UnsupportedError
from circletool.formats.tensors import Conversion, open_samples, read_inputs

TENSORS = [Tensor("x", DType.FLOAT32, (1, 3)), Tensor("on", DType.BOOL, (1,))]
NAMES = ["x", "on"]
XS = np.arange(36, dtype=np.float32).reshape(12, 1, 3) / 2
FLAGS = np.arange(12).reshape(12, 1) % 3 == 0


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stacked(*sources):
    with open_samples(sources, NAMES, TENSORS, Conversion()) as samples:
        chunks = list(samples.chunks(output_bytes=2**21))
    assert len(chunks) > 1
    return [np.concatenate(column) for column in zip(*chunks, strict=True)]


def arrays(_):
    np.save("xs.npy", XS[:, 0])
    np.save("on.npy", FLAGS)
    return "on=on.npy", "xs.npy"


def archive(_):
    np.savez_compressed("all.npz", on=FLAGS, x=np.asfortranarray(XS))
    return ("all.npz",)


def table(_):
    np.savetxt("xs.csv", XS[:, 0], delimiter=";", header="a;b;c", comments="")
    return "xs.csv", str(FLAGS.astype(int).tolist())


def raw_folder(folder):
    (folder / "set").mkdir()
    (folder / "set" / ".DS_Store").write_bytes(b"\0")
    for index in range(12):
        (folder / "set" / f"sample{index}").write_bytes(XS[index].tobytes() + FLAGS[index].tobytes())
    return ("set",)


def folder_for_each(folder):
    for name, values in zip(NAMES, (XS, FLAGS), strict=True):
        (folder / name).mkdir()
        for index in range(12):
            np.save(folder / name / f"{index}.npy", values[index])
    return NAMES


def hdf5(_, raw=False):
    with h5py.File("set.h5", "w") as file:
        for index in range(12):
            x, on = XS[index], FLAGS[index].astype(np.uint8)
            file[f"value/{index}/0"] = x.view(np.uint8).reshape(-1) if raw else x.astype(">f4")
            file[f"value/{index}/1"] = on
        if raw:
            file["value"].attrs["rawData"] = "1"
    return ("set.h5",)


def raw_hdf5(folder):
    return hdf5(folder, raw=True)


@pytest.mark.parametrize("write", [arrays, archive, table, raw_folder, folder_for_each, hdf5, raw_hdf5])
def test_every_form_gives_the_samples_in_order(tmp_path, write):
    xs, flags = stacked(*write(tmp_path))
    np.testing.assert_array_equal(xs, XS, strict=True)
    np.testing.assert_array_equal(flags, FLAGS, strict=True)


def test_counts_must_agree():
    np.savez("all.npz", x=XS, on=FLAGS[:5])
    with pytest.raises(InputError, match=r"has 12, all\.npz has 5"):
        stacked("all.npz")


def test_every_input_needs_samples(tmp_path):
    with pytest.raises(InputError, match="no samples for 'on'"):
        stacked(arrays(tmp_path)[1])


def test_a_bad_sample_is_named(tmp_path):
    raw_folder(tmp_path)
    (tmp_path / "set" / "sample7").write_bytes(bytes(5))
    with pytest.raises(InputError, match=r"sample7: 5 bytes, but the model's inputs take 12 \+ 1"):
        stacked("set")


def test_column_numbers_do_not_pass_for_a_sample_silently(tmp_path):
    (tmp_path / "xs.csv").write_text("0,1,2\n" + "5,5,5\n" * 11)
    with pytest.warns(CircletoolWarning, match="numbers the columns"):
        stacked("xs.csv", str(FLAGS.astype(int).tolist()))


def test_a_golden_file():
    with h5py.File("input.h5", "w") as file:
        file["value/0"], file["value/1"] = XS[1].astype(">f4"), np.uint8([1])
        file.create_group("name").attrs["0"] = "x"
    found = read_inputs(["input.h5"], NAMES, TENSORS)
    assert (found[0].tolist(), found[1].tolist()) == ([[1.5, 2, 2.5]], [True])


def test_a_data_set_needs_batch(tmp_path):
    with pytest.raises(InputError, match="12 samples; add --batch"):
        read_inputs(hdf5(tmp_path), NAMES, TENSORS)


def link(file):
    file["value/0"] = h5py.ExternalLink("other.h5", "/x")


def storage(file):
    file.create_dataset("value/0", (1, 3), "f4", external=[("other.bin", 0, 12)])


def virtual(file):
    layout = h5py.VirtualLayout((1, 3), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "x", (1, 3))
    file.create_virtual_dataset("value/0", layout)


@pytest.mark.parametrize("refer", [link, storage, virtual])
def test_other_files_are_not_followed(refer):
    XS[0].tofile("other.bin")
    with h5py.File("other.h5", "w") as other, h5py.File("input.h5", "w") as file:
        other["x"] = XS[0]
        refer(file)
    with pytest.raises(InputError, match="not followed"):
        read_inputs(["input.h5"], ["x"], TENSORS[:1])


def test_a_declared_size_is_checked_before_reading():
    with h5py.File("input.h5", "w") as file:
        file.create_dataset("value/0", (2**40, 3), "f4", chunks=(1, 3))
    with pytest.raises(UnsupportedError, match="tensor_bytes"):
        read_inputs(["input.h5"], ["x"], TENSORS[:1])


def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    sources = hdf5(tmp_path)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(UnsupportedError, match=r"pip install.*hdf5"):
        stacked(*sources)


def test_ids_do_not_pass_for_features(tmp_path):
    (tmp_path / "xs.csv").write_text("id,a,b\n7,2.5,3.5\n8,2.5,3.5\n")
    with pytest.warns(CircletoolWarning, match="'id', is dropped"), pytest.raises(InputError, match=r"shape \[2\]"):
        stacked("xs.csv", "[[0], [1]]")


def save_folders(folder, xs, flags):
    for name, files, values in (("x", xs, XS), ("on", flags, FLAGS)):
        (folder / name).mkdir()
        for junk in ("desktop.ini", "Thumbs.db"):
            (folder / name / junk).write_text("[junk]")
        for file, sample in zip(files.split(), values, strict=False):
            np.save(folder / name / file, sample)


@pytest.mark.parametrize(
    ("xs", "flags"),
    [
        ("s1 s2 s3 s10", "s1 s2 s3 s10"),
        ("in0_1 in0_2 in0_3 in0_10", "in1_1 in1_2 in1_3 in1_10"),
        ("a_x b_x c_x d_x", "a_on b_on c_on d_on"),
    ],
)
def test_folders_pair_by_name_and_pass_over_system_files(tmp_path, xs, flags):
    save_folders(tmp_path, xs, flags)
    np.testing.assert_array_equal(stacked(*NAMES)[0], XS[:4])


@pytest.mark.parametrize(
    ("xs", "flags", "alone"),
    [
        ("s1 s2 s4", "s1 s3 s4", "x/s2"),
        ("s1 s4", "s1 s3 s4", "on/s3"),
        ("a1 a2 a3", "b1 b2", "x/a3"),
        ("a b", "a c", "x/b"),
    ],
)
def test_a_file_without_a_partner_is_named(tmp_path, xs, flags, alone):
    save_folders(tmp_path, xs, flags)
    with pytest.raises(InputError, match=f"{alone}.npy: it has no partner"):
        stacked(*NAMES)


def test_a_file_beside_the_class_folders_is_named(tmp_path):
    (tmp_path / "set/cat").mkdir(parents=True)
    (tmp_path / "set/LICENSE").touch()
    with pytest.raises(InputError, match="'LICENSE' is in no class's folder, but beside 'cat'; move one of them out"):
        stacked("set")
