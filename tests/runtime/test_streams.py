import pickle

import numpy as np
import pytest

import circletool
from tests.differential.compare import all_cases, draw_case


def assert_stream_equals_runs(model, arrays, cut):
    one, other = circletool.Interpreter(model), circletool.Interpreter(model)
    singles = [one.run(*sample) for sample in zip(*arrays, strict=True)]
    first = other.run_stream(*(array[:cut] for array in arrays))
    rest = pickle.loads(pickle.dumps(other)).run_stream(*(array[cut:] for array in arrays))
    for position, want in enumerate(zip(*singles, strict=True)):
        np.testing.assert_array_equal(np.concatenate([first[position], rest[position]]), np.stack(want), strict=True)


@pytest.mark.parametrize(("kind", "variant"), [case for case in all_cases() if case[0].startswith("CUSTOM:Signal")])
def test_each_signal_operator_streams_as_it_runs(kind, variant):
    for seed in range(4):
        draw, model, _ = draw_case(kind, variant, seed)
        assert_stream_equals_runs(model, [np.stack([feed() for _ in range(9)]) for feed in draw.feeds], 1 + seed)


def test_a_stream_longer_than_a_chunk():
    b = circletool.Builder("tflite")
    frames, valid = b.signal_framer(b.input("x", (4,), "int16"), frame_size=8, frame_step=4)
    spectrum = b.signal_rfft(b.signal_delay(frames, delay_length=3), fft_length=8)
    model = b.build(b.signal_overlap_add(b.signal_irfft(spectrum, fft_length=8), frame_step=4), valid)
    assert_stream_equals_runs(model, [np.random.default_rng(0).integers(-9999, 9999, (1031, 4), np.int16)], 2)


def test_state_that_operators_share_is_run_sample_by_sample():
    b = circletool.Builder("tflite")
    handle = b.var_handle(shared_name="total")
    total = b.add(b.read_variable(handle, dtype="float32", shape=(1,)), b.input("x", (1,)))
    b.assign_variable(handle, total)
    (totals,) = circletool.Interpreter(b.build(total)).run_stream(np.float32([[1], [2], [3]]))
    assert totals.tolist() == [[1], [3], [6]]


def test_a_faulty_sample_is_named_and_leaves_the_state_as_it_was():
    b = circletool.Builder("tflite")
    delayed = b.signal_delay(b.input("x", (1,), "int16"), delay_length=1)
    interpreter = circletool.Interpreter(b.build(b.gather(np.int8([10, 11, 12]), b.cast(delayed, dtype="int32"))))
    interpreter.run(np.int16([2]))
    with pytest.raises(circletool.InputError, match="sample 2"):
        interpreter.run_stream(np.int16([[0], [7], [0], [1]]))
    assert interpreter.run(np.int16([0]))[0].tolist() == [12]
