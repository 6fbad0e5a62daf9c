import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from circletool import CircletoolError, CircletoolWarning, DType, InputError, Quantization, Tensor
from circletool.formats.tensors import Conversion, read_inputs, read_tensor

GRID = Tensor("x", DType.FLOAT32, (1, 2, 3))
FREE_GRID = Tensor("x", DType.FLOAT32, (1, 2, 3), shape_signature=(1, -1, 3))
FREE_LIST = Tensor("x", DType.FLOAT32, (1,), shape_signature=(-1,))
FREE_PAIRS = Tensor("x", DType.FLOAT32, (1, 2), shape_signature=(-1, 2))
STORED = Tensor("q", DType.INT8, (4,), Quantization(0.5, -1))
WANT = np.float32([[[1, 2.5, -3], [4, 0.125, 6]]])


@pytest.fixture
def read(tmp_path):
    def read(text, tensor=GRID, name="x.csv", **conversion):
        (tmp_path / name).write_bytes(text.encode())
        return read_tensor(tmp_path / name, tensor, Conversion(**conversion))

    return read


SAME_VALUES = {
    "csv": "1,2.5,-3\n4,0.125,6\n",
    "one-row": "1,2.5,-3,4,0.125,6",
    "one-column": "1\n2.5\n-3\n4\n0.125\n6\n",
    "wrapped": "1, 2.5, -3, 4\n0.125, 6\n",
    "run-on-lines": "1,\n2.5, -3, 4,\n0.125, 6,\n",
    "bom-crlf": "\ufeff1,2.5,-3\r\n4,0.125,6\r\n",
    "cr": "1,2.5,-3\r4,0.125,6\r",
    "tabs": "1\t2.5\t-3\n4\t0.125\t6\n",
    "tabs-after-commas": "1,\t2.5,\t-3\n4,\t0.125,\t6\n",
    "spaces": " 1  2.5\xa0-3\n 4  1.25E-1  6\n",
    "semicolons": "sep=;\n1;2.5;-3;\n4;0.125;6;\n;;;\n",
    "decimal-commas": "1;2,5;\N{MINUS SIGN}3\n4;0,125;6\n",
    "quoted-decimal-commas": '"1","2,5","-3"\n"4","0,125","6"\n',
    "title-header-units": "Sensor log\n\nx1,x2,x3\nm/s,m/s,m/s\n1,2.5,-3\n4,0.125,6\n",
    "pandas": ",0,1,2\n0,1,2.5,-3\n1,4,0.125,6\n",
    "labelled-index": "id,a,b,c\n1,1,2.5,-3\n2,4,0.125,6\n",
    "units-without-the-first": "a,b,c\n,m,m\n1,2.5,-3\n4,0.125,6\n",
    "clock-and-braces": "[12:00:01.123] {1, 2.5, -3,\n[12:00:01.124] 4, 0.125, 6}",
    "date-and-list": "[2024-05-06 12:00:01] [1, 2.5, -3, 4, 0.125, 6]",
    "serial-monitor": "12:00:01.123 -> 1,2.5,-3\n12:00:01.124 -> 4,0.125,6\n",
    "uptime-and-level": "[0.12] [INFO] {1, 2.5, -3, 4, 0.125, 6}",
    "uptime-and-braces": "[0.12] {1, 2.5, -3, 4, 0.125, 6}",
    "comments": "# 7 samples\n1,2.5,-3 // 8\n/* 9,\n9 */4,0.125,6\n",
    "fence": "```csv\n1,2.5,-3\n4,0.125,6\n```\n",
    "json": "[[[1, 2.5, -3], [4, 0.125, 6]]]",
    "json5": "// frame 1\n[[1, 2.5, -3,], [4, .125, 6],]",
    "json-by-name": '{"y": [0], "x": [1, 2.5, -3, 4, 0.125, 6]}',
    "json-with-shape": '{"shape": [2, 3], "data": [1, 2.5, -3, 4, 0.125, 6]}',
    "numpy-print": "[[ 1.     2.5   -3.   ]\n [ 4.     0.125  6.   ]]",
    "bare-initializer": "{1.0f, 2.5f, -3.0f, 4.0f, 0.125f, 6.0f,};",
    "serial-log": "[0.12] boot 3\r\nfloat x[2][3] = {{1, 2.5F, -3}, // a\r\n{4, 0.125, 6}};\r\n[0.50] done\r\n",
}


@pytest.mark.parametrize("text", SAME_VALUES.values(), ids=SAME_VALUES)
def test_every_spelling_gives_the_same_values(read, text):
    np.testing.assert_array_equal(read(text), WANT, strict=True)


