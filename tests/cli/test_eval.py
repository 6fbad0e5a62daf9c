import io
import json
import re
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest

from circletool import Builder, Quantization, load

NAMES = ["cat", "pájaro", "犬"]
SCORES = np.float32([[9, 1, 0], [5, 5, 0], [1, 7, 2], [0, 8, 1], [3, 2, 1], [1, 2, 6]])
TRUTH = [0, 0, 0, 1, 2, 2]
CONFUSION = [[2, 1, 0], [0, 1, 0], [1, 0, 1]]


def save(name, compute, shape=(1, 3), *typed):
    b = Builder("tflite")
    outputs = compute(b, b.input("x", shape, *typed))
    b.build(*outputs if isinstance(outputs, list) else [outputs]).save(name)


def embed(name, labels):
    model, archive = load(name), io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("labelmap.txt", "\n".join(labels))
    model.archive = archive.getvalue()
    model.save(name)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    """m.tflite's scores are its inputs."""
    monkeypatch.chdir(tmp_path)
    save("m.tflite", lambda b, x: b.reshape(x, [3]))
    Path("labels.txt").write_text("\n".join(NAMES), "utf-8")
    np.save("x.npy", SCORES)


def class_folders(names=("0", "1", "2")):
    for index, (scores, truth) in enumerate(zip(SCORES, TRUTH, strict=True)):
        (folder := Path("set", unicodedata.normalize("NFD", names[truth]))).mkdir(parents=True, exist_ok=True)
        np.save(folder / f"s{index}.npy", scores)
    Path("set/desktop.ini").touch()
    return ["set"]


def named_folders():
    return [*class_folders(NAMES), "--labels", "labels.txt"]


def embedded():
    embed("m.tflite", NAMES)
    return class_folders(NAMES)


def label_column():
    rows = (f"{a},{NAMES[truth]},{b},{c}\n" for (a, b, c), truth in zip(SCORES, TRUTH, strict=True))
    Path("d.csv").write_text("a,kind,b,c\n" + "".join(rows), "utf-8")
    return ["d.csv", "--label-column", "kind", "--labels", "labels.txt"]


def json_lines():
    lines = (json.dumps({"y": truth, "x": scores}) for scores, truth in zip(SCORES.tolist(), TRUTH, strict=True))
    Path("d.jsonl").write_text("\n".join(lines))
    return ["d.jsonl", "--label-column", "y"]


def archive():
    np.savez("d.npz", x_test=SCORES, y_test=np.eye(3)[TRUTH])
    return ["d.npz", "--label-column", "y_test"]


def truth_array():
    np.save("y.npy", np.uint8(TRUTH)[:, None])
    return ["x.npy", "--truth", "y.npy"]


def truth_lines():
    np.savetxt("y.txt", TRUTH, header="label", comments="")
    return ["x.npy", "--truth", "y.txt"]


def truth_by_file():
    Path("flat").mkdir()
    for index, scores in enumerate(SCORES):
        scores.tofile(f"flat/s{index}.bin")
    Path("y.csv").write_text("file,classes,label\n" + "".join(f"s{i}.bin,3,{TRUTH[i]}\n" for i in reversed(range(6))))
    return ["flat", "--truth", "y.csv"]


def truth_column():
    truth_by_file()
    Path("y.csv").write_text("file;Label;fold\n" + "".join(f"s{i};{TRUTH[i]};1\n" for i in reversed(range(6))))
    return ["flat", "--truth", "y.csv", "--label-column", "label"]


