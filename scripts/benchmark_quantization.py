"""Print the table of docs/quantization.md: the output's SQNR after our quantizer and after ai-edge-quantizer.

Both calibrate on the same samples, and are measured on others, with LiteRT's arithmetic. Exits 1 if ours is more than
0.5 dB worse on any model.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import circletool
from circletool import Interpreter, Model, Signature
from circletool.ir import Array
from circletool.numerics.runtimes import MICRO
from circletool.runtime.machine import Machine
from circletool.transforms.quantize.schemes import SchemeName
from circletool.transforms.quantize.weights import make_weights_real

MODELS = ("ad01_fp32", "kws_ref_model_float32", "pretrainedResnet", "vww_96_float")
RECIPES: dict[SchemeName, str] = {
    "int8": "static_wi8_ai8",
    "int16x8": "static_wi8_ai16",
    "weights-int8": "weight_only_wi8_afp32",
    "weights-int4": "weight_only_wi4_afp32",
}
CALIBRATION_SAMPLES, TEST_SAMPLES = 100, 400
ALLOWED_DB = 0.5
PEER = """
import sys, numpy as np
from ai_edge_quantizer import quantizer, recipe
folder, *names = sys.argv[1:]
samples = {"serving_default": [{"x": x} for x in np.load(f"{folder}/samples.npy")]}
for name in names:
    job = quantizer.Quantizer(f"{folder}/float.tflite", getattr(recipe, name)())
    ranges = job.calibrate(samples, num_threads=1) if job.need_calibration else None
    job.quantize(ranges).export_model(f"{folder}/{name}.tflite")
"""


def float_model(path: Path) -> Model:
    """The peer needs a signature, and refuses the int8 weights of the keyword model."""
    model = circletool.load(path)
    make_weights_real(model.main, Machine(model, MICRO))
    model.signatures = [Signature("serving_default", 0, {"x": model.main.inputs[0]}, {"y": model.main.outputs[0]})]
    return model


def varied(originals: Array, count: int, random: np.random.Generator) -> Array:
    """Blends of the three real inputs that the corpus has for a model, each shifted by whole frames or pixels."""

    def shifted(x: Array) -> Array:
        if x.ndim == 2:
            return np.roll(x, 128 * random.integers(5))
        axes = (1, 2) if x.shape[-1] == 3 else (1,)
        return np.roll(x, [random.integers(x.shape[axis]) for axis in axes], axes)

    shares = random.dirichlet([0.3] * len(originals), count).astype(np.float32)
    return np.stack([np.tensordot(row, np.stack([shifted(x) for x in originals]), 1) for row in shares])


def sqnr_db(model: Model, samples: Array, expected: Array) -> float:
    (x,), (y,) = model.main.inputs, model.main.outputs
    stored = x.quantization.quantize(samples, x.dtype) if x.quantization else samples
    (got,) = Interpreter(model, "litert").run_batch(stored, threads=1)
    error = (y.quantization.dequantize(got) if y.quantization else got).astype(np.float64) - expected
    return float(10 * np.log10(np.square(expected, dtype=np.float64).sum() / np.square(error).sum()))


def compared(case: Path, python: Path, seed: int) -> dict[SchemeName, tuple[float, float]]:
    """Our SQNR and the peer's, by scheme."""
    model, random = float_model(case / "model.tflite"), np.random.default_rng(seed)
    with np.load(case / "inputs.npz") as stored:
        originals = np.stack(list(stored.values()))
    calibration, test = (varied(originals, count, random) for count in (CALIBRATION_SAMPLES, TEST_SAMPLES))
    (expected,) = Interpreter(model).run_batch(test, threads=1)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "float.tflite"))
        np.save(Path(folder, "samples.npy"), calibration)
        done = subprocess.run([python, "-c", PEER, folder, *RECIPES.values()], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        peers = {name: circletool.load(Path(folder, f"{name}.tflite").read_bytes()) for name in RECIPES.values()}
    return {
        scheme: (
            sqnr_db(circletool.quantize(model, calibration, scheme), test, expected),
            sqnr_db(peers[recipe], test, expected),
        )
        for scheme, recipe in RECIPES.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="the interpreter of an environment with ai-edge-quantizer")
    parser.add_argument("--corpus", type=Path, default=Path(__file__).parents[2] / "shared/corpus")
    parser.add_argument("--seed", type=int, default=0)
    arguments, worst = parser.parse_args(), 0.0
    warnings.simplefilter("ignore", circletool.CircletoolWarning)
    print(f"| Model | {' | '.join(RECIPES)} |\n|---|{'--:|' * len(RECIPES)}")
    for name in MODELS:
        row = compared(arguments.corpus / "mlperf-tiny" / name, arguments.python, arguments.seed).values()
        print(f"| `{name}` | {' | '.join(f'{ours:.1f} ({peer:.1f})' for ours, peer in row)} |", flush=True)
        worst = max(worst, *(peer - ours for ours, peer in row))
    sys.exit(worst > ALLOWED_DB)


if __name__ == "__main__":
    main()