@pytest.mark.parametrize("name", ["X.CSV", "x.txt", "x.json", "x.log", "x.h", "values"])
def test_the_content_decides_among_texts(read, name):
    np.testing.assert_array_equal(read(SAME_VALUES["csv"], name=name), WANT)


@pytest.mark.parametrize(
    ("text", "tensor", "cause"),
    [
        ("1,4\n2.5,0.125\n-3,6\n", GRID, "looks transposed"),
        ("1,4\n2.5,0.125\n-3,6\n", FREE_GRID, "looks transposed"),
        ("[[1,4],[2.5,0.125],[-3,6]]", GRID, "looks transposed"),
        ("float x[3][2] = {{1,4},{2.5,0.125},{-3,6}};", GRID, "looks transposed"),
        ("0,1,2.5,-3\n1,4,0.125,6\n", GRID, "looks like an index"),
        ("0,1,2\n1,2.5,-3\n4,0.125,6\n", GRID, "line 1 looks like a header"),
        ("0,1,2.5,-3\n1,4,0.125,6\n2,4,0.125,6\n", FREE_GRID, "looks like an index"),
        ("value\n0,5\n1,25\n", STORED, "line 2 has 2 values, but the header names 1; if commas are decimal"),
        ("a,b\n0,5,1\n7,2,5\n", GRID, "the header names 2"),
        ("1,2,3,4", FREE_GRID, "it holds 4 values, but the model has .x. float32.1,-1,3."),
        ("x,y,z\n" + "5,6,7\n" * 4, GRID, "--stream --hop N"),
        ("[1 2, 3]", GRID, "Expected comma or ']' on line 1"),
        ("[1, 2.5.3]", GRID, "Unclosed number"),
        ("Run 7\n1,2.5,-3\n4,0.125,6\n2,2,2\n", FREE_LIST, "it holds shape .3, 3."),
        ("Rate,50\n1,2.5,-3\n4,0.125,6\n", GRID, "line 1, value 1: 'Rate' is not a number; if this line is a title"),
        ("1,5\n7,5\n3,5\n4,5\n0,5\n6,5\n", GRID, "decimal commas"),
        ("1,5\n2,5\n", FREE_LIST, "shape .2, 2.*; if commas are decimal commas"),
        ("1,5\n2\n", FREE_LIST, "line 2 has 1 values, but line 1 has 2"),
        ("1,2,3,\n4,5,6,7,8,9,\n", FREE_GRID, "line 2 has 6 values, but line 1 has 3"),
        ("1,2,3,4,5,1_0", GRID, "'1_0' is not a number"),
        ("1\n2,5\n3\n", FREE_LIST, "line 2 has 2 values, but line 1 has 1; if commas are decimal commas"),
        ("1;2,500;3\n4;1,250;6\n", GRID, "line 1: the comma in '2,500' could be"),
        ("1,5 2,5 3,5", GRID, "use one separator"),
        ("n/a\n2\n3\n", FREE_LIST, "line 1, value 1: 'n/a' is not a number"),
        ("1,,3\n4,5,6\n", GRID, "line 1, value 2: it is empty"),
        ("1,2,3\n4, #N/A\n", GRID, "'#N/A' is not a number"),
        ("1,2,3\n4,5,6,7\n", GRID, "line 2 has 4 values, but line 1 has 3"),
        ("1,2,3,4,5", GRID, "5 values, but the model has 'x' float32.1,2,3., which takes 6"),
        ("1,2,3,4,5,1e39", GRID, "too large"),
        ("{0x00, 0x00, 0x80, 0x3f}", FREE_LIST, "add --bytes"),
        ("float x[6] = {1, 2, 3", GRID, "truncated"),
        ("float x[7] = {1, 2, 3, 4, 5, 6};", GRID, "its declaration says 7"),
        ("float a[] = {1}; float b[] = {2};", GRID, "2 arrays"),
        ("a = {1, 2, 3}\nb = {4, 5, 6}", GRID, "several lists"),
        ("[[1, 2, 3], [4, 5]]", GRID, "unequal lengths"),
        ("[1, 2, 3, 4, 5, null]", GRID, "None is not a number"),
        ("a,b,c\n", GRID, "no numbers"),
        ("version https://git-lfs.github.com/spec/v1\nsize 24\n", GRID, "Git LFS"),
        ("<!DOCTYPE html><style>a {top: 0}</style>", GRID, "web page"),
        ("0, 1, 2, 200", STORED, "200 does not fit 'q' int8.4., which holds -128 to 127; subtract 128"),
        ("{0x00, 0x01, 0x02, 0XFF}", STORED, "255 does not fit.*--bytes"),
        ("0, 1, 2, -129", STORED, "-129 does not fit"),
        ("0, 1, 2, 0.5", STORED, "0.5 is not a whole number.*--quantize"),
        ("10 0a ff 00", STORED, "hex needs 0x"),
        ("0, 2", Tensor("b", DType.BOOL, (2,)), "2 does not fit"),
        ("8", Tensor("n", DType.INT4, ()), "holds -8 to 7"),
    ],
)
def test_what_is_doubtful_is_refused_with_its_cause(read, text, tensor, cause):
    with pytest.raises(InputError, match=rf"x\.csv: .*(?:{cause})"):
        read(text, tensor)