def truth_by_path():
    for index, scores in enumerate(SCORES):
        Path("days", str(index // 2)).mkdir(parents=True, exist_ok=True)
        np.save(f"days/{index // 2}/{index % 2}.npy", scores)
    Path("y.csv").write_text("".join(f"days\\{i // 2}\\{i % 2}.npy,{TRUTH[i]}\n" for i in range(6)))
    return ["days", "--truth", "y.csv"]


def truth_from_a_spreadsheet():
    Path("y.csv").write_text("Test set,,\n,,\nid,label,\n" + "".join(f"{i + 1},{TRUTH[i]},\n" for i in range(6)) + ",,")
    return ["x.npy", "--truth", "y.csv"]


def indexed_table():
    rows = (f"{i},{a},{b},{c},{TRUTH[i]}\n" for i, (a, b, c) in enumerate(SCORES))
    Path("d.csv").write_text(",a,b,c,y\n" + "".join(rows))
    return ["d.csv", "--label-column", "y"]


def keys_in_any_order():
    records = [[*zip("abc", scores, strict=True), ("y", y)] for scores, y in zip(SCORES.tolist(), TRUTH, strict=True)]
    Path("d.jsonl").write_text("\n".join(json.dumps(dict(r[::-1] if i else r)) for i, r in enumerate(records)))
    return ["d.jsonl", "--label-column", "y"]


@pytest.mark.parametrize(
    "write",
    [
        class_folders,
        named_folders,
        embedded,
        label_column,
        json_lines,
        archive,
        truth_array,
        truth_lines,
        truth_by_file,
        truth_column,
        truth_by_path,
        truth_from_a_spreadsheet,
        indexed_table,
        keys_in_any_order,
    ],
)
def test_every_layout_gives_the_same_accuracy(cli, write):
    finished = cli("eval", "m.tflite", *write(), "--top", 2, "--json")
    assert finished.err == ""
    found = json.loads(finished.out)
    assert (found["samples"], found["top1"], found["topk"], found["ties"]) == (6, 4 / 6, 4 / 6, 1)
    assert found["confusion"] == CONFUSION
    assert [(c["precision"], c["recall"]) for c in found["classes"]] == [(2 / 3, 2 / 3), (1 / 2, 1), (1, 1 / 2)]


def test_a_last_column_that_may_not_be_the_class_gets_a_warning(cli):
    assert "from the last column, 'fold'" in cli("eval", "m.tflite", *truth_column()[:-2]).err


def test_a_class_of_two_words_is_not_taken_for_its_last(cli):
    names = ["cat", "dog", "hot dog"]
    Path("labels.txt").write_text("\n".join(names))
    Path("y.txt").write_text("".join(f"{index} {names[truth]}\n" for index, truth in enumerate(TRUTH)))
    by_name = cli("eval", "m.tflite", "x.npy", "--truth", "y.txt", "--labels", "labels.txt", "--json")
    assert json.loads(by_name.out)["confusion"] == CONFUSION


def test_top_k_across_chunks_equals_a_sort(cli):
    rng = np.random.default_rng(0)
    x, y = rng.integers(-3, 3, (2500, 20), np.int8), rng.integers(0, 20, 2500)
    save("wide.tflite", lambda b, x: b.reshape(x, [20]), (1, 20), "int8", Quantization(0.5, 3))
    np.savez("d.npz", x=x, y=y)
    found = json.loads(cli("eval", "wide.tflite", "d.npz", "--label-column", "y", "--json").out)
    hits = np.argsort(-x, kind="stable") == y[:, None]
    assert (found["top1"], found["topk"]) == (hits[:, 0].mean(), hits[:, :5].any(1).mean())
    assert "The most frequent mistakes" in cli("eval", "wide.tflite", "d.npz", "--label-column", "y").out


def test_the_tables_and_the_plot(cli):
    rows = [line.split() for line in cli("eval", "m.tflite", *named_folders(), "--plot", "c.svg").out.splitlines()]
    assert ["6", "66.67%", "1", "m.tflite"] in rows
    assert ["1", "1", "50.00%", "100.00%", "pájaro"] in rows
    assert rows[-1] == ["2", "1", "0", "1", "犬"]
    assert ">犬<" in Path("c.svg").read_text("utf-8")


def test_two_models_side_by_side(cli):
    save("other.tflite", lambda b, x: b.softmax(b.add(x, [0.0, 0.0, 2.5])))
    command = ("eval", "m.tflite", *class_folders(), "--against")
    found = json.loads(cli(*command, "other.tflite", "--json").out)
    assert (found["top1"], found["against"]["top1"]) == (4 / 6, 5 / 6)
    assert found["disagreements"] == [{"sample": "2/s4.npy", "truth": 2, "predicted": 0, "against": 2}]
    assert "1 sample; the first is right on 0, the other on 1" in cli(*command, "other.tflite").out
    assert "agree on every sample" in cli(*command, "litert").out


def test_two_models_must_get_the_same_real_values(cli):
    save("int8.tflite", lambda b, x: b.reshape(x, [3]), (1, 3), "int8", Quantization(0.5))
    Path("d.csv").write_text("a,b,c,y\n9,1,0,0\n")
    command = ("eval", "int8.tflite", "d.csv", "--label-column", "y", "--against")
    assert "differ in scale" in cli(*command, "m.tflite").err
    assert cli(*command, "m.tflite", "--quantize").err == cli(*command, "litert").err == ""


def test_one_sigmoid_is_two_classes(cli):
    save("binary.tflite", lambda b, x: b.logistic(x), (1, 1))
    Path("d.csv").write_text("x,y\n-2,0\n3,1\n1,0\n")
    found = json.loads(cli("eval", "binary.tflite", "d.csv", "--label-column", "y", "--json").out)
    assert found["confusion"] == [[1, 1], [0, 1]]


def test_the_scores_are_chosen_among_outputs(cli):
    save("two.tflite", lambda b, x: [b.neg(x), b.softmax(x)])
    assert "--scores" in cli("eval", "two.tflite", *truth_array()).err
    assert json.loads(cli("eval", "two.tflite", *truth_array(), "--scores", 1, "--json").out)["confusion"] == CONFUSION


@pytest.mark.parametrize(
    ("arguments", "truth", "cause"),
    [
        (["x.npy"], "", "--label-column NAME or --truth FILE"),
        (["set"], "", "'cat' is not a class of the model: it is no index from 0 to 2, and it has no labels; --labels"),
        (["x.npy", "--truth", "y.txt"], "0\n1\n", "2 true classes for 6 samples"),
        (["x.npy", "--truth", "y.txt"], "1\n1\n1\n2\n3\n3", "sample 4: '3' is not a class"),
        (["x.npy", "--truth", "y.txt"], "0\n1\n\n1\n1\n1", "sample 2: '' is not a class"),
        (["x.npy", "--truth", "y.txt"], "0,1\n2,1\n1,1\n3,1\n4,1\n5,1", "sample 1: .* neither a class"),
        (["x.npy", "--truth", "y.txt"], "0,1\n1,1\n2,\n3,1\n4,1\n5,1", "sample 2: '' is not a class"),
        (["x.npy", "--truth", "y.txt"], "0 1\n1 1\n2\n3 1\n4 1\n5 1", "sample 2: .* neither a class"),
        (["x.npy", "--truth", "x.npy"], "", "sample 0: its row is not one-hot"),
        (["x.npy", "--label-column", "y"], "", "no column"),
        (["set/cat", "--truth", "y.txt"], "s0.npy,0\ns1,0", "no class for 's2.npy'"),
        (["set/cat"], "", "in no class's folder"),
        (["[[1, NaN, 0]]", "--truth", "y.txt"], "0", "sample 0: its scores hold NaN"),
        (["set", "--plot", "c.gif"], "", "must be .png or .svg"),
    ],
)
def test_a_mistake_is_one_line(cli, arguments, truth, cause):
    class_folders(NAMES)
    Path("y.txt").write_text(truth)
    finished = cli("eval", "m.tflite", *arguments)
    assert (finished.status, finished.out, finished.err.count("\n")) == (2, "", 1)
    assert re.search(cause, finished.err)


@pytest.mark.parametrize(
    ("compute", "shape", "reason"),
    [
        (lambda b, x: b.arg_max(x, 1), (1, 3), "holds indices"),
        (lambda b, x: b.relu(x), (1, 2, 2, 3), "several rows"),
        (lambda b, x: b.relu(x), (1, 3), "autoencoder"),
    ],
)
def test_top_warns_of_what_is_not_class_scores(cli, compute, shape, reason):
    save("other.tflite", compute, shape)
    assert reason in cli("run", "other.tflite", "--seed", 0, "--top", 1).err


def test_top_uses_embedded_labels_unless_others_are_given(cli):
    embed("m.tflite", "abc")
    command = ("run", "m.tflite", "-i", "0,5,1", "--top", 1)
    assert [cli(*command, *more).out.split()[-1] for more in ((), ("--labels", "labels.txt"))] == ["b", "pájaro"]


@pytest.mark.parametrize("labels", [["cat", "dog"], ["???", "cat", "dog"]])
def test_a_detector_prints_its_boxes(cli, labels):
    anchors = np.float32([[0.5, 0.25, 0.5, 0.25], [0.8, 0.8, 0.1, 0.1]])
    options = {"max_detections": 3, "num_classes": 2, "nms_iou_threshold": 0.5, "nms_score_threshold": 0.3}
    save(
        "ssd.tflite",
        lambda b, x: list(b.detection_postprocess(np.zeros((1, 2, 4), "f4"), x, anchors, **options)),
        (1, 2, 3),
    )
    embed("ssd.tflite", labels)
    command = ("run", "ssd.tflite", "-i", "0,0.1,0.75,0.9,0.1,0.1")
    assert cli(*command).out.splitlines()[2].split() == ["0.750", "0.250", "0.125", "0.750", "0.375", "1", "dog"]
    found = json.loads(cli(*command, "--json").out)
    assert found["detections"] == [{"class": 1, "label": "dog", "score": 0.75, "box": [0.25, 0.125, 0.75, 0.375]}]
    assert len(found["outputs"]) == 4
    assert cli(*command, "--top", 1).err.count("warning") == 1
    assert "no output is class scores; one holds detections" in cli("eval", "ssd.tflite", ".").err
