"""Operators that keep the best of overlapping boxes. A box is (y1, x1, y2, x2)."""

from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush, heapreplace

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType, TensorType
from circletool.limits import limits
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import require_one_element, scalar
from circletool.ops.circle.selection import descending_order


class _Boxes:
    def __init__(self, corners: Array) -> None:
        self.low, self.high = np.minimum(corners[:, :2], corners[:, 2:]), np.maximum(corners[:, :2], corners[:, 2:])
        self.areas = (self.high - self.low).prod(axis=1)

    def overlaps(self, box: int, others: Array) -> Array:
        """Intersection over union; 0 where either box has no area."""
        sides = np.minimum(self.high[box], self.high[others]) - np.maximum(self.low[box], self.low[others])
        shared, areas = np.maximum(sides, 0).prod(axis=1), self.areas[others]
        return np.where((self.areas[box] <= 0) | (areas <= 0), 0, shared / (self.areas[box] + areas - shared))


@CIRCLE.operator("NON_MAX_SUPPRESSION_V4", [DType.FLOAT32], keeps_type=False, results="several")
def non_max_suppression(
    op: Op, boxes: Operand, scores: Operand, max_count: Ints, iou_threshold: Operand, score_threshold: Operand
) -> Prepared:
    """The indices of the best boxes that overlap no better one, padded with zeros to `max_count`, and their count."""
    most = _checked_count(op, boxes, scores, max_count, iou_threshold, score_threshold)

    def run(*arrays: Array) -> tuple[Array, Array]:
        indices, _, count = _suppress(most, *arrays, np.zeros((), np.float32))
        return indices, count

    return Prepared([TensorType(DType.INT32, (most,)), TensorType(DType.INT32, ())], run)


@CIRCLE.operator("NON_MAX_SUPPRESSION_V5", [DType.FLOAT32], keeps_type=False, results="several")
def soft_non_max_suppression(
    op: Op,
    boxes: Operand,
    scores: Operand,
    max_count: Ints,
    iou_threshold: Operand,
    score_threshold: Operand,
    sigma: Operand,
) -> Prepared:
    """The indices, scores and count of the best boxes; if sigma is positive, overlap also lowers a score."""
    most = _checked_count(op, boxes, scores, max_count, iou_threshold, score_threshold, sigma)
    results = [TensorType(DType.INT32, (most,)), TensorType(DType.FLOAT32, (most,)), TensorType(DType.INT32, ())]
    return Prepared(results, lambda *arrays: _suppress(most, *arrays))


def _checked_count(op: Op, boxes: Operand, scores: Operand, max_count: Ints, *parameters: Operand) -> int:
    op.require_same_dtype(boxes, scores, *parameters)
    op.require_rank(scores, 1)
    op.require_shape(boxes, (scores.size, 4))
    require_one_element(op, *parameters)
    most = scalar(op, max_count)
    op.require(most >= 0, f"max_count must not be negative, got {most}")
    return most


@dataclass(order=True, slots=True)
class _Candidate:
    """Ordered by `key` alone, so that equal scores leave the heap in the order that they leave LiteRT's."""

    key: float
    index: int = field(compare=False)
    compared: int = field(default=0, compare=False)
    """How many of the chosen boxes have already lowered its score."""


def _suppress(most: int, *arrays: Array) -> tuple[Array, Array, Array]:
    corners, scores, *parameters = arrays
    iou_threshold, score_threshold, sigma = (parameter.reshape(())[()] for parameter in parameters)
    if not sigma >= 0:
        raise InputError(f"sigma must not be negative, got {sigma}")
    boxes, decay = _Boxes(corners), np.float32(-0.5) / sigma if sigma else np.float32(0)
    heap: list[_Candidate] = []
    limits.check_steps((candidates := np.flatnonzero(scores > score_threshold)).size, "candidate boxes")
    for index in candidates.tolist():
        heappush(heap, _Candidate(-float(scores[index]), index))

    chosen, chosen_scores, count = np.zeros(most, np.int32), np.zeros(most, np.float32), 0
    while heap and count < most:
        candidate = heappop(heap)
        rivals = chosen[candidate.compared : count][::-1]
        overlaps = boxes.overlaps(candidate.index, rivals)
        if (overlaps >= iou_threshold).any() or candidate.index in rivals:
            continue
        weights = np.exp((decay * overlaps * overlaps).astype(np.float64))
        score = np.concatenate([[-candidate.key], weights]).astype(np.float32).cumprod()[-1]
        if score > score_threshold:
            # A chosen box is pushed back too, and later suppresses itself. That affects the order of equal scores.
            heappush(heap, _Candidate(-float(score), candidate.index, count))
        if score == -candidate.key:
            chosen[count], chosen_scores[count] = candidate.index, score
            count += 1
    return chosen, chosen_scores, np.array(count, np.int32)


