"""Write examples/: the guides' gesture classifier, and a classifier of edges in 8x8 images with weights set by hand.

The gestures' logs are from firmware, and are not written here. Each holds only for the model that the firmware ran, so
a file is rewritten only if what it holds has changed.
"""

import argparse
import io
import sys
from functools import partial
from pathlib import Path

import gesture_example
import numpy as np

import circletool
from circletool import testing

TARGET = Path(__file__).parent.parent / "examples"
LABELS = ["flat", "vertical", "horizontal"]


def edge_classifier() -> circletool.Model:
    sobel = np.outer([1, 2, 1], [-1, 0, 1]) / 4
    # A channel for each direction in which the image can get brighter.
    gradients = np.stack([sobel, -sobel, sobel.T, -sobel.T])[..., None]
    # Smoothing along an edge keeps it, and weakens noise.
    along = np.array([[0.05, 0.25, 0.05], [0.05, 0.3, 0.05], [0.05, 0.25, 0.05]])
    smoothing = np.stack([along, along, along.T, along.T], axis=-1)[None]
    votes = [[-3, -3, -3, -3], [9, 9, -4, -4], [-4, -4, 9, 9]]

    b = circletool.Builder("tflite")
    image = b.input("image", (1, 8, 8, 1))
    edges = b.conv_2d(image, gradients, [-0.02] * 4, padding="VALID", fused_activation_function="RELU")
    lines = b.depthwise_conv_2d(edges, smoothing, [-0.01] * 4, fused_activation_function="RELU")
    strengths = b.average_pool_2d(lines, filter_height=6, filter_width=6)
    logits = b.fully_connected(strengths, votes, [0.8, 0, 0])
    scores = b.softmax(logits)
    edges.name, lines.name, strengths.name, logits.name, scores.name = "edges", "lines", "strengths", "logits", "scores"
    b.signature()
    return b.build(scores)


def image(label: str, position: int, contrast: float) -> np.ndarray:
    """Brightness from 0 to 1, with a fixed texture in place of random noise, so that the files never change."""
    rows, columns = np.indices((8, 8))
    bright = {"flat": False, "vertical": columns >= position, "horizontal": rows >= position}[label]
    texture = ((rows * 5 + columns * 3 + rows * columns + position) % 7 - 3) / 64
    return np.clip(0.5 + contrast * (bright - 0.5) + texture, 0, 1).astype(np.float32).reshape(1, 8, 8, 1)


def edge_files() -> dict[str, bytes]:
    real = edge_classifier()
    samples = [image(label, at, contrast) for label in LABELS for at in range(2, 7) for contrast in (-1, -0.5, 0.5, 1)]
    integer = circletool.quantize(real, samples, correct_bias=False)
    scale = integer.main.inputs[0].quantization
    pixels = np.round(image("vertical", 4, 0.75).reshape(8, 8) / scale.scale).astype(int) + scale.zero_point
    return {
        "edges_float.tflite": real.to_bytes(),
        "edges.tflite": integer.to_bytes(),
        "vertical.csv": "".join(",".join(map(str, row)) + "\n" for row in pixels).encode(),
        "labels.txt": "".join(f"{label}\n" for label in LABELS).encode(),
    }


def gesture_files() -> dict[str, bytes]:
    real = gesture_example.gesture_classifier()
    calibration, _ = gesture_example.recordings(100, seed=2)
    x, y = gesture_example.recordings(200, seed=3)
    return {
        "gestures/float.tflite": real.to_bytes(),
        "gestures/int8.tflite": circletool.quantize(real, calibration[:, None]).to_bytes(),
        "gestures/calibration.npz": archive(acceleration=calibration),
        "gestures/test.npz": archive(acceleration=x, gesture=y),
        "gestures/circle.csv": table(x[2]),
        "gestures/rest.csv": table(x[50]),
        "gestures/labels.txt": "".join(f"{label}\n" for label in gesture_example.LABELS).encode(),
    }


def table(recording: np.ndarray) -> bytes:
    return "".join(",".join(map(str, row)) + "\n" for row in ["xyz", *recording]).encode()


def archive(**arrays: np.ndarray) -> bytes:
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def contents(name: str, data: bytes) -> list[np.ndarray]:
    """What must stay the same: another BLAS may move a weight or a scale by its last bit, and another zlib any byte."""
    if name.endswith(".tflite"):
        interpreter = circletool.Interpreter(circletool.load(data))
        return list(interpreter.trace(*testing.seeded_inputs(interpreter, 0)).values())
    if name.endswith(".npz"):
        return list(np.load(io.BytesIO(data)).values())
    return [np.frombuffer(data, np.uint8)]


def is_current(name: str, data: bytes) -> bool:
    if not (TARGET / name).exists():
        return False
    made, stored = contents(name, data), contents(name, (TARGET / name).read_bytes())
    return [x.shape for x in made] == [x.shape for x in stored] and all(
        map(partial(np.allclose, atol=1e-4), made, stored)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only list the files that are stale")
    check = parser.parse_args().check
    stale = {name: data for name, data in (edge_files() | gesture_files()).items() if not is_current(name, data)}
    for name, data in stale.items():
        print(TARGET / name)
        if not check:
            (TARGET / name).parent.mkdir(parents=True, exist_ok=True)
            (TARGET / name).write_bytes(data)
    return int(check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
