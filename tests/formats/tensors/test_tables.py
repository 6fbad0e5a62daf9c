"""Tables and JSON Lines as data sets: no sample is dropped or shifted in silence."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from circletool import CircletoolWarning, DType, InputError, Quantization, Tensor
from circletool.formats.tensors import Conversion, open_samples, read_tensor

TRIPLE = Tensor("x", DType.FLOAT32, (1, 3))
ROWS = [[1.5, 2, 3], [4, 5, 6.25]]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(text, tensors=(TRIPLE,), name="d.csv", encoding="utf-8", hop=None, **conversion):
    Path(name).write_bytes(text.encode(encoding))
    names = [tensor.name for tensor in tensors]
    with open_samples([name], names, tensors, Conversion(**conversion), hop=hop) as samples:
        columns = [np.concatenate(column).reshape(len(samples), -1) for column in zip(*samples.chunks(), strict=True)]
    return np.hstack(columns).tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,c\n1,2,3\n,,\n7,8,9\n", "line 3: every cell is empty"),
        ("a,b,c\n,,\n7,8,9\n", "line 2: every cell is empty"),
        (",,\n7,8,9\n", "line 1: every cell is empty"),
        ("1\t2\t3\n\t\t\n7\t8\t9\n", "line 2: every cell is empty"),
        ('1,2,3\n"","",""\n7,8,9\n', "line 2: every cell is empty"),
        ("a,b,c\novf,ovf,ovf\n4,5,6\n", "line 2, value 1: 'ovf' is not a number"),
        ("1,2,3\na,b,c\n4,5,6\n", "line 2, value 1: 'a' is not a number"),
        ("1,2,3\n#DIV/0!", "line 2 has 1 values"),
        ("a,b\n1,0.5,1.5\n2,2.5,3.5\n", "line 2 has 3 values, but the header names 2"),
        ("a,b\n0.1,0.5,1.5\n0.2,2.5,3.5\n", "line 2 has 3 values, but the header names 2"),
        ('"a" "b"\n"1" 0.5 1.5\n"2" 2.5 3.5\n', "line 2 has 3 values, but the header names 2"),
        ("3,2,1\n4,5,1e39\n", "line 2: 1e.39 is too large"),
        ("3,2,1\n" * 20_000 + "4,5\n", "line 20001 has 2 values"),
        ("1;2,5;3\n" * 20_000 + "4;5.5;6\n", "line 1: the comma in '2,5' could be"),
        ("t,a,b,c\n7,1,2,3\n8,4,5,6\n", "its samples have shape .4.*--columns chooses"),
        ("[1,2,3]\n[4,5,null]\n[1,2,3]", "line 2: None is not a number"),
        ("[1,2,3]\nnull\n[1,2,3]", r"line 2: it has shape \[\]"),
        ("3,2,1 /* first\n4,5,6\n", "line 1, value 3: '1 /. first' is not a number"),
        ("[1,2,3]\n[4,5]\n", r"line 2: it has shape \[2\]"),
        ("[1,2,3]\n\n[4,5,6\n", "line 3: not valid JSON"),
    ],
    ids=lambda value: value[:30],
)
def test_a_doubtful_row_is_refused_with_its_line(text, cause):
    with pytest.raises(InputError, match=rf"d\.csv: {cause}"):
        rows(text)


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("a,b,c\nerr,low,err\n1.5,2,3\n4,5,6.25\n", "line 2 of the table holds no number"),
        ("fail,fail,fail\n1.5,2,3\n4,5,6.25\n", "line 1 of the table holds no number"),
        ("1.5,2,3\n4,5,6.25\n,,\n,,\n", "from line 3 on are empty"),
    ],
)
def test_a_skipped_row_gets_a_warning(text, doubt):
    with pytest.warns(CircletoolWarning, match=doubt):
        assert rows(text) == ROWS


def test_a_row_that_is_commented_out_is_no_sample():
    with pytest.warns(CircletoolWarning, match="line 3 of the table is skipped as a comment"):
        assert rows("t,a,b,c\n0,1.5,2,3\n#1,9,9,9\n2,4,5,6.25\n", columns="a..c") == ROWS


def test_a_blank_line_may_be_a_missing_value_of_a_single_column():
    with pytest.warns(CircletoolWarning, match="line 2 of the table is blank"):
        assert rows("5\n\n7\n", [Tensor("x", DType.INT8, (1,))]) == [[5], [7]]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Log,,\n,,\na,b,c\n1.5,2,3\n\n4,5,6.25\n\n", {}),
        ("1.5,2,3\r\n4,5,6.25\r\n", {"encoding": "utf-16", "name": "d.dat"}),
        ("\ufeff1.5,2,3\n4,5,6.25", {"encoding": "utf-16-be"}),
        ("[1.5, 2, 3]\n[4, 5, 6.25]\n", {"name": "d.jsonl"}),
        ('{"x": [[1.5, 2, 3]], "id": "a"}\r\n\r\n{"x": [[4, 5, 6.25]]}', {"name": "d.ndjson"}),
        ('{"t": "x", "a": 1.5, "b": 2, "c": 3}\n{"c": 6.25, "b": 5, "a": 4}\n', {"columns": "a,b,c"}),
        ("time,c,b,a,label\n2024-01-02 10:00:00,3,2,1.5,up\n10:01,6.25,5,4,{down}\n", {"columns": "a, b, c"}),
        ("Run 7, 50 Hz\nt;a;b;c;note\ns;g;g;g;\n# x\n0;1,5;2;3;#1 http://x\n1;4;5;6,25;\n", {"columns": "a..c"}),
        ("# t,0,1,2\n9,1.5,2,3\n9,4,5,6.25\n", {"columns": "0..2"}),
        ("kind,a,b,c\nup,1.5,2,3\ndown,4,5,6.25\n", {"columns": "@2..@4"}),
        ('[\n{"a": 1.5, "b": 2, "c": 3},\n{"c": 6.25, "b": 5, "a": 4}]', {"columns": "a,b,c"}),
        ('[{"x": [1.5, 2, 3]}, {"x": [4, 5, 6.25]}]', {}),
        ('{"a": 1.5, "b": 2, "c": 3}\n{"a": 4, "c": 6.25, "b": 5}', {"columns": "a..c"}),
        ("A,B,C,note\n1.5,2,3,wet; cold\n4,5,6.25,\n", {"columns": "a,b,c"}),
        ("From /logs/*.txt\na,b,c\n1.5,2,3\n4,5,6.25\n", {}),
        ('"a" "b" "c"\n"1" 1.5 2 3\n"2" 4 5 6.25\n', {"columns": "@2..@4"}),
        ("up,1.5,2,3\ndown,4,5,6.25\n", {"columns": "@2..@4"}),
        ('"a, x",温度,c\n1.5,2,3\n4,5,6.25\n', {"columns": '"a, x",温度,@3'}),
    ],
)
@pytest.mark.filterwarnings("ignore:line 3 of the table holds no number")
def test_every_spelling_gives_the_same_samples(text, options):
    assert rows(text, **options) == ROWS


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("Title\nt,a,b,c\n0,1,2,3\n", "a,b,z", "no column 'z'; the most likely header is 't, a, b, c'"),
        ("a,a,b,c\n0,1,2,3\n", "a,b,c", "several columns are named 'a'"),
        ("t,a,b,c\n0,1,2,3\n", "c..a", "from left to right"),
        ("t,a,b,c\n0,1,2,3\n1,1,5,2,3\n", "a..c", "line 3 has 5 values, but line 1 has 4"),
        ("t,a,b,c\n0,1,2,3\n1,,,\n", "a..c", "line 3, value 1: it is empty"),
        ("t,a,b,c\n0,,,\n1,1,2,3\n", "a..c", "line 2, value 1: it is empty"),
        ("t,a,b,c\n0,x,y,z\n1,1,2,3\n", "a..c", "line 2, value 1: 'x' is not a number"),
        ("0,1,2\n1,4,5,6\n", "@2..@4", "no column '@4'; the most likely header is '0, 1, 2'"),
        ('{"a": 1, "b": 2, "c": 3}\n{"a": 1, "b": 2}', "a,b,c", "line 2: it has no column 'c'"),
    ],
)
def test_chosen_columns_are_checked(text, columns, cause):
    with pytest.raises(InputError, match=cause):
        rows(text, columns=columns)


def test_json_lines_hold_several_inputs():
    tensors = [Tensor("b", DType.INT8, (1,)), TRIPLE]
    assert rows('{"x": [1, 2, 3], "b": 7}\n{"x": [4, 5, 6], "b": 8}', tensors) == [[7, 1, 2, 3], [8, 4, 5, 6]]


def test_a_long_table_is_read_exactly_and_shows_progress():
    values, seen = np.random.default_rng(0).normal(size=(25_000, 3)).astype(np.float32), []
    np.savetxt("d.csv", values, "%.9g", ",")

    @contextmanager
    def progress(total, unit):
        yield seen.append

    with open_samples(["d.csv"], ["x"], [TRIPLE], Conversion(), progress=progress) as samples:
        np.testing.assert_array_equal(np.concatenate([x for (x,) in samples.chunks()])[:, 0], values, strict=True)
    assert (len(seen) > 1, sum(seen)) == (True, 25_000)


@pytest.mark.parametrize("shape", [(1, 3, 2), (1, 6), (1, 3, 2, 1)])
def test_a_table_is_cut_into_windows(shape):
    text = "t,a,b\n" + "".join(f"10:0{step},{step},{-step}\n" for step in range(6))
    windows = rows(text, [Tensor("x", DType.INT8, shape)], hop=2, columns="a,b")
    assert windows == [[0, 0, 1, -1, 2, -2], [2, -2, 3, -3, 4, -4]]


@pytest.mark.parametrize(("shape", "cause"), [((1, 2, 3), "do not fill"), ((1, 5), "do not fill"), ((9, 2), "takes 9")])
def test_windows_must_fit_the_input(shape, cause):
    with pytest.raises(InputError, match=cause):
        rows("5,6\n" * 6, [Tensor("x", DType.INT8, shape)], hop=1)


@pytest.mark.parametrize("name", ["ref.input0", "ref.input"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_ones_three_lines(name, ending):
    Path("ref.input0").write_bytes(ending.join(["1,3", "float32", "0.5,-2,3e1", ""]).encode())
    assert read_tensor(name, TRIPLE).tolist() == [[0.5, -2, 30]]
    quantized = Tensor("x", DType.INT8, (3,), Quantization(0.5))
    assert read_tensor(name, quantized, Conversion(quantize=True)).tolist() == [1, -4, 60]
    with pytest.raises(InputError, match="line 2 says float32"):
        read_tensor(name, quantized)


def test_ones_three_lines_must_hold_their_shape():
    Path("ref.input0").write_text("1,3\nfloat32\n1,2")
    with pytest.raises(InputError, match=r"2 values, but line 1 gives the shape \[1, 3\]"):
        read_tensor("ref.input0", TRIPLE)


def test_raw_bytes_may_start_like_a_byte_order_mark():
    Path("x.dat").write_bytes(b"\xff\xfe\x01\x02")
    assert read_tensor("x.dat", Tensor("x", DType.INT8, (4,))).tolist() == [-1, -2, 1, 2]


def test_utf16_numbers_are_text_even_at_the_size_of_the_tensor():
    Path("x.dat").write_text("1,2,3", "utf-16")
    assert read_tensor("x.dat", TRIPLE).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("cell", ["######", "#NV", "#ЗНАЧ!", "#¡DIV/0!"])
def test_a_spreadsheets_error_does_not_pass_for_a_comment_in_silence(cell):
    with pytest.warns(CircletoolWarning, match="line 3 of the table is skipped as a comment"):
        assert rows(f"#a,b,c\n1.5,2,3\n{cell},9,9\n4,5,6.25\n") == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "time,a,b,c\n10:00,1,2,3\n10:01,4,5,6\nTotal,5,7,9\n",
        "time,a,b,c\n10:00,1,2,3\n10:01,4,5,6\nSumme,5,7,9\nMittel,2.5,3.5,4.5\n\n",
        "a,b,c,activity\n1,2,3,walk\n4,5,6,run\n5,7,9,\n",
    ],
)
def test_a_summary_row_is_no_sample_in_silence(text):
    with pytest.warns(CircletoolWarning, match="from line 4 on, the table looks like a summary"):
        assert rows(text, columns="a..c")[2] == [5, 7, 9]


def test_a_row_that_is_commented_out_needs_no_warning():
    assert rows("1.5,2,3\n#-7,9,9\n4,5,6.25\n") == ROWS


@pytest.mark.parametrize("notes", [["walk", "run", "sit"], ["", "", "end"], ["1", "", "3", ""], ["t1", *["idle"] * 9]])
def test_an_unchosen_column_may_change(notes):
    assert len(rows("note,a,b,c\n" + "".join(f"{note},1,2,3\n" for note in notes), columns="a..c")) == len(notes)


def test_time_steps_are_no_samples():
    with pytest.raises(InputError, match="--hop N cuts them into windows"):
        rows("3,2,1\n4,5,6\n7,8,9\n", [Tensor("x", DType.FLOAT32, (1, 6))])


def test_a_title_of_one_word_fewer_than_the_values_is_no_header():
    assert rows("Test input\n12 5 7\n3 4 5\n") == [[12, 5, 7], [3, 4, 5]]
