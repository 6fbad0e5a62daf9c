import json
from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import CircletoolWarning, InputError, compare
from tests.support.board_log import run_lines, saved
from tests.support.device import X, device_layers, network

EXAMPLES = Path(__file__).parents[2] / "examples/gestures"
GESTURES = circletool.load(EXAMPLES / "int8.tflite")
FIRMWARE_LOG = (EXAMPLES / "board_whole.log").read_text()
MODEL = network()
INDICES = {tensor.name: index for index, tensor in enumerate(MODEL.main.tensors)}
ODD_FAULT = {1: {"result": lambda y: np.roll(y, 1, axis=1)}}


def lines(faults=None, x=X, **options):
    return run_lines(MODEL, {"x": x} | device_layers(faults, x), **options)


def without(run, *parts):
    return [line for line in run if not any(part in line for part in parts)]


def each_line(form):
    return "".join(form.format(line) for line in FIRMWARE_LOG.splitlines()).encode()


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(each_line("\x1b[0;32mI (312) tflm: {}\x1b[0m\r\n"), id="esp-idf"),
        pytest.param(each_line("[00:00:01.250,000] <inf> app: {}\r\nuart:~$ "), id="zephyr"),
        pytest.param(each_line("12:01:02.345 -> {}\n12:01:02.345 -> op 3: 17\n"), id="arduino"),
        pytest.param(b"\xff\x00\xfe\x80rst:0x1 (POWERON_RESET)\n" + each_line("{}\r"), id="boot-noise"),
        pytest.param(FIRMWARE_LOG.replace(" 0 ", "\x13\x11 0\x1b[?25l ").encode(), id="flow-control"),
        pytest.param(FIRMWARE_LOG.encode("utf-16"), id="powershell"),
        pytest.param(each_line("{0}\n{0}\n"), id="echoed"),
        pytest.param("".join(f"{x[:80]}\r\n{x[80:]}\r\n" for x in FIRMWARE_LOG.splitlines()).encode(), id="wrapped"),
    ],
)
def test_a_log_is_found_amid_other_output(tmp_path, data):
    (path := tmp_path / "screenlog.0").write_bytes(data)
    result = compare(GESTURES, path)
    assert result.samples == 1
    assert [(layer.values, layer.mismatches) for layer in result.layers[:3]] == [(192, 0), (1024, 0), (512, 9)]
    assert [fault.code for fault in result.first_difference.known_faults] == ["cmsis-nn-conv-1xn-padding"]


def test_the_firmware_s_log_suits_the_model_with_a_plan_too(cli, tmp_path):
    circletool.plan(GESTURES).embed().save(path := tmp_path / "planned.tflite")
    finished = cli("compare", path, "--against", EXAMPLES / "board.log", "--json")
    first = json.loads(finished.out)["first_difference"]
    assert finished.status == 1
    assert (first["operator"], first["cause_codes"], first["wanted"]) == (1, ["known-fault"], [6])
    assert (first["location"], first["known_faults"][0]["targets"]) == (None, ["cmsis-nn-mve"])


def test_a_fault_is_not_blamed_on_another_target():
    first = compare(GESTURES, EXAMPLES / "board_whole.log", target="cmsis-nn-dsp").first_difference
    assert (first.cause, first.known_faults) == ("unknown", [])


def test_checksums_alone_name_two_causes(tmp_path):
    faults = {1: {"rounding": "floor"}, 3: {"bias": lambda _: 0}}
    result = compare(MODEL, saved(tmp_path, lines(faults)))
    assert [layer.cause for layer in result.layers] == [None, None, "rounding", None, "missing bias"]
    assert result.layers[2].mismatches == np.sum(device_layers(faults)["second"] != device_layers()["second"])
    assert result.first_difference.wanted == []


def test_a_layer_that_nothing_explains_is_asked_for(tmp_path):
    result = compare(MODEL, saved(tmp_path, lines(ODD_FAULT)))
    assert result.first_difference.wanted == [INDICES["second"]]
    assert [(x.is_whole, x.new_mismatches) for x in result.layers[2:]] == [(False, 1), (False, None), (True, None)]
    again = compare(MODEL, saved(tmp_path, lines(ODD_FAULT, whole=["second"])))
    assert again.first_difference.wanted == []
    assert [(layer.is_whole, layer.new_mismatches) for layer in again.layers[3:]] == [(True, 0), (True, 0)]


