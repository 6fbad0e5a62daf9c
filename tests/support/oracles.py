"""Outside runtimes. They can abort or hang, so a server process forks a child for each model."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np

_SECONDS = 20
_UNUSED_BY_MICRO = (
    "tensorflow.python.platform",
    "tensorflow.python.util",
    "tflite_micro.tensorflow.lite.micro.compression",
    "tflite_micro.python.tflite_micro.postinstall_check",
)
"""Older wheels import these, and with them TensorFlow, although their interpreter needs none of them."""


class OracleRefusedError(Exception):
    """The runtime raised, aborted or hung."""


def run_oracle(name, model, *steps, **options):
    """For each step's input arrays, the outputs of "micro", "litert" (its reference kernels), "xnnpack" or "onert"."""
    server = _server(name)
    model_bytes = model.to_bytes("circle" if name == "onert" else "tflite")
    if name == "micro":
        options["outputs"] = len(model.main.outputs)
    pickle.dump((model_bytes, steps, options), server.stdin)
    server.stdin.flush()
    answer = pickle.load(server.stdout)
    if isinstance(answer, str):
        raise OracleRefusedError(f"{name}: {answer}")
    return answer


@cache
def _server(name):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", __file__, name]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    atexit.register(server.communicate)
    return server


def _micro():
    sys.modules.update(dict.fromkeys(_UNUSED_BY_MICRO, Mock()))
    from tflite_micro.python.tflite_micro import runtime

    def run(model_bytes, steps, outputs, arena_size=2**24, arena=False, layers=None):
        """With `arena`, the first item is the report on allocations. `layers` are tensor indices, given for outputs."""
        configs = runtime.InterpreterConfig
        config = configs.kPreserveAllTensors if layers else configs.kAllocationRecording
        interpreter = runtime.Interpreter.from_bytes(model_bytes, arena_size=arena_size, intrepreter_config=config)
        if arena:
            interpreter.print_allocations()
            yield os.pread(2, 2**16, 0).decode()
        for arrays in steps:
            for position, array in enumerate(arrays):
                interpreter.set_input(array, position)
            interpreter.invoke()
            if layers:
                yield [np.array(interpreter.GetTensor(index, 0)["tensor_data"]) for index in layers]
            else:
                yield [np.array(interpreter.get_output(position)) for position in range(outputs)]

    return run


def _litert(resolver="BUILTIN_REF"):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    def run(model_bytes, steps):
        interpreter = Interpreter(model_content=model_bytes, experimental_op_resolver_type=OpResolverType[resolver])
        interpreter.allocate_tensors()
        for arrays in steps:
            for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
                if tuple(details["shape"]) != array.shape:
                    interpreter.resize_tensor_input(details["index"], array.shape)
                    interpreter.allocate_tensors()
            for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
                interpreter.set_tensor(details["index"], array)
            interpreter.invoke()
            yield [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]

    return run


def _onert():
    from onert import infer

    def run(model_bytes, steps):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.circle")
            path.write_bytes(model_bytes)
            session = infer.session(str(path), "cpu")
            for arrays in steps:
                yield [np.array(array) for array in session.infer(list(arrays))]

    return run


def _answer(run, model_bytes, steps, options):
    with tempfile.TemporaryFile() as result, tempfile.TemporaryFile() as log:
        if (child := os.fork()) == 0:
            signal.alarm(_SECONDS)
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
            try:
                pickle.dump(list(run(model_bytes, steps, **options)), result)
                result.flush()
                os._exit(0)
            except Exception as error:  # noqa: BLE001 - whatever the runtime raises is its refusal
                os.write(2, str(error).encode())
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        result.seek(0)
        log.seek(0)
        return f"exit {status}: {log.read().decode(errors='replace')[-400:]}" if status else pickle.load(result)


def _serve(name):
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    run = {"micro": _micro, "litert": _litert, "xnnpack": partial(_litert, "AUTO"), "onert": _onert}[name]()
    while sys.stdin.buffer.peek(1):
        pickle.dump(_answer(run, *pickle.load(sys.stdin.buffer)), replies)
        replies.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
