"""Choosing a back end, and what the threads of a batch share."""

import threading
import tracemalloc

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from circletool import Builder, InputError, Interpreter, Quantization, UnsupportedError
from circletool.backends.native import instruction_sets
from circletool.runtime import threads


@pytest.fixture
def model():
    b = Builder()
    return b.build(b.sin(b.relu(b.input("x", (2,)))))


def test_the_environment_sets_the_default_and_the_argument_wins(model, monkeypatch):
    monkeypatch.setenv("CIRCLETOOL_BACKEND", "NumPy")
    assert Interpreter(model).backend == "numpy"
    assert Interpreter(model, backend="auto").backend == (
        "native" if set(instruction_sets.available()) - {"portable"} else "numpy"
    )
    monkeypatch.setenv("CIRCLETOOL_BACKEND", "gpu")
    with pytest.raises(InputError, match="CIRCLETOOL_BACKEND must be auto or native or numpy, not 'gpu'"):
        Interpreter(model)


def test_without_the_kernels_numpy_runs_and_native_is_an_error(model, monkeypatch, cli):
    monkeypatch.delenv("CIRCLETOOL_BACKEND", raising=False)
    monkeypatch.setattr(instruction_sets, "available", dict)
    assert Interpreter(model).backend == "numpy"
    assert "back end: numpy" in cli("--version").out
    with pytest.raises(UnsupportedError, match="native kernels were not built"):
        Interpreter(model, backend="native")


@pytest.mark.skipif(not instruction_sets.available(), reason="the native kernels were not built")
def test_the_portable_kernels_run_only_on_request(model, monkeypatch):
    portable = {"portable": instruction_sets.available()["portable"]}
    monkeypatch.setattr(instruction_sets, "available", lambda: portable)
    monkeypatch.delenv("CIRCLETOOL_INSTRUCTION_SET", raising=False)
    assert [Interpreter(model, backend=name).backend for name in ("auto", "native")] == ["numpy", "native"]
    monkeypatch.setenv("CIRCLETOOL_INSTRUCTION_SET", "portable")
    assert Interpreter(model, backend="auto").backend == "native"


@pytest.mark.parametrize("backend", ["numpy", "auto"])
def test_a_batch_shares_the_packed_weights(backend):
    b = Builder()
    weights = b.constant(np.ones((5000, 2000), np.int8), quantization=Quantization(1.0))
    y = b.fully_connected(b.input("x", (1, 2000), "int8", Quantization(1.0)), weights, quantization=Quantization(100.0))
    interpreter = Interpreter(b.build(y), backend=backend)
    tracemalloc.start()
    (results,) = interpreter.run_batch(np.ones((4, 1, 2000), np.int8), threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (results == 20).all()
    assert peak < weights.data.size


def test_overlapping_batches_leave_the_threads_of_blas_as_they_were(model):
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))
    samples = np.zeros((2000, 2), np.float32)

    def second():
        first_began.wait()
        Interpreter(model).run_batch(samples, threads=2, progress=lambda _: (second_began.set(), first_ended.wait()))

    with threadpool_limits(2):
        before, thread = threadpool_info(), threading.Thread(target=second)
        thread.start()
        Interpreter(model).run_batch(samples, threads=2, progress=lambda _: (first_began.set(), second_began.wait()))
        first_ended.set()
        thread.join()
        assert threadpool_info() == before


def test_batches_use_all_cores_where_no_blas_is_found(monkeypatch):
    monkeypatch.setattr(threads._blas(), "info", list)
    monkeypatch.setattr("os.cpu_count", lambda: 6)
    assert threads.default_threads() == 6
