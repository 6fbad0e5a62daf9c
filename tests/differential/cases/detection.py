import numpy as np

from circletool import Interpreter, Quantization
from tests.differential.draw import case


def _scores(draw, shape):
    """Often with ties, as dequantized scores have."""
    levels = draw.choice(8, 2**20)
    return np.float32(draw.rng.integers(0, levels, shape) / levels)


@case("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", "float32")
def non_max_suppression(draw, kind, dtype):
    count = draw.integer(1, 40)
    boxes, scores = draw.input((count, 4), dtype, None, 0, 1), draw.given(_scores(draw, count))
    parameters = [draw.rng.uniform(0.05, 1), draw.choice(-1, 0.25, draw.rng.uniform(0, 0.6))]
    if kind.endswith("V5"):
        parameters.append(draw.choice(0, draw.log_uniform(0.05, 2), draw.log_uniform(0.05, 2)))
    most = draw.builder.constant(draw.integer(1, 25))
    return draw.operator(kind, boxes, scores, most, *(draw.given(np.array(x, dtype)) for x in parameters))


@case("CUSTOM:TFLite_Detection_PostProcess", "float32", "uint8")
def detection_postprocess(draw, kind, dtype):
    count, classes = draw.integer(1, 40), draw.integer(1, 5)
    shapes = (1, count, draw.choice(4, 4, 6)), (1, count, classes + draw.integer(0, 1)), (count, 4)
    if dtype == "uint8":
        encodings = draw.input(shapes[0], dtype, draw.quantization(dtype, 2, 8))
        scores = draw.input(shapes[1], dtype, Quantization(1 / 256))
        anchors = draw.constant(shapes[2], dtype, Quantization(1 / 255), 20)
    else:
        encodings, scores = draw.input(shapes[0], dtype), draw.given(_scores(draw, shapes[1]))
        anchors = draw.constant(shapes[2], dtype, None, 0.1, 1)
    options = {
        "max_detections": draw.integer(1, 10),
        "max_classes_per_detection": draw.choice(1, 1, 2, 3),
        "detections_per_class": draw.choice(1, 3, 100),
        "use_regular_nms": draw.flag(),
        "nms_score_threshold": draw.choice(0.0, 0.5, draw.rng.uniform(0, 1)),
        "nms_iou_threshold": draw.rng.uniform(0.1, 1),
    }
    options |= {f"{side}_scale": draw.log_uniform(3, 12) for side in "yxhw"}
    *detections, found = draw.operator(kind, encodings, scores, anchors, num_classes=classes, **options)
    if options["max_classes_per_detection"] > 1 and classes > 1 and not options["use_regular_nms"]:
        draw.distrust("micro", "it advances once for each class of a detection, and writes past the results")
    return *_written_part(draw, detections, found, options, classes), found


def _written_part(draw, detections, found, options, classes):
    """The runtimes leave the unused slots unset. The count that tells which these are is itself compared."""
    arrays = [feed() for feed in draw.feeds]
    draw.feeds[:] = [lambda array=array: array for array in arrays]
    count = int(Interpreter(draw.builder.build(found)).run(*arrays)[0].item())
    stride = 1 if options["use_regular_nms"] else options["max_classes_per_detection"]
    slots = [row * stride + column for row in range(count) for column in range(min(stride, classes))]
    if classes == 1 < stride:
        # Only the first slot is written by both.
        slots = slots[:1]
    return [draw.operator("GATHER", part, slots, axis=1)[0] for part in detections if slots]
