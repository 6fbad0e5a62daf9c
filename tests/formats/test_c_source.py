import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import circletool
from circletool import CircletoolError, DType, InputError, InvalidModelError
from circletool.formats.c_source import c_array, declarations, initializer, model_bytes, numbers
from tests.support.models import one_operator

DATA = b"\x1c\0\0\0TFL3\xff\x80\x07\x0a"
HEX = "0x1c, 0x00, 0x00, 0x00, 0x54, 0x46,\n  0x4c, 0x33, 0xff, 0x80, 0x07, 0x0a"
XXD = f"unsigned char m_tflite[] = {{\n  {HEX}\n}};\nunsigned int m_tflite_len = 12;\n"
TWO = f"namespace a {{ const uint8_t m[] = {{{HEX}}}; }}\nnamespace b::c {{ const uint8_t m[] = {{{HEX}, 1}}; }}"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(XXD, id="xxd"),
        pytest.param(f"/* m.tflite */\n  {HEX}\n", id="bare-list"),
        pytest.param(f"{{ {HEX}, }};\n", id="braces-alone"),
        pytest.param(XXD.replace("\n", "\r\n"), id="crlf"),
        pytest.param(XXD.replace("\n", " // note\r"), id="cr-ends-a-comment"),
        pytest.param(XXD.replace(" ", "\N{NO-BREAK SPACE}"), id="non-breaking-spaces"),
        pytest.param(XXD.replace(HEX, HEX.upper() + ","), id="upper-case-and-trailing-comma"),
        pytest.param(XXD.replace("0x54,", "0x54, /* }; 0x99,\n */ // it's 0x98, }\n"), id="comments"),
        pytest.param(f'const char *url = "http://x/*{{";\n// char old[] = {{1}};\n{XXD}', id="strings"),
        pytest.param(
            '#include "m.h"\nalignas(16) const unsigned char g_m[] = {0x1c,0x0,0x0,0x0,0x54,0x46,0x4c,0x33,0xff,0x80,'
            "0x7,0xa};",
            id="tflite-micro",
        ),
        pytest.param(f"const uint8_t m[12] __attribute__((aligned(16))) = {{{HEX}}};", id="attribute"),
        pytest.param(f"#include <float.h>\nOctet ALIGNED(sizeof(long)) m[] = {{{HEX}}};", id="other-type-words"),
        pytest.param(f"#define N 12\nconst byte m[N] PROGMEM = {{{HEX}}};", id="macros"),
        pytest.param(f'extern "C" {{ static const Octet m[] {{{HEX}}}; }}', id="unknown-type-no-equals"),
        pytest.param(f"std::array<std::uint8_t, 12> m = {{{{{HEX}}}}};", id="std-array"),
        pytest.param("signed char m[] = {28, 0, 0, 0, 84, 70, 76, 51, -1, -128, 7, 10};", id="signed"),
        pytest.param("const uint32_t m[] = {0x1c, 0x334c4654U, 0x0a0780ffU}; int m_size = 12;", id="words"),
        pytest.param(f"uint8_t image[] = {{1, 2, 3}};\nfloat f[] = {{0.5f}};\n{XXD}", id="beside-other-arrays"),
        pytest.param("\n".join(f"{n:5}{line}" for n, line in enumerate(XXD.splitlines(), 9)), id="numbered-lines"),
        pytest.param("\n\n".join(f"{n}: {line}" for n, line in enumerate(XXD.splitlines(), 9)), id="grep-n"),
        pytest.param("char m[] =\n7{\n828, 0, 0, 0,\n984, 70, 76, 51,\n10255, 128, 7, 10};", id="glued-numbers"),
    ],
)
def test_forms_of_an_array(text):
    assert model_bytes(text) == DATA


def test_a_column_of_counting_values_is_not_taken_for_line_numbers():
    (array,) = declarations("int a[] = {\n1,\n2,\n3u,\n4\n};")
    assert array.values(DType.INT32).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (XXD[:60], "line 1: m_tflite has no closing brace"),
        (XXD.replace("= 12", "= 13"), "line 1: m_tflite has 12 values, but m_tflite_len says 13"),
        (XXD.replace("[]", "[16]"), "has 12 values, but its declaration says 16"),
        (f"#define M_SIZE 11\nchar m[] = {{{HEX}}};", "m_size says 11"),
        (f"#define\xa0M_SIZE\xa011\xa0\nchar m[] = {{{HEX}}};", "m_size says 11"),
        (HEX.replace("0x07", "x"), "line 2: 'x' is not a number"),
        ("1, 2, 3", "not a circle, tflite or TOSA model"),
        (XXD.replace("0xff", "0x1ff"), "line 3: 0x1ff is not a whole number from 0 to 255"),
        (XXD.replace("0xff", "1.5"), "line 3: 1.5 is not a whole number"),
        (XXD.replace("0x46,", "0x46"), "line 2: a comma is missing after 0x46"),
        (XXD.replace("0xff", "..."), r"line 3: '\.\.\.' is not a number"),
        (XXD.replace("0xff", ""), "line 3: a value is missing"),
        (XXD.replace("0xff", "010"), "line 3: 010 has a leading zero"),
        (XXD + XXD.replace("0xff", "0xfe"), "defined more than once"),
        ("unsigned char m[] = {};", "m is empty"),
        ("extern const unsigned char g_m[];", "needs its .cc file"),
    ],
)
def test_faults_name_their_line(text, message):
    with pytest.raises(InvalidModelError, match=message):
        model_bytes(text)


