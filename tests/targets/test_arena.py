import json
import re
from functools import cache, partial

import pytest

import circletool
from circletool.targets.arena.budget import byte_count
from circletool.targets.registry import TARGETS
from tests.support.arena import micro_arena
from tests.support.oracles import OracleRefusedError, run_oracle
from tests.targets.arena_models import MODELS, convolution, depthwise

BOARDS = ("micro-32", "cmsis-nn-dsp", "cmsis-nn-mve")
MEASURED = {
    "convolution": ((1584, 500, 2096), (1696, 500, 2208), (1712, 500, 2224)),
    "pointwise": ((1584, 500, 2096), (1584, 500, 2096), (1584, 500, 2096)),
    "one-row": ((1024, 500, 1536), (1216, 500, 1728), (1088, 500, 1600)),
    "depthwise-3x3": ((2304, 500, 2816), (2304, 500, 2816), (6768, 500, 7280)),
    "depthwise-5x5": ((2304, 500, 2816), (2704, 500, 3216), (14704, 500, 15216)),
    "depthwise-one-channel": ((1296, 500, 1808), (1296, 500, 1808), (1440, 500, 1952)),
    "planning-decides": ((32, 404, 624), (32, 436, 656), (32, 452, 672)),
    "prepare-decides": ((224, 2036, 4800), (224, 2036, 4800), (224, 2036, 4800)),
    "dense": ((1600, 596, 2208), (1600, 628, 2240), (1600, 724, 2336)),
    "average-pool": ((2720, 404, 3136), (2816, 404, 3232), (2720, 404, 3136)),
    "transposed": ((1664, 500, 2176), (928, 500, 1440), (928, 500, 1440)),
    "transposed-as-convolution": ((1920, 500, 2432), (2272, 500, 2784), (2320, 500, 2832)),
    "matmul": ((1600, 1220, 2832), (1600, 1252, 2864), (1680, 1252, 2944)),
    "rfft": ((912, 928, 1840), (912, 928, 1840), (912, 928, 1840)),
    "delay": ((384, 864, 1248), (384, 864, 1248), (384, 864, 1248)),
    "resource-variable": ((3600, 1728, 5328), (3600, 1728, 5328), (3600, 1728, 5328)),
    "loop": ((3920, 848, 4768), (3920, 848, 4768), (3920, 848, 4768)),
}
"""The head, the tail and the smallest arena that loads, from firmware on an emulated Cortex-M4 and M55."""


@cache
def model_named(name):
    return MODELS[name]()


@pytest.mark.parametrize("name", MODELS)
def test_the_arena_is_that_of_the_firmware(name):
    plans = [circletool.plan(model_named(name), target) for target in BOARDS]
    assert tuple((p.used_bytes - p.tail_bytes, p.tail_bytes, p.arena_bytes) for p in plans) == MEASURED[name]
    assert not any(plan.caveats for plan in plans)


@pytest.mark.parametrize(
    ("layer", "shape", "kernel", "arenas"),
    [
        (convolution, (1, 12, 12, 3), (8, 1, 1, 3), [2096, 3504, 2320]),
        (convolution, (1, 12, 12, 24), (8, 1, 1, 24), [5120, 5760, 5728]),
        (convolution, (1, 12, 12, 3), (8, 3, 3, 3), [2096, 2512, 2192]),
        (convolution, (1, 12, 12, 8), (8, 3, 3, 8), [2816, 7968, 2960]),
        (partial(convolution, padding="VALID"), (1, 12, 12, 8), (8, 3, 3, 8), [2464, 4480, 3680]),
        (convolution, (1, 12, 12, 1), (8, 2, 2, 1), [1808, 2848, 4688]),
        (convolution, (1, 12, 12, 1), (8, 3, 3, 1), [1808, 3840, 3232]),
        (convolution, (1, 190, 190, 1), (2, 3, 3, 1), [108800, 182992, 146000]),
        (depthwise, (1, 12, 12, 16), (1, 3, 3, 16), [5184, 8480, 5184]),
        (depthwise, (1, 56, 56, 16), (1, 3, 3, 16), [100928, 103872, 100928]),
        (depthwise, (1, 12, 12, 24), (1, 3, 3, 24), [7552, 20704, 7552]),
        (depthwise, (1, 12, 12, 8), (1, 3, 3, 8), [2816, 5296, 2816]),
        (depthwise, (1, 12, 12, 8), (1, 5, 5, 8), [2816, 5552, 2816]),
        (depthwise, (1, 56, 56, 8), (1, 5, 5, 8), [50688, 55600, 50688]),
        (depthwise, (1, 12, 12, 5), (1, 3, 3, 5), [1952, 5664, 1952]),
        (depthwise, (1, 12, 12, 3), (1, 3, 3, 12), [2704, 3824, 2704]),
        (depthwise, (1, 12, 12, 3), (1, 3, 3, 6), [1808, 1840, 1808]),
    ],
)
def test_the_arena_for_esp_nn_is_enough_on_every_chip(layer, shape, kernel, arenas):
    """esp-tflite-micro loaded in these, and not in 16 bytes less, with the scratch of an ESP32, an S3 and a P4."""
    result = circletool.plan(layer(shape, kernel), "esp-nn")
    assert result.arena_bytes == max(arenas)
    assert re.findall(r"(\d+) on an ESP32", result.caveats[0]) == list(map(str, arenas))


