import json
from pathlib import Path

import pytest

from circletool import Builder, DType, Graph, Model, Operator, Tensor, load

EDGES = Path(__file__).parents[2] / "examples" / "edges.tflite"


@pytest.fixture
def saved(tmp_path):
    def saved(kind, first=(3,), second=(3,), result=(3,), dtype=DType.FLOAT32):
        a, b, y = (Tensor(name, dtype, shape) for name, shape in zip("aby", (first, second, result), strict=True))
        Model("tflite", [Graph("", [a, b, y], [Operator(kind, [a, b], [y])], [a, b], [y])]).save(tmp_path / "m.json")
        return tmp_path / "m.json"

    return saved


def test_a_sound_model(cli):
    finished = cli("verify", EDGES, "--target", "micro")
    assert finished.status == 0
    assert finished.out == "Checked for micro: tflite-micro 0.dev20261023182759\n0 errors, 0 warnings\n"


def test_a_verdict_names_the_upstream_version_and_its_numerics(cli):
    assert json.loads(cli("verify", EDGES, "--target", "cmsis-nn-dsp", "--json").out)["target"] == {
        "name": "cmsis-nn-dsp",
        "version": "TFLite Micro 90b983c2 of 2026-08-20, CMSIS-NN 4ab83cc3",
        "numerics": "micro-2026.08",
    }
    assert json.loads(cli("verify", EDGES, "--json").out)["target"] is None


def test_an_error_has_its_place_and_status_1(cli, saved):
    model = saved("MAXIMUM", second=(4,))
    finished = cli("verify", model)
    assert finished.status == 1
    assert finished.out.startswith("error: operator 0 (MAXIMUM -> 'y'): ")
    document = json.loads(cli("verify", model, "--json").out)
    assert (document["errors"], document["findings"][0]["operator"]) == (1, 0)


def test_a_warning_fails_only_when_strict(cli, saved):
    model = saved("MAXIMUM", result=(7,))
    assert (cli("verify", model).status, cli("verify", model, "--strict").status) == (0, 1)


def test_a_target_that_lacks_the_operator(cli, saved):
    model = saved("POW")
    assert (cli("verify", model).status, cli("verify", model, "--target", "micro").status) == (0, 1)
    assert cli("verify", model, "--target", "npu").status == 2


def test_every_dangling_index_is_listed(cli, saved):
    model = saved("MAXIMUM")
    document = json.loads(model.read_text())
    document["subgraphs"][0]["operators"][0]["inputs"] = [8, 9]
    model.write_text(json.dumps(document))
    finished = cli("verify", model)
    assert (finished.status, finished.out.count("there is no tensor")) == (1, 2)


def test_the_resolver_is_written_but_never_over_the_model(cli, tmp_path):
    header = tmp_path / "resolver.h"
    header.write_text("// To be generated.\n")
    assert cli("verify", EDGES, "--resolver", header).status == 0
    assert "AddConv2D()" in header.read_text()
    cli("convert", EDGES, header)
    assert "would overwrite another file" in cli("verify", header, "--resolver", header).err


def test_no_command_takes_a_channels_first_graph_for_channels_last(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    b = Builder()
    model = b.build(b.relu(b.max_pool_2d(b.input("x", (1, 2, 4, 4)), filter_height=2, filter_width=2, stride_h=2)))
    for tensor in model.main.tensors[1:]:
        tensor.shape = (1, 2, 2, 4)
    model.main.extras["deprecated_data_format"] = "CHANNELS_FIRST"
    model.save("m.circle")
    assert cli("extract", "m.circle", "--ops", 1, "-o", "piece.circle").status == 0
    assert load("piece.circle").main.inputs[0].shape == (1, 2, 2, 4)
    for name in ("m.circle", "piece.circle"):
        assert "[data-format]" in cli("verify", name).out
    for command in ("plan", "optimize -o o.circle", "quantize -i 0 -o o.circle", "compile -o c", "convert o.recipe"):
        name, *options = command.split()
        finished = cli(name, "m.circle", *options)
        assert (finished.status, "CHANNELS_FIRST" in finished.err) == (2, True)
