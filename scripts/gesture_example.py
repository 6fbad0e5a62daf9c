"""The guides' example: simulated accelerometer recordings of five gestures, and a network trained on them in NumPy."""

import numpy as np

import circletool

LABELS = ["rest", "shake", "circle", "tap", "flip"]
TIME_STEPS = 64
# Name, channels, kernel width and stride. The second has the kernel and stride that CMSIS-NN pads wrongly on Helium.
CONVOLUTIONS = [("motion", 16, 5, 1), ("strided", 16, 5, 2), ("context", 16, 3, 1), ("features", 32, 1, 1)]


def recording(label: str, rng: np.random.RandomState) -> np.ndarray:
    """x, y and z in units of g, from a noisy sensor that is held at a slant and resolves 1/16 g."""
    time = np.linspace(0, 1, TIME_STEPS)
    strength, phase, moment = rng.uniform(0.1, 1.2), rng.uniform(0, 2 * np.pi), rng.uniform(0.2, 0.8)
    x, y, z = np.zeros(TIME_STEPS), np.zeros(TIME_STEPS), np.ones(TIME_STEPS)
    if label == "shake":
        x = strength * np.sin(2 * np.pi * rng.uniform(4, 7) * time + phase)
    elif label == "circle":
        angle = 2 * np.pi * rng.uniform(1.5, 3) * time + phase
        x, y = strength * np.cos(angle), strength * np.sin(angle)
    elif label == "tap":
        z += 2 * strength * np.exp(-(((time - moment) / 0.02) ** 2))
    elif label == "flip":
        angle = np.pi / (1 + np.exp((moment - time) / 0.06))
        y, z = np.sin(angle), np.cos(angle)
    measured = np.stack([x, y, z], axis=-1) + rng.normal(0, 0.1, 3) + rng.normal(0, 0.08, (TIME_STEPS, 3))
    return np.round(measured * 16) / 16 + 0.0  # Adding zero turns -0.0 into 0.0.


def recordings(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Recordings and their classes. Unlike a Generator, RandomState gives the same numbers in every NumPy."""
    rng, classes = np.random.RandomState(seed), np.arange(count) % len(LABELS)
    return np.float32([recording(LABELS[index], rng) for index in classes]), classes


def window_matrix(length: int, width: int, stride: int) -> np.ndarray:
    """im2col with SAME padding as a matrix, so that its transpose gives the gradient."""
    starts = np.arange(0, length, stride) - (width - stride) // 2
    return np.equal.outer(np.add.outer(starts, np.arange(width)).ravel(), np.arange(length)).astype(float)


def gradients(layers: list[np.ndarray], x: np.ndarray, classes: np.ndarray) -> list[np.ndarray]:
    """The cross entropy's gradient for each layer. A layer is a matrix whose last row is the bias."""
    saved = []
    for layer, (_, _, width, stride) in zip(layers, CONVOLUTIONS, strict=False):
        windows = window_matrix(x.shape[1], width, stride)
        columns = (windows @ x).reshape(-1, len(layer) - 1)
        x = np.maximum(columns @ layer[:-1] + layer[-1], 0).reshape(len(x), -1, layer.shape[1])
        saved.append((layer, windows, columns, x))
    peaks = x.max(axis=1)
    odds = np.exp(peaks @ layers[-1][:-1] + layers[-1][-1])

    error = (odds / odds.sum(axis=1, keepdims=True) - np.eye(len(LABELS))[classes]) / len(x)
    found = [np.vstack([peaks.T @ error, error.sum(axis=0)])]
    error = (error @ layers[-1][:-1].T)[:, None] * (np.arange(x.shape[1])[:, None] == x.argmax(axis=1)[:, None])
    for layer, windows, columns, result in reversed(saved):
        error = (error * (result > 0)).reshape(len(columns), -1)
        found.insert(0, np.vstack([columns.T @ error, error.sum(axis=0)]))
        error = windows.T @ (error @ layer[:-1].T).reshape(len(x), len(windows), -1)
    return found


def trained_layers() -> list[np.ndarray]:
    """Gradient descent with momentum, in float64 so that every machine arrives at nearly the same weights."""
    rng, layers, depth = np.random.RandomState(0), [], 3
    for _, channels, width, _ in [*CONVOLUTIONS, ("logits", len(LABELS), 1, 1)]:
        layers.append(
            np.vstack([rng.normal(0, (width * depth) ** -0.5, (width * depth, channels)), np.zeros(channels)])
        )
        depth = channels
    velocities = [np.zeros_like(layer) for layer in layers]
    x, classes = recordings(1000, seed=1)
    for rate in np.linspace(0.04, 0, 400):
        batch = rng.randint(len(x), size=20)
        for layer, velocity, gradient in zip(
            layers, velocities, gradients(layers, x[batch], classes[batch]), strict=True
        ):
            velocity[:] = 0.9 * velocity + gradient
            layer -= rate * velocity
    return layers


def gesture_classifier() -> circletool.Model:
    *layers, dense = trained_layers()
    b = circletool.Builder("tflite")
    x = b.input("acceleration", (1, 1, TIME_STEPS, 3))
    for layer, (name, channels, width, stride) in zip(layers, CONVOLUTIONS, strict=True):
        weights = layer[:-1].T.reshape(channels, 1, width, -1)
        x = b.conv_2d(x, weights, layer[-1], stride_w=stride, fused_activation_function="RELU")
        x.name = name
    peaks = b.max_pool_2d(x, filter_height=1, filter_width=x.shape[2])
    logits = b.fully_connected(peaks, dense[:-1].T, dense[-1])
    scores = b.softmax(logits)
    peaks.name, logits.name, scores.name = "peaks", "logits", "scores"
    return b.build(scores)