@CIRCLE.operator(
    "CUSTOM:TFLite_Detection_PostProcess", (DType.FLOAT32, DType.UINT8), keeps_type=False, results="several"
)
def detection_postprocess(
    op: Op,
    encodings: Operand,
    scores: Operand,
    anchors: Operand,
    *,
    max_detections: int,
    num_classes: int,
    nms_iou_threshold: float,
    nms_score_threshold: float = 0.0,
    max_classes_per_detection: int = 1,
    detections_per_class: int = 100,
    use_regular_nms: bool = False,
    y_scale: float = 10.0,
    x_scale: float = 10.0,
    h_scale: float = 5.0,
    w_scale: float = 5.0,
) -> Prepared:
    """Decode an SSD's boxes against their anchors and keep the best: boxes, classes, scores and their count."""
    counts = max_detections, num_classes, max_classes_per_detection, detections_per_class
    op.require_type(
        all(isinstance(count, int) and count > 0 for count in counts),
        "max_detections, num_classes, max_classes_per_detection and detections_per_class must be positive integers",
    )
    op.require_type(0 < nms_iou_threshold <= 1, f"nms_iou_threshold must be in (0, 1], got {nms_iou_threshold:g}")
    op.require_same_dtype(encodings, anchors)
    op.require_dtype(scores, DType.FLOAT32, DType.UINT8)
    quantizations = [None if x.dtype.is_float else op.quantization(x) for x in (encodings, scores, anchors)]
    op.require_rank(encodings, 3)
    batch, size, fields = encodings.shape
    op.require(batch == 1 and fields >= 4, f"encodings must have shape [1, boxes, 4 or more], got {encodings}")
    op.require_shape(anchors, (size, 4))
    op.require(
        scores.shape in ((1, size, num_classes), (1, size, num_classes + 1)),
        f"scores must have shape [1, {size}, {num_classes}], or one more class for the background, got {scores}",
    )
    divisors = np.array([y_scale, x_scale, h_scale, w_scale], np.float32)
    thresholds = np.float32(nms_score_threshold), np.float32(nms_iou_threshold)
    slots = max_detections * max_classes_per_detection
    stride = 1 if num_classes == 1 and op.arithmetic.packs_detections else max_classes_per_detection
    results = [TensorType(DType.FLOAT32, shape) for shape in ((1, slots, 4), (1, slots), (1, slots), (1,))]

    def run(*arrays: Array) -> list[Array]:
        offsets, all_scores, priors = (q.dequantize(x) if q else x for x, q in zip(arrays, quantizations, strict=True))
        corners, class_scores = _decoded(offsets[0, :, :4], priors, divisors), all_scores[0, :, -num_classes:]
        if use_regular_nms:
            rows, classes = _best_of_each_class(
                corners, class_scores, detections_per_class, max_detections, *thresholds
            )
            count = len(rows)
            places = np.arange(count)
        else:
            rows = _best(_Boxes(corners), class_scores.max(axis=1), max_detections, *thresholds)[:, None]
            classes, count = _top_classes(class_scores[rows[:, 0]], max_classes_per_detection), len(rows)
            places = np.arange(count)[:, None] * stride + np.arange(classes.shape[1])
        outputs = [np.zeros(result.shape, np.float32) for result in results[:3]]
        for output, values in zip(outputs, (corners[rows], classes, class_scores[rows, classes]), strict=True):
            output[0, places] = values
        return [*outputs, np.array([count], np.float32)]

    return Prepared(results, run)


def _decoded(offsets: Array, anchors: Array, divisors: Array) -> Array:
    """Anchors are (y, x, height, width); an offset moves the centre and scales the size."""
    offsets = offsets.astype(np.float64) / divisors
    centers = (offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
    halves = (0.5 * np.exp(offsets[:, 2:]) * anchors[:, 2:]).astype(np.float32)
    if (wrong := np.flatnonzero((halves < 0).any(axis=1))).size:
        raise InputError(f"anchors[{wrong[0]}] has a negative size")
    return np.concatenate([centers - halves, centers + halves], axis=1)


def _best(boxes: _Boxes, scores: Array, most: int, least_score: np.float32, most_overlap: np.float32) -> Array:
    candidates = np.flatnonzero(scores >= least_score)
    candidates = candidates[descending_order(scores[candidates])]
    chosen: list[int] = []
    limits.check_steps(min(candidates.size, most), "detections")
    while candidates.size and len(chosen) < most:
        best, rest = candidates[0], candidates[1:]
        chosen.append(best)
        candidates = rest[~(boxes.overlaps(best, rest) > most_overlap)]
    return np.array(chosen, np.intp)


def _best_of_each_class(
    corners: Array, scores: Array, per_class: int, most: int, least_score: np.float32, most_overlap: np.float32
) -> tuple[Array, Array]:
    """The rows and the classes of the best detections, where only boxes of one class suppress each other."""
    boxes, present = _Boxes(corners), np.flatnonzero((scores >= least_score).any(axis=0))
    chosen = [_best(boxes, scores[:, label], min(per_class, most), least_score, most_overlap) for label in present]
    rows, classes = np.concatenate([np.zeros(0, np.intp), *chosen]), present.repeat([len(part) for part in chosen])
    order = descending_order(scores[rows, classes])[:most]
    return rows[order], classes[order]


def _top_classes(scores: Array, most: int) -> Array:
    """The best classes of each row, best first."""
    order = descending_order(scores)
    ranked = np.take_along_axis(scores, order[:, : most + 1], 1)
    for row in np.flatnonzero((ranked[:, 1:] == ranked[:, :-1]).any(axis=1) & (most > 1)):
        # LiteRT's partial sort is not stable, so rows with a tie follow its algorithm.
        candidates = [_Candidate(score, index) for index, score in enumerate(scores[row].tolist())]
        heap = candidates[:most]
        heapify(heap)
        for candidate in candidates[most:]:
            if heap[0] < candidate:
                heapreplace(heap, candidate)
        order[row, :most] = [heappop(heap).index for _ in range(len(heap))][::-1]
    return order[:, :most]
