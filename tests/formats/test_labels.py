import pytest

from circletool import InputError
from circletool.formats.labels import read_labels

NAMES = ["flat", "縦 線", "می\u200cشود"]


@pytest.fixture
def read(tmp_path):
    def read(text, count=3, encoding="utf-8"):
        (tmp_path / "labels").write_bytes(text.encode(encoding))
        return read_labels(tmp_path / "labels", [count])

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "form",
    [
        "A\r\nB\r\nC\r\n",
        "0 A\n2 C\n1 B\n",
        "0: A\n1: B\n2: C",
        "1. A\n2. B\n3. C",
        "0,A\n1,B\n2,C",
        "0\tA\n1\tB\n2\tC",
        "index,mid,display_name\n0,/m/0,A\n2,/m/2,C\n1,/m/1,B\n",
        "C,2\nA,0\nB,1\n",
        "index,name,\n0,A,\n1,B,\n2,C,\n",
        'name;id\n"A";0\nB;1\nC;2',
        "sep=;\nmy model;\n;\nindex;name\n0;A\n1;B\n2;C\n;\n",
        ",0\n0,A\n1,B\n2,C",
        '["A", "B", "C"]',
        '{"2": "C", "0": "A", "1": "B"}',
        "{0: 'A',\n 1: 'B',\n 2: 'C'}",
        '{"C": 2, "A": 0, "B": 1}',
        '{"id2label": {"0": "A", "1": "B", "2": "C"}, "size": 3}',
        '{"0": ["n01", "A"], "1": ["n02", "B"], "2": ["n03", "C"]}',
    ],
)
def test_every_form_gives_the_names_by_index(read, form, encoding):
    assert read(form.translate(dict(zip(b"ABC", NAMES, strict=True))), encoding=encoding) == NAMES


@pytest.mark.parametrize(
    "names",
    [["0", "1", "2"], ["0 degrees", "90 degrees", "180 degrees"], ["[UNK]", "a, b", "c"], ["a, b", "c, d", "e, f"]],
)
def test_names_that_look_like_more_stay_whole(read, names):
    assert read("\n".join(names)) == names


def test_numbers_may_leave_gaps(read):
    assert read("0  person\n3  car\n", 4) == ["person", "", "", "car"]
    assert read("1 cat\n2 dog\n") == ["", "cat", "dog"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 a\n1 b\n1 c\n2 d", "class 1 is named twice"),
        ("0 a\n1 b", "2 labels, but the model has 3 classes; is a background"),
        ('{"0": "a", "999999999": "b"}', "1000000000 labels"),
        ('{"a": "b"}', "does not pair"),
        ('["a", "b"', "not valid JSON"),
        ("", "0 labels"),
    ],
)
def test_labels_that_do_not_fit_are_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
