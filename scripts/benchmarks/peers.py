"""The runtimes that we are timed against, each on one thread. A call sets the input, runs, and takes the output."""

from collections.abc import Callable

from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

from circletool.ir import Array

_RESOLVERS = {
    "reference": OpResolverType.BUILTIN_REF,
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "XNNPACK": OpResolverType.AUTO,
}
PEERS = ("micro", *_RESOLVERS)


def peer(name: str, model_bytes: bytes) -> Callable[[Array], Array]:
    return _micro(model_bytes) if name == "micro" else _litert(model_bytes, _RESOLVERS[name])


def _micro(model_bytes: bytes) -> Callable[[Array], Array]:
    interpreter = runtime.Interpreter.from_bytes(model_bytes, arena_size=2**26)

    def run(x: Array) -> Array:
        interpreter.set_input(x, 0)
        interpreter.invoke()
        return interpreter.get_output(0)

    return run


def _litert(model_bytes: bytes, resolver: OpResolverType) -> Callable[[Array], Array]:
    interpreter = Interpreter(model_content=model_bytes, num_threads=1, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    source, result = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

    def run(x: Array) -> Array:
        interpreter.set_tensor(source, x)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    return run
