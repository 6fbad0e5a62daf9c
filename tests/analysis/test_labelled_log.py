"""Layers as a user's own code prints them, and as loggers and terminals then pass them on."""

import numpy as np
import pytest

from circletool import CircletoolWarning, InputError, compare
from tests.support.device import X, device_layers, network

MODEL = network()
SIZES = [layer.size for layer in device_layers().values()]


def decimal(values):
    return " ".join(map(str, values))


def hex_bytes(values):
    return values.tobytes().hex(" ")


def characters(values):
    return "".join(chr(byte) if 32 <= byte < 127 else "." for byte in values.tobytes())


def printed(prefix="", label="op {}:", form=decimal, x=X, count=None):
    lines = []
    for index, layer in enumerate(device_layers(x=x).values()):
        values = layer.ravel()[:count]
        lines += [label.format(index), *(form(values[at : at + 16]) for at in range(0, values.size, 16))]
    return "".join(f"{prefix.format(37 * number)}{line}\r\n" for number, line in enumerate(lines))


def compared(folder, text, inputs=X, **options):
    (path := folder / "putty.cap").write_bytes(text.encode(errors="surrogateescape"))
    result = compare(MODEL, path, [inputs], **options)
    assert result.first_difference is None
    return [layer.values for layer in result.layers]


@pytest.mark.parametrize(
    "prefix",
    [
        pytest.param("12:00:01.{:03} > ", id="platformio"),
        pytest.param("00> ", id="rtt"),
        pytest.param("[{:5}.000100] ", id="uptime"),
        pytest.param("[{}] ", id="milliseconds"),
        pytest.param("{} ms | ", id="with-a-unit"),
        pytest.param("2026-01-02T12:00:01.{:03}Z ", id="iso"),
        pytest.param("[00:00:01.{:03},000] <dbg> app: dump: ", id="zephyr-debug"),
        pytest.param("[{:6}][I][main.cpp:42] loop(): ", id="arduino-esp32"),
        pytest.param("<info> output: ", id="a-tag-like-a-label"),
    ],
)
def test_values_go_on_behind_the_prefix_of_their_label(tmp_path, prefix):
    assert compared(tmp_path, printed(prefix)) == SIZES


@pytest.mark.parametrize(
    "label", ["op {} CONV_2D output:", "OP[{}] (MEAN) [1,8,8,4] =", "op {} MAX_POOL_2D:", "op {} net/bias/add:"]
)
def test_a_label_may_say_more(tmp_path, label):
    assert compared(tmp_path, printed(label=label)) == SIZES


@pytest.mark.parametrize(
    "other",
    [
        "Input shape: [1, 6, 6, 6]\noutput scale: 0.0039\nOutput zero_point: -128\n",
        "op 0 ticks: 12\nTime for op 1: 7\n",
        "op 1 input: 1 2 3 4 5 6 7 8\nexpected output: 1 2 3\n",
        "\0\udcff\x07\0rst:0x1\n",
    ],
)
def test_other_lines_are_not_taken_for_results(tmp_path, other):
    assert compared(tmp_path, other + printed()) == SIZES


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(lambda v: f"0x3ffb4280   {hex_bytes(v):48}  |{characters(v)}|", id="esp-idf"),
        pytest.param(lambda v: f"{'':20}{hex_bytes(v[:8])}  {hex_bytes(v[8:]):23} |{characters(v)}", id="zephyr"),
    ],
)
def test_a_hex_dump(tmp_path, form):
    assert compared(tmp_path, printed(form=form)) == SIZES


def test_hex_without_a_letter_is_read_as_the_rest_of_the_log_is(tmp_path):
    dark = np.full_like(X, -128)
    first, *_, last = (layer.ravel() for layer in device_layers(x=dark).values())
    lines = f"input: {hex_bytes(dark.ravel()[:8])}\nop 0: {hex_bytes(first)}\nop 3: {hex_bytes(last)}\n"
    assert compared(tmp_path, lines, dark) == [8, SIZES[0], SIZES[-1]]


def test_what_may_be_hex_gets_a_warning(tmp_path):
    (path := tmp_path / "mine.log").write_text("op 0: " + "80 " * 8)
    with pytest.warns(CircletoolWarning, match="read as decimal"):
        compare(MODEL, path, [X])


@pytest.mark.parametrize("damage", ["\udcfe", "I (55) wifi: up"])
def test_a_damaged_line_is_named(tmp_path, damage):
    with pytest.warns(CircletoolWarning, match="line 1 has other text"):
        assert compared(tmp_path, f"input: 1 2 3 4 5 6{damage}\n{printed()}") == SIZES


def test_several_runs(tmp_path):
    text, samples = printed(count=20) + printed(x=~X, count=20), np.stack([X, ~X])
    assert compared(tmp_path, text, samples, batch=True) == [40] * 4
    with pytest.warns(CircletoolWarning, match="only the log's first run"):
        assert compared(tmp_path, text) == [20] * 4
    with pytest.raises(InputError, match="op3: only 1 of the log's 2 runs"):
        compared(tmp_path, text[: text.rindex("op 3")], samples, batch=True)
