import numpy as np
import pytest

from circletool import InvalidModelError
from tests.support.models import run_one
from tests.support.moved_values import assert_gives

# The second box overlaps the first by a half; the third is apart.
BOXES = np.float32([[0, 0, 2, 2], [0, 0, 1, 2], [4, 4, 6, 6]])
ANCHORS = np.float32([[1, 1, 2, 2], [0.5, 1, 1, 2], [5, 5, 2, 2]])
SCORES = np.float32([0.75, 0.5, 0.25])


@pytest.mark.parametrize(("iou", "want"), [(0.5, ([0, 2, 0, 0], 2)), (0.6, ([0, 1, 2, 0], 3))])
def test_an_overlap_at_the_threshold_suppresses(iou, want):
    assert_gives(want, "NON_MAX_SUPPRESSION_V4", BOXES, SCORES, 4, iou, 0.0)


def test_soft_suppression_lowers_scores():
    indices, scores, _ = run_one("NON_MAX_SUPPRESSION_V5", BOXES, SCORES, 3, 1.0, 0.0, 0.125)
    assert indices.tolist() == [0, 2, 1]
    np.testing.assert_allclose(scores, [0.75, 0.25, 0.5 / np.e], rtol=1e-6)


def test_a_box_without_area_is_chosen_once():
    assert_gives(([0, 1, 2], 3), "NON_MAX_SUPPRESSION_V4", np.zeros((3, 4), np.float32), SCORES, 3, 0.5, 0.0)


def detect(scores, num_classes, **options):
    operands = np.zeros((1, 3, 4), np.float32), np.float32([scores]), ANCHORS
    options = {"max_detections": 3, "nms_iou_threshold": 0.4, "nms_score_threshold": 0.1} | options
    return [x[0] for x in run_one("CUSTOM:TFLite_Detection_PostProcess", *operands, num_classes=num_classes, **options)]


@pytest.mark.parametrize(
    ("options", "rows", "classes", "scores", "count"),
    [
        pytest.param({}, [0, 2], [0, 1, 0], [0.75, 0.25, 0], 2, id="unused-slots-are-zero"),
        pytest.param({"use_regular_nms": True}, [0, 1, 2], [0, 1, 1], [0.75, 0.5, 0.25], 3, id="class-by-class"),
        pytest.param(
            {"max_detections": 2, "max_classes_per_detection": 2},
            [0, 0, 2, 2],
            [0, 1, 1, 0],
            [0.75, 0, 0.25, 0],
            2,
            id="two-classes-each",
        ),
    ],
)
def test_detection_postprocess(options, rows, classes, scores, count):
    boxes, *rest = detect([[1, 0.75, 0], [1, 0, 0.5], [1, 0, 0.25]], 2, **options)
    assert boxes.tolist() == BOXES[rows].tolist() + [[0] * 4] * (len(scores) - len(rows))
    assert [x.tolist() for x in rest] == [classes, scores, count]


@pytest.mark.parametrize(("numerics", "want"), [("micro", [0.75, 0.25, 0, 0]), ("litert", [0.75, 0, 0.25, 0])])
def test_more_slots_than_classes(numerics, want):
    scores = detect(SCORES[:, None], 1, max_detections=2, max_classes_per_detection=2, numerics=numerics)[2]
    assert scores.tolist() == want


def test_detection_postprocess_needs_a_score_for_each_class():
    with pytest.raises(InvalidModelError, match=r"scores must have shape \[1, 3, 4\]"):
        detect(SCORES[:, None], 4)
