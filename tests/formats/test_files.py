import gzip
import json
import os
import zipfile

import pytest

import circletool
from circletool import CircletoolError, CircletoolWarning, InputError, InvalidModelError, UnsupportedError
from circletool.formats import files
from tests.support.samples import small_network


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><style>p {}</style>", "web page"),
        (gzip.compress(b"model", mtime=0), "gzip"),
        ("{}".encode("utf-16"), "this JSON is not a model"),
        (bytes(64), "not a circle, tflite or TOSA model"),
        (b"PK\x03\x04 and no more", "damaged or encrypted zip"),
    ],
)
def test_the_usual_wrong_files_are_named(content, message, tmp_path):
    (tmp_path / "model.tflite").write_bytes(content)
    with pytest.raises(InvalidModelError, match=rf"model\.tflite: .*{message}"):
        circletool.load(tmp_path / "model.tflite")


@pytest.mark.parametrize("suffix", [".circle", ".TFLITE", ".json", ".h", ".cc"])
def test_the_content_decides_the_format(suffix, tmp_path):
    small_network().save(tmp_path / f"model{suffix}")
    model = circletool.load((tmp_path / f"model{suffix}").rename(tmp_path / "model.bin"))
    assert model.to_bytes("circle") == small_network().to_bytes()


@pytest.mark.parametrize("name", ["model.onnx", "model.tosa", "missing/model.circle"])
def test_a_save_that_cannot_work_writes_nothing(name, tmp_path):
    model = small_network()
    model.main.operators[-1].kind, model.main.operators[-1].options = "CUSTOM:NotInTosa", {}
    with pytest.raises(CircletoolError, match=name):
        model.save(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("fault", "seen"), [(OSError(28, "No space left on device"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_failed_save_leaves_the_old_file_whole(fault, seen, tmp_path, monkeypatch):
    def fail(_):
        raise fault

    (path := tmp_path / "model.circle").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(seen):
        small_network().save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_saving_over_the_mapped_input_through_a_link(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_MAP_FROM", 1)
    small_network().save(path := tmp_path / "model.circle")
    path.chmod(0o640)
    (link := tmp_path / "link.circle").symlink_to(path)
    model = circletool.load(link)
    model.description = "changed"
    model.save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o640)
    assert path.read_bytes() == model.to_bytes()


def package(tmp_path, form, models):
    content = {"metadata/MANIFEST": json.dumps({"models": models}).encode(), "net.circle": small_network().to_bytes()}
    small_network().save(tmp_path / "outside.circle")
    if form == "folder":
        (tmp_path / "package/metadata").mkdir(parents=True)
        (tmp_path / "package/link.circle").symlink_to(tmp_path / "outside.circle")
        for name, data in content.items():
            (tmp_path / "package" / name).write_bytes(data)
    else:
        with zipfile.ZipFile(tmp_path / "package", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in content.items():
                archive.writestr(f"top/{name}" if form == "zipped-folder" else name, data)
    return tmp_path / "package"


@pytest.mark.parametrize("form", ["folder", "zip", "zipped-folder"])
def test_an_nnpackage_opens_as_its_first_model(form, tmp_path):
    with pytest.warns(CircletoolWarning, match="only the first"):
        model = circletool.load(package(tmp_path, form, ["./net.circle", "other.circle"]))
    assert model.to_bytes() == small_network().to_bytes()


@pytest.mark.parametrize(
    ("form", "name"), [("folder", "../outside.circle"), ("folder", "link.circle"), ("zip", "/net.circle")]
)
def test_no_path_leads_outside_a_package(form, name, tmp_path):
    with pytest.raises(InvalidModelError, match="outside the package"):
        circletool.load(package(tmp_path, form, [name]))


def test_what_a_package_expands_to_is_limited(tmp_path):
    circletool.limits.archive_bytes = 100
    with pytest.raises(UnsupportedError, match="archive_bytes"):
        circletool.load(package(tmp_path, "zip", ["net.circle"]))