@pytest.mark.oracle
@pytest.mark.parametrize("name", MODELS)
def test_the_wheel_loads_in_the_arena_and_in_no_less(name):
    result = circletool.plan(model := model_named(name))
    assert sum(micro_arena(model)) == result.used_bytes
    run_oracle("micro", model, arena_size=result.arena_bytes)
    with pytest.raises(OracleRefusedError):
        run_oracle("micro", model, arena_size=result.arena_bytes - 16)


def test_no_target_inherits_the_memory_model_of_another():
    models = [id(build) for target in TARGETS.values() for build in target.memory]
    assert len(models) == len(set(models)) >= 5


def test_every_kernel_of_a_target_has_a_memory_rule():
    for target in TARGETS.values():
        for build in target.memory:
            assert target.support().keys() - build.kernels.keys() <= {"CUSTOM:BasicClassifier"}


def test_an_estimate_says_why_and_errs_on_the_large_side():
    builder = circletool.Builder("tflite")
    model = builder.build(builder.abs(builder.input("x", (500,))))
    known, on_esp32 = circletool.plan(model, "micro-32"), circletool.plan(model, "esp-nn")
    model.main.operators[0].kind = "CUSTOM:mine"
    unknown = circletool.plan(model, "micro-32")
    assert "CUSTOM:mine" in unknown.caveats[0]
    assert "ESP32-S3" in on_esp32.caveats[0]
    assert known.arena_bytes < min(unknown.arena_bytes, on_esp32.arena_bytes)


def test_a_runtime_without_this_arena_is_refused():
    with pytest.raises(circletool.InputError, match=r"LiteRT does not use.*micro-32"):
        circletool.plan(model_named("dense"), "litert")


@pytest.mark.parametrize(
    "text", ["65536", " 65,536 ", "65_536", "0x10000", "64K", "64 kB", "64KiB", "0.0625M", "65536 bytes"]
)
def test_sizes(text):
    assert byte_count(text, "--ram") == 65536


@pytest.mark.parametrize("text", ["", "-1", "64X", "65.536", "1,5M", "0,500M", "1e3", "9" * 5000])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(circletool.InputError, match="--ram takes a number of bytes"):
        byte_count(text, "--ram")


def test_the_limits_are_met_to_the_byte(cli, tmp_path):
    # Padding shows that the flash is the size of this file, and not of one that we would write.
    (path := tmp_path / "model.tflite").write_bytes(model_named("convolution").to_bytes() + bytes(64))
    arena, flash = MEASURED["convolution"][1][2], path.stat().st_size

    def run(*options):
        return cli("plan", path, "--target", "cmsis-nn-dsp", *options)

    assert run().out.startswith(f"Arena: {arena} bytes on cmsis-nn-dsp, exact\n")
    assert run("--ram", arena, "--flash", flash).status == 0
    assert "1 more than given" in (short := run("--ram", arena - 1)).out
    assert (short.status, run("--flash", flash - 1).status, run("--ram", "lots").status) == (1, 1, 2)
    assert json.loads(run("--ram", arena - 1, "--json").out)["fits"] is False


def test_the_limits_apply_to_the_model_that_is_written(cli, tmp_path):
    builder = circletool.Builder("tflite")
    x = builder.input("x", (1200,))
    for size in 800, 800:
        x = builder.slice(x, [0], [size])
    builder.build(builder.concatenation(x, x, axis=0)).save(path := tmp_path / "model.tflite")
    result = circletool.plan(circletool.load(path))
    assert cli("plan", path, "--ram", result.planned_arena_bytes).status == 1
    assert cli("plan", path, "--ram", result.planned_arena_bytes, "-o", tmp_path / "planned.tflite").status == 0
    assert circletool.plan(circletool.load(tmp_path / "planned.tflite")).arena_bytes == result.planned_arena_bytes