def test_no_damage_to_one_line_makes_a_sound_board_differ(tmp_path):
    run, rng = lines(whole=["second"]), np.random.default_rng(0)
    for number, line in enumerate(run):
        at = rng.integers(5, len(line))
        for damaged in line[:at], line[:at] + line[at + 1 :], line[:at] + "10"[line[at] == "1"] + line[at + 1 :]:
            path = saved(tmp_path, [*run[:number], damaged, *run[number + 1 :]])
            with pytest.warns(CircletoolWarning) as caught:
                assert compare(MODEL, path, [X]).first_difference is None
            assert str(caught[0].message) == f"1 of the log's {len(run)} lines is damaged"


def test_a_layer_with_a_gap_is_compared_where_it_is_known(tmp_path):
    run = without(lines(ODD_FAULT, whole=["second"]), f"hex {INDICES['second']} 32 ")
    layer = compare(MODEL, saved(tmp_path, run)).layers[2]
    wrong = (device_layers(ODD_FAULT)["second"] != device_layers()["second"]).ravel()
    assert (layer.values, layer.mismatches, layer.is_whole) == (256, wrong[:32].sum() + wrong[64:].sum(), False)


def test_a_layer_whose_lines_are_dropped_gets_a_warning(tmp_path):
    with pytest.warns(CircletoolWarning, match=f"lacks 1 of the model's results, such as tensor {INDICES['sum']}"):
        assert len(compare(MODEL, saved(tmp_path, without(lines(), f"sum {INDICES['sum']} "))).layers) == 4


def test_runs_fill_each_other_s_gaps(tmp_path):
    path = saved(tmp_path, without(lines(), "hex 0 32 "), without(lines(run=1), "hex 0 64 ", "begin"))
    assert compare(MODEL, path).samples == 2


def test_a_run_without_its_input_is_left_out(tmp_path):
    path = saved(tmp_path, without(lines(), "hex 0 32 "), lines(x=~X, run=1))
    with pytest.warns(CircletoolWarning, match="1 of the log's 2 runs cannot be compared"):
        assert compare(MODEL, path).samples == 1


def test_the_other_model_s_lines_are_passed_over(tmp_path):
    mixed = [line for pair in zip(lines(), FIRMWARE_LOG.splitlines(), strict=False) for line in pair]
    assert compare(MODEL, saved(tmp_path, mixed, lines()[len(mixed) // 2 :])).first_difference is None


@pytest.mark.parametrize("status", [None, 1])
def test_a_run_that_stops_is_a_difference(tmp_path, status):
    run = run_lines(MODEL, {"x": X, "first": device_layers()["first"]}, status=status)
    first = compare(MODEL, saved(tmp_path, run)).first_difference
    assert (first.operator, first.cause_codes) == (1, ["run-stopped"])


def test_the_end_of_the_capture_is_no_difference(tmp_path):
    with pytest.warns(CircletoolWarning, match="run 1 ends before operator 1"):
        result = compare(MODEL, saved(tmp_path, lines(), lines(run=1)[:10]))
    assert (result.samples, result.first_difference) == (2, None)


def test_a_float_layer_may_have_another_checksum(tmp_path):
    b = circletool.Builder("tflite")
    result = b.neg(middle := b.exp(b.input("x", (8,))))
    middle.name, result.name = "middle", "y"
    model, x = b.build(result), np.arange(8, dtype=np.float32)
    close = np.exp(x) * np.float32(1.000001)
    assert not compare(
        model, saved(tmp_path, run_lines(model, {"x": x, "middle": close, "y": -close}))
    ).first_difference
    first = compare(model, saved(tmp_path, run_lines(model, {"x": x, "middle": x, "y": -x}))).first_difference
    assert (first.suspects, first.wanted) == ((0, 1), [model.main.tensors.index(middle)])


@pytest.mark.parametrize(
    ("run", "message"),
    [
        pytest.param(FIRMWARE_LOG.splitlines(), "the firmware holds another model", id="other-model"),
        pytest.param([line[:20] for line in lines()], "every line .* is damaged", id="cut-lines"),
        pytest.param(run_lines(MODEL, {"x": X}), "as its profiler", id="no-profiler"),
        pytest.param(without(lines(), "hex 0 32 "), "no run has its inputs whole", id="no-input"),
        pytest.param(
            run_lines(MODEL, {"x": X} | device_layers() | {"first": X}), "216 bytes on the board", id="other-size"
        ),
    ],
)
def test_a_log_that_cannot_be_compared(tmp_path, run, message):
    with pytest.raises(InputError, match=message):
        compare(MODEL, saved(tmp_path, run))


def test_one_changed_weight_is_another_model(tmp_path):
    weights = (retrained := network()).main.operators[3].inputs[1]
    weights.data = np.concatenate([weights.data[:-1], weights.data[-1:] ^ 1])
    with pytest.raises(InputError, match="other weights"):
        compare(retrained, saved(tmp_path, lines()))
