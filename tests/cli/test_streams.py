import json
import wave
from pathlib import Path

import numpy as np
import pytest

from circletool import Builder, compare, load


@pytest.fixture(autouse=True)
def _models(tmp_path, monkeypatch):
    """total.circle adds each input to a variable; copy.circle passes four int16 values through."""
    monkeypatch.chdir(tmp_path)
    b = Builder()
    x, handle = b.input("x", (1, 2)), b.var_handle(shared_name="total")
    b.call_once(
        init_subgraph_index=b.subgraph(
            lambda: b.assign_variable(b.var_handle(shared_name="total"), np.zeros((1, 2), "f4"))
        )
    )
    total = b.add(b.read_variable(handle, dtype="float32", shape=(1, 2)), x)
    b.assign_variable(handle, total)
    b.build(total).save("total.circle")
    b = Builder()
    b.build(b.reshape(b.input("x", (1, 4), "int16"), [4])).save("copy.circle")


def test_a_stream_keeps_state_across_chunks_and_a_batch_warns_that_it_does_not(cli):
    np.save("xs.npy", xs := np.float32(np.arange(2200).reshape(1100, 1, 2) % 7))
    assert cli("run", "total.circle", "--stream", "-i", "xs.npy", "-o", "y.npy").err == ""
    np.testing.assert_array_equal(np.load("y.npy"), xs.cumsum(0), strict=True)
    assert "--stream carries it over" in cli("run", "total.circle", "--batch", "-i", "xs.npy", "-o", "y.npy").err
    np.testing.assert_array_equal(np.load("y.npy"), xs)
    assert cli("run", "copy.circle", "--batch", "-i", "[[1,2,3,4]]").err == ""


@pytest.mark.parametrize("source", ["a.wav", "a.npy", "a.csv", "a.raw", "a.pcm"])
@pytest.mark.parametrize("mode", ["--stream", "--batch"])
def test_a_signal_is_cut_into_windows(cli, source, mode):
    np.save("a.npy", (signal := np.arange(5, 16, dtype=np.int16))[None])
    np.savetxt("a.csv", signal, "%d")
    signal.tofile("a.raw")
    signal.tofile("a.pcm")
    with wave.open("a.wav", "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes(signal.tobytes())
    finished = cli("run", "copy.circle", mode, "-i", source, "--hop", 3)
    assert (finished.out, finished.err) == ("0: 5, 6, 7, 8\n1: 8, 9, 10, 11\n2: 11, 12, 13, 14\n", "")


@pytest.mark.parametrize(
    ("model", "size", "cause"), [("copy", 9, "not a whole number of 16-bit"), ("total", 16, "of an int16 input")]
)
def test_a_raw_signal_must_be_16_bit_pcm(cli, model, size, cause):
    Path("a.raw").write_bytes(bytes(size))
    finished = cli("run", f"{model}.circle", "--stream", "-i", "a.raw", "--hop", 1)
    assert (finished.status, cause in finished.err) == (2, True)


def test_the_header_of_another_kind_of_recording_does_not_run_in_silence(cli):
    Path("a.au").write_bytes(b".snd" + bytes(36))
    assert "all of it is read as samples" in cli("run", "copy.circle", "--stream", "-i", "a.au", "--hop", 4).err


def test_an_array_fits_a_flat_input_of_its_size(cli):
    np.save("f.npy", np.int16([[[1, 2]], [[3, 4]]]))
    assert json.loads(cli("run", "copy.circle", "-i", "f.npy", "--json").out)["outputs"][0]["values"] == [1, 2, 3, 4]


def test_a_stream_is_saved_as_csv_and_plotted(cli):
    Path("labels.txt").write_text("_up\n$a,b$")
    command = ("run", "total.circle", "--stream", "-i", "[[0.1, 1], [0, 2]]", "--labels", "labels.txt")
    assert cli(*command, "-o", "y.csv", "--plot", "y.svg").status == 0
    assert Path("y.csv").read_text() == 'index,output0[_up],"output0[$a,b$]"\n0,0.1,1.0\n1,0.1,3.0\n'
    assert all(f">{name}<" in Path("y.svg").read_text() for name in ("_up", "$a,b$"))
    assert cli("run", "total.circle", "--stream", "-i", "y.csv").out == "0: 0.1, 1.0\n1: 0.2, 4.0\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--stream", "--batch"), "choose one"),
        (("--hop", 2), "--hop needs --stream"),
        (("--stream", "--hop", 2), "it holds 3 time steps, but one window"),
        (("--stream", "--trace", "t.npz"), "--stream does not go with --trace"),
        (("--plot", "p.png"), "add --stream"),
        (("--stream", "--plot", "p.gif"), "must be .png or .svg"),
    ],
)
def test_a_mistake_is_one_line(cli, options, cause):
    finished = cli("run", "copy.circle", "-i", "1,2,3", *options)
    assert (finished.status, finished.out, finished.err.count("\n")) == (2, "", 1)
    assert cause in finished.err


def test_compare_keeps_state_on_both_sides(cli):
    np.save("xs.npy", xs := np.float32([[[1, 2]], [[3, 4]], [[5, 6]]]))
    np.savez("board.npz", input0=xs, output0=xs.cumsum(0))
    command = ("compare", "total.circle", "--against")
    assert cli(*command, "board.npz", "--stream").status == 0
    assert cli(*command, "litert", "--stream", "-i", "xs.npy").status == 0
    finished = cli(*command, "board.npz", "--batch")
    assert (finished.status, "--stream" in finished.err) == (1, True)
    assert cli(*command, "litert", "--batch", "-i", "xs.npy").status == 0


def test_compare_finds_the_sample_at_which_a_stream_goes_wrong():
    xs = np.float32([[[1, 2]], [[3, 4]], [[5, 6]]])
    totals = xs.cumsum(0)
    totals[2] = xs[2]
    assert compare(load("total.circle"), {"output0": totals}, [xs], stream=True).first_difference.sample == 2


@pytest.mark.parametrize("mode", ["--stream", "--batch"])
def test_a_faulty_sample_has_its_number_in_the_data_set(cli, mode):
    b = Builder()
    b.build(b.gather([1.0, 2.0], b.input("index", (1,), "int32"))).save("lookup.circle")
    np.save("indices.npy", np.int32([[0]] * 1030 + [[2]]))
    assert "lookup.circle: sample 1030: " in cli("run", "lookup.circle", mode, "-i", "indices.npy").err


@pytest.mark.corpus
@pytest.mark.parametrize(("word", "index"), [("silence", 0), ("yes", 2)])
def test_a_recording_becomes_a_word(cli, shared, word, index):
    preprocessor = shared / "corpus-more/tflm-signal/audio_preprocessor_int8/model.tflite"
    recording = shared / f"samples/audio/{word}_1000ms.wav"
    assert cli("run", preprocessor, "--stream", "-i", recording, "--hop", 320, "-o", "f.npy").err == ""
    finished = cli("run", shared / "corpus/tflm-models/micro_speech_quantized/model.tflite", "-i", "f.npy", "--json")
    assert np.argmax(json.loads(finished.out)["outputs"][0]["values"]) == index
