import json
from pathlib import Path

from circletool import Builder

EDGES = Path(__file__).parents[2] / "examples/edges.tflite"


def test_every_operator_is_timed_and_counted(cli):
    document = json.loads(cli("bench", EDGES, "--seconds", 0.01, "--json").out)
    # Both convolutions give 6 x 6 x 4 values from 9 taps, and the last layer 3 from 4.
    assert [(entry["index"], entry["macs"]) for entry in document["operators"]] == list(
        enumerate([1296, 1296, 0, 12, 0])
    )
    assert 0 < document["fastest_seconds"] <= document["median_seconds"]
    assert document["samples_per_second"] > 0


def test_a_model_without_inputs_has_no_throughput(cli, tmp_path):
    b = Builder()
    b.build(b.neg(b.constant([1.0]))).save(tmp_path / "constant.circle")
    finished = cli("bench", tmp_path / "constant.circle", "--seconds", 0.01)
    assert (finished.status, "latency" in finished.out, "throughput" in finished.out) == (0, True, False)


def test_the_time_must_be_positive(cli):
    finished = cli("bench", EDGES, "--seconds", 0)
    assert (finished.status, "must be positive" in finished.err) == (2, True)
