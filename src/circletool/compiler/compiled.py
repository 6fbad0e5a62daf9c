"""`compile_to_c`, and what it returns."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from circletool.compiler.constant_source import ConstantSource
from circletool.compiler.header import header
from circletool.compiler.kernel_source import CPUS, KernelSource
from circletool.compiler.layer_log import LayerLog
from circletool.compiler.memory import lay_out
from circletool.compiler.model_source import ModelSource
from circletool.compiler.schedule import schedule
from circletool.compiler.self_test import SELF_TEST_DECLARATION, self_test_source
from circletool.errors import InputError, UnsupportedError, within_memory
from circletool.formats.c_source.writer import checked_name
from circletool.formats.files import PathLike, read_bytes, replacing
from circletool.formats.overwriting import refuse_overwriting
from circletool.inference.structure import require_sound
from circletool.ir import Network
from circletool.ir.graph import require_network
from circletool.numerics.runtimes import numerics_named
from circletool.runtime.interpreter import Interpreter, require_understood
from circletool.runtime.machine import Machine

_LONGEST_NAME = 64
_LIBRARY_HEADERS = {
    "assert", "complex", "ctype", "errno", "features", "fenv", "float", "inttypes", "iso646", "limits", "locale",
    "math", "setjmp", "signal", "stdalign", "stdarg", "stdatomic", "stdbool", "stddef", "stdint", "stdio", "stdlib",
    "stdnoreturn", "string", "strings", "tgmath", "threads", "time", "uchar", "wchar", "wctype",
}  # fmt: skip
_MOST_BYTES = 2**31 - 1
_BANNER = "/* Written by `circletool compile`"


@dataclass(frozen=True)
class CompiledModel:
    """C source by file name, and the memory that it needs."""

    files: dict[str, str] = field(repr=False)
    arena_bytes: int
    """All RAM but the stack."""
    state_bytes: int
    """The part of the arena that lasts from run to run."""
    constant_bytes: int
    """Weights, biases and tables, which lie in flash."""

    def save(self, folder: PathLike) -> list[Path]:
        """Write all the files or, if one cannot be written, none. Only files that were compiled are replaced."""
        paths = [Path(folder, name) for name in self.files]
        refuse_overwriting(paths, [], makes_folders=True)
        for path in paths:
            if path.is_file() and _BANNER.encode() not in read_bytes(path)[: 2 * len(_BANNER)]:
                raise InputError(f"{path}: `compile` did not write this file; remove it, or choose another name")
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot make the folder: {error.strerror}") from error
        with ExitStack() as drafts:
            for path, text in zip(paths, self.files.values(), strict=True):
                file = drafts.enter_context(replacing(path))
                file.write(text.encode())
                file.flush()
        return paths

    def to_json(self) -> dict[str, Any]:
        sizes = {
            "arena_bytes": self.arena_bytes,
            "state_bytes": self.state_bytes,
            "constant_bytes": self.constant_bytes,
        }
        return {"files": list(self.files), **sizes}


@within_memory
def compile_to_c(
    model: Network,
    name: str = "net",
    *,
    cpu: str = "generic",
    numerics: str = "micro",
    self_test: Sequence[ArrayLike] | None = None,
    log: bool = False,
) -> CompiledModel:
    """Compile the main graph to C99 whose functions begin with `name`.

    `cpu` is "generic" or "cortex-m4". `self_test` has a golden value for each input, and adds `<name>_self_test`.
    With `log`, each run prints its layers for `compare`.
    """
    require_network(model)
    check_arguments(name, cpu)
    _check_model(model)
    machine = Machine(model, numerics_named(numerics))
    plan = schedule(machine, model.main)
    layout = lay_out(plan)
    if layout.arena_bytes > _MOST_BYTES:
        raise UnsupportedError(f"the arena would take {layout.arena_bytes:,} bytes, and C kernels index with 32 bits")
    constants = ConstantSource(KernelSource(cpu.lower()))
    source = ModelSource(name, plan, layout, constants, LayerLog(model, plan) if log else None).text()
    declarations = []
    if self_test is not None:
        source += "\n" + self_test_source(name, Interpreter(model, numerics), self_test, constants)
        declarations.append(SELF_TEST_DECLARATION.format(name=name))
    files = {
        f"{name}.h": header(name, plan, layout, declarations),
        f"{name}.c": source,
        f"{name}_kernels.h": constants.kernels.text(),
        f"{name}_constants.h": constants.text(),
    }
    banner = f"{_BANNER} for the {cpu.lower()} CPU, with the numerics {machine.numerics.name}. */\n"
    texts = {file: banner + text for file, text in files.items()}
    return CompiledModel(texts, layout.arena_bytes, layout.state_bytes, constants.bytes)


def _check_model(model: Network) -> None:
    if model.format == "tosa":
        raise UnsupportedError("a TOSA graph cannot be compiled; convert it to circle or tflite first")
    require_understood(model, model.main)
    for graph in model.reachable(model.main):
        require_sound(model, graph)


def check_arguments(name: str, cpu: str) -> None:
    if not checked_name(name)[0].isalpha() or len(name) > _LONGEST_NAME:
        raise InputError(f"the name must start with a letter and have up to {_LONGEST_NAME} characters, not {name!r}")
    if name.lower() in _LIBRARY_HEADERS:
        raise InputError(f"the name {name!r} would hide the C library's {name.lower()}.h")
    if name.lower().endswith(("_kernels", "_constants")):
        raise InputError(f"the name {name!r} would replace a file of a model named {name.rpartition('_')[0]!r}")
    if str(cpu).lower() not in CPUS:
        raise InputError(f"the CPU must be {' or '.join(CPUS)}, not {cpu!r}; cortex-m4 suits the M7, M33 and M55 too")