def test_a_source_of_nothing_but_blocks_is_refused():
    with pytest.raises(InvalidModelError, match="braces lie outside arrays"):
        model_bytes("}" * 300_000)


def test_a_fault_deep_in_a_large_array_names_its_line():
    with pytest.raises(InputError, match="line 300001: 'x' is not a number"):
        numbers("0x00,\n" * 300_000 + "x, 1", DType.UINT8)


def test_several_models_are_chosen_by_name_or_namespace():
    with pytest.raises(InputError, match=r"several arrays.*a::m \(line 1\), b::c::m \(line 3\)"):
        model_bytes(TWO)
    with pytest.raises(InputError, match=r"no model array is named 'z'.*a::m"):
        model_bytes(TWO, "z")
    assert model_bytes(TWO, "a::m") == DATA
    assert model_bytes(TWO, "c") == DATA + b"\x01"


def test_literals():
    text = "5, -5, 1., -.25, 1.5e+01, 2.5E-07f, + 3UL, 0b11, 0x1p-2, true, -INFINITY, {{7, 8,}, {9}},"
    assert numbers(text).tolist() == [5, -5, 1, -0.25, 15, 2.5e-07, 3, 3, 0.25, 1, -np.inf, 7, 8, 9]
    with pytest.raises(InputError, match="1e39 is too large for float32"):
        numbers("1e39", DType.FLOAT32)


@given(st.lists(st.integers(0, 2**32 - 1)))
def test_floats_survive_the_text(bits):
    # The last one's shortest form, 7.038531e-26, comes back as its neighbour when it is read as a double.
    values = np.uint32([*bits, 1, 0x80000000, 0x7F7FFFFF, 0xFF800000, 0x15AE43FD]).view(np.float32)
    values = values[~np.isnan(values)]
    assert numbers(initializer(values), DType.FLOAT32).tobytes() == values.tobytes()


@pytest.mark.parametrize(
    "unit",
    ["{", "}", "{}", "/*", '"', "\\", "a[", "a[]={", "a[]={}", "vector<", "1 ", "9", "namespace a::", ", ", "\n1{"],
)
def test_hostile_text_ends_in_an_error(unit):
    for text in (unit * 20_000, f"char a[] = {{{unit * 20_000}x}};"):
        with pytest.raises(CircletoolError):
            model_bytes(text + "char z[] = {x};")


@pytest.mark.parametrize("name", ["m.h", "m.cc", "M.CPP", "m.c"])
def test_a_saved_source_loads_as_the_same_model(tmp_path, name):
    model, _ = one_operator("ABS", np.float32([1, -2]))
    model.save(tmp_path / name)
    assert circletool.load(tmp_path / name).to_bytes() == model.to_bytes()


def test_a_bare_list_loads():
    data = one_operator("ABS", np.float32([1, -2]))[0].to_bytes()
    assert circletool.load(", ".join(map(hex, data)).encode()).to_bytes() == data


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize("language", ["c", "c++"])
def test_a_source_links_and_a_header_stands_alone(tmp_path, language):
    (tmp_path / "linked.c").write_text(c_array(DATA, Path('3 "odd" name.cc')))
    (tmp_path / "int.h").write_text(c_array(DATA, Path("int.h")))
    (tmp_path / "main.c").write_text(
        '#include "int.h"\n#include "int.h"\n#include <stdio.h>\n'
        "extern const unsigned char g_3_odd_name[];\nextern const unsigned int g_3_odd_name_len;\n"
        "int main(void) {\n"
        "  fwrite(g_3_odd_name, 1, g_3_odd_name_len, stdout);\n  fwrite(g_int, 1, g_int_len, stdout);\n"
        "  return ((size_t)g_int | (size_t)g_3_odd_name) % 16;\n}\n"
    )
    subprocess.run(["g++", "-Wall", "-Werror", "-x", language, "main.c", "linked.c"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"], capture_output=True, check=True).stdout == DATA * 2


def test_a_header_is_rewritten_only_if_it_just_declares_the_array(tmp_path):
    model = one_operator("ABS", np.float32([1, -2]))[0]
    model.save(tmp_path / "a.cc")
    model.save(tmp_path / "a.cc", name="renamed")
    assert "extern const unsigned char g_renamed[];" in (tmp_path / "a.h").read_text()
    model.save(tmp_path / "a.h")
    with pytest.warns(circletool.CircletoolWarning, match="left as it is"):
        model.save(tmp_path / "a.cc")
    assert circletool.load(tmp_path / "a.h").to_bytes() == model.to_bytes()
