"""Our speed as a multiple of each peer's."""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from benchmarks import networks
from benchmarks.peers import PEERS, peer
from benchmarks.timing import in_turns

import circletool
from circletool import Interpreter, Model
from circletool.ir import Array

INT8 = ("kws_ref_model", "pretrainedResnet_quant", "vww_96_int8")
FLOAT = ("pretrainedResnet", "vww_96_float")
_SAMPLES = 1000


def tiny(corpus: Path, seconds: float) -> None:
    """MLPerf Tiny, batch 1."""
    _heading(PEERS)
    for title, names in (("int8", INT8), ("float32", FLOAT)):
        _mean(title, [_compare(name, _load(corpus, name), PEERS, seconds) for name in names])
    _compare("ad01_int8", _load(corpus, "ad01_int8"), PEERS, seconds)


def large(seconds: float) -> None:
    _heading(PEERS[1:])
    ratios = []
    for name, model, schemes in (
        ("MobileNetV2", networks.mobilenet_v2(), ("int8", "uint8")),
        ("transformer block", networks.transformer_block(), ("int8",)),
    ):
        ratios.append(_compare(f"{name}, float32", model, PEERS[1:], seconds))
        ratios += [
            _compare(f"{name}, {scheme}", networks.quantized(model, scheme), PEERS[1:], seconds) for scheme in schemes
        ]
    _mean("all", ratios)


def files(paths: list[Path], seconds: float) -> None:
    """Any models that have one input."""
    _heading(PEERS[2:])
    _mean("all", [_compare(path.stem, circletool.load(path), PEERS[2:], seconds) for path in paths])


def preparing(corpus: Path, seconds: float) -> None:
    print("| Making an interpreter | Native | NumPy's time / native |\n|---|--:|--:|")
    for name in (*INT8, *FLOAT, "ad01_int8"):
        model = _load(corpus, name)
        times = in_turns(
            {backend: partial(Interpreter, model, backend=backend) for backend in ("native", "numpy")}, seconds
        )
        _row(name, _milliseconds(times["native"]), [times["numpy"] / times["native"]])


def batches(corpus: Path, seconds: float) -> None:
    print(f"| {_SAMPLES:,} samples | One thread | / micro | Two threads / one |\n|---|--:|--:|--:|")
    for name in ("ad01_int8", *INT8, *FLOAT):
        model = _load(corpus, name)
        interpreter, micro, xs = Interpreter(model), peer("micro", model.to_bytes()), _inputs(model, _SAMPLES)
        contenders = {str(threads): partial(interpreter.run_batch, xs, threads=threads) for threads in (1, 2)}
        times = in_turns(contenders | {"micro": partial(micro, xs[0])}, seconds)
        _row(name, _milliseconds(times["1"]), [times["micro"] * _SAMPLES / times["1"], times["1"] / times["2"]])


def stream(corpus: Path, seconds: float) -> None:
    model = circletool.load(corpus / "tflm-signal/audio_preprocessor_int8/model.tflite")
    interpreter, micro, xs = Interpreter(model), peer("micro", model.to_bytes()), _inputs(model, _SAMPLES)
    ours = {"run_stream": partial(interpreter.run_stream, xs), "run": lambda: [interpreter.run(x) for x in xs]}
    times = in_turns(ours | {"micro": lambda: [micro(x) for x in xs]}, seconds)
    print(f"| {_SAMPLES:,} frames | Our time | Speed / micro |\n|---|--:|--:|")
    for name in ours:
        _row(f"`{name}`", _milliseconds(times[name]), [times["micro"] / times[name]])


def tosa(tools: Path, seconds: float) -> None:
    """Both sides read the graph and the input, run, and write the output; the reference model also has to start."""
    program = next(tools.resolve().glob("lib/python*/site-packages/tosa_tools/bin/tosa_reference_model"))
    model = networks.tosa_convolution()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model.save(folder / "test.tosa")
        np.save(folder / "x.npy", _inputs(model, 1)[0])
        names = {"ifm_name": ["x"], "ofm_name": [model.main.outputs[0].name]}
        files = {"tosa_file": "test.tosa", "ifm_file": ["x.npy"], "ofm_file": ["theirs.npy"]}
        (folder / "desc.json").write_text(json.dumps(names | files))

        def ours() -> None:
            (y,) = Interpreter(circletool.load(folder / "test.tosa")).run(np.load(folder / "x.npy"))
            np.save(folder / "ours.npy", y)

        command = [program, "--test_desc", folder / "desc.json"]
        times = in_turns(
            {"ours": ours, "theirs": lambda: subprocess.run(command, check=True, capture_output=True)}, seconds
        )
        np.testing.assert_array_equal(np.load(folder / "ours.npy"), np.load(folder / "theirs.npy"))
    print("| Graph | Our time | Reference model | Ratio |\n|---|--:|--:|--:|")
    both = f"{_milliseconds(times['ours'])} | {_milliseconds(times['theirs'])}"
    _row("CONV2D and RESCALE", both, [times["theirs"] / times["ours"]])


def _load(corpus: Path, name: str) -> Model:
    return circletool.load(corpus / "mlperf-tiny" / name / "model.tflite")


def _inputs(model: Model, count: int) -> Array:
    (tensor,), rng = model.main.inputs, np.random.default_rng(0)
    bounds = tensor.dtype.bounds if tensor.dtype.is_integer else (-1, 1)
    return rng.uniform(*bounds, (count, *tensor.shape)).astype(tensor.dtype.numpy)


def _compare(name: str, model: Model, peers: tuple[str, ...], seconds: float) -> list[float]:
    (x,) = _inputs(model, 1)
    contenders = {other: partial(peer(other, model.to_bytes()), x) for other in peers}
    tolerance = 1e-3 if x.dtype.kind == "f" else 0
    reference = peer("reference", model.to_bytes())(x)
    np.testing.assert_allclose(Interpreter(model, "litert").run(x)[0], reference, tolerance, tolerance, err_msg=name)
    ours = {backend: partial(Interpreter(model, backend=backend).run, x) for backend in ("native", "numpy")}
    times = in_turns(contenders | ours, seconds)
    ratios = [times[other] / times["native"] for other in (*peers, "numpy")]
    _row(name, _milliseconds(times["native"]), ratios)
    return ratios


def _heading(peers: tuple[str, ...]) -> None:
    columns = " | ".join(f"/ {name}" for name in (*peers, "our NumPy"))
    print(f"| Model | Our time | {columns} |\n|---|{'--:|' * (2 + len(peers))}")


def _mean(title: str, ratios: list[list[float]]) -> None:
    _row(f"**Geometric mean, {title}**", "", [geometric_mean(column) for column in zip(*ratios, strict=True)])


def _row(name: str, time: str, ratios: list[float]) -> None:
    print(f"| {name} | {time} | {' | '.join(f'{ratio:.{1 if ratio >= 3 else 2}f}' for ratio in ratios)} |", flush=True)


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{0 if seconds > 0.1 else 1 if seconds > 0.01 else 2 if seconds > 0.001 else 3}f} ms"