def test_a_free_axis_takes_the_number_of_rows(read):
    assert read("3,2,1\n4,5,6\n7,8,9\n5,5,5\n", FREE_GRID).shape == (1, 4, 3)


@pytest.mark.parametrize(
    ("text", "tensor", "doubt", "shape"),
    [
        ("0,1\n1.5,2.5\n3.5,4.5", FREE_PAIRS, "line 1 looks like a header.*taken as data", (3, 2)),
        ("0\n1.5\n2.5", FREE_LIST, "line 1 looks like a header.*taken as data", (3,)),
        (
            "0,7\n1,5",
            Tensor("x", DType.INT8, (2, 1), shape_signature=(2, -1)),
            "first column looks like an index",
            (2, 2),
        ),
        ("id,a,b\n7,2.5,3.5\nimg8,2.5,3.5", FREE_PAIRS, "headed 'id', is dropped", (2, 2)),
    ],
)
def test_what_may_be_numbering_gets_a_warning(read, text, tensor, doubt, shape):
    with pytest.warns(CircletoolWarning, match=doubt):
        assert read(text, tensor).shape == shape


@pytest.mark.parametrize("text", ["x,y\n0,5\n1,25", "0,5\n1,25", "0.0,1.0\n1,25"])
def test_a_table_that_fits_may_start_with_small_numbers(read, text):
    assert read(text, FREE_PAIRS)[1].tolist() == [1, 25]


def test_integers_keep_every_bit(read):
    assert read("9007199254740993, -0X10", Tensor("i", DType.INT64, (2,))).tolist() == [2**53 + 1, -16]


def test_quantizing_rounds_ties_away_from_zero(read):
    assert read("0.25, -0.25, 0.74, 3", STORED, quantize=True).tolist() == [0, -2, 0, 5]


def test_quantizing_divides_in_float32(read):
    # In float32, 0.35 / 0.1 is exactly 3.5; in float64 it is just below.
    assert read("0.35", Tensor("q", DType.INT8, (1,), Quantization(0.1)), quantize=True).tolist() == [4]


def test_quantizing_warns_as_it_saturates(read):
    with pytest.warns(CircletoolWarning, match="outside -63.5 to 64"):
        assert read("1000, -inf, 0, 0", STORED, quantize=True).tolist() == [127, -128, -1, -1]
    with pytest.raises(InputError, match="NaN"):
        read("nan, 0, 0, 0", STORED, quantize=True)


def test_whole_floats_are_stored_values_with_a_warning(read):
    with pytest.warns(CircletoolWarning, match="--quantize"):
        assert read("1.0, 2e1, -3.0, 0.0", STORED).tolist() == [1, 20, -3, 0]


def test_bytes_are_read_as_such_on_request(read):
    text = "unsigned char x_bin[] = {0x00, 0x00, 0x80, 0xBF};\nunsigned int x_bin_len = 4;"
    assert read(text, FREE_LIST, as_bytes=True).tolist() == [-1]
    assert read(text, STORED, as_bytes=True).tolist() == [0, 0, -128, -65]


def test_strings_and_flags():
    tensors = [Tensor("s", DType.STRING, (2,)), Tensor("b", DType.BOOL, (2,))]
    found = read_inputs(['["a\xa0b", "// c"]', "TRUE,0"], ["s", "b"], tensors)
    assert found[0].tolist() == ["a\xa0b".encode(), b"// c"]
    assert found[1].tolist() == [True, False]


@pytest.mark.filterwarnings("ignore::circletool.CircletoolWarning")
@given(
    st.lists(st.sampled_from([*'01-.,;e \n\t[]{}"#x=/*:', "nan", "1e999", "int a[]", "data"])), st.sampled_from(DType)
)
def test_any_text_gives_values_or_an_error(pieces, dtype):
    tensor = Tensor("x", dtype, (2,), shape_signature=(-1,))
    for start in ("1,", "[", "{"):
        try:
            (values,) = read_inputs([start + "".join(pieces)], ["x"], [tensor]).values()
        except CircletoolError:
            continue
        assert (values.ndim, values.dtype) == (1, dtype.numpy)
