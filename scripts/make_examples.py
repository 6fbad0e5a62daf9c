"""Write examples/: a classifier of edges in 8x8 images, whose weights are set by hand, with one input for it.

It also writes a model that CMSIS-NN computes wrongly on Helium. Its logs are from firmware, and are not written here.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import circletool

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


def strided_network() -> circletool.Model:
    """Three convolutions along a signal. The second has the width, kernel and stride that CMSIS-NN pads wrongly."""
    b = circletool.Builder("tflite")
    x = b.input("signal", (1, 1, 32, 4), "int8", circletool.Quantization(2**-5, -3))
    for name, channels, width, stride in (("wide", 8, 3, 1), ("strided", 8, 5, 2), ("scores", 2, 3, 1)):
        places = np.arange(channels * width * x.shape[-1]).reshape(channels, 1, width, -1)
        values = ((places * places * 31 + places * 17) % 251 - 125).astype(np.int8)
        weights = b.constant(values, quantization=circletool.Quantization(np.full(channels, 0.003, np.float32)))
        x = b.conv_2d(x, weights, stride_w=stride, quantization=circletool.Quantization(2**-5, 2))
        x.name = name
    return b.build(x)


def image(label: str, position: int, contrast: float) -> np.ndarray:
    """Brightness from 0 to 1, with a fixed texture in place of random noise, so that the files never change."""
    rows, columns = np.indices((8, 8))
    bright = {"flat": False, "vertical": columns >= position, "horizontal": rows >= position}[label]
    texture = ((rows * 5 + columns * 3 + rows * columns + position) % 7 - 3) / 64
    return np.clip(0.5 + contrast * (bright - 0.5) + texture, 0, 1).astype(np.float32).reshape(1, 8, 8, 1)


def files() -> dict[str, bytes]:
    real = edge_classifier()
    samples = [image(label, at, contrast) for label in LABELS for at in range(2, 7) for contrast in (-1, -0.5, 0.5, 1)]
    integer = circletool.quantize(real, samples, correct_bias=False)
    scale = integer.main.inputs[0].quantization
    pixels = np.round(image("vertical", 4, 0.75).reshape(8, 8) / scale.scale).astype(int) + scale.zero_point
    return {
        "edges_float.tflite": real.to_bytes(),
        "edges.tflite": integer.to_bytes(),
        "strided.tflite": strided_network().to_bytes(),
        "vertical.csv": "".join(",".join(map(str, row)) + "\n" for row in pixels).encode(),
        "labels.txt": "".join(f"{label}\n" for label in LABELS).encode(),
    }


def is_current() -> bool:
    """Another BLAS may move a calibrated scale by its last bit, so the integer model need only give the same scores."""
    made = files()
    pixels = np.loadtxt(TARGET / "vertical.csv", np.int8, delimiter=",").reshape(1, 8, 8, 1)
    models = circletool.load(made.pop("edges.tflite")), circletool.load(TARGET / "edges.tflite")
    same_scores = np.array_equal(*(circletool.Interpreter(model).run(pixels) for model in models))
    return same_scores and all((TARGET / name).read_bytes() == content for name, content in made.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say whether the files are stale")
    if parser.parse_args().check:
        return int(not is_current())
    TARGET.mkdir(exist_ok=True)
    for name, content in files().items():
        (TARGET / name).write_bytes(content)
    return 0


if __name__ == "__main__":
    sys.exit(main())
