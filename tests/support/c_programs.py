"""Builds compiled models into one program, and runs it on this machine or on an emulated Cortex-M4."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import circletool
from circletool import compile_to_c

WARNINGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Wdouble-promotion", "-Werror"]
CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"]
SANITIZED = ["-O0", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
needs_emulator = pytest.mark.skipif(
    not (shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm")), reason="needs Arm's gcc and QEMU"
)

# The arena is exactly as large as the header says, and full of garbage, so that the sanitizer sees any stray access.
_DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
{includes}
int main(int count, char **paths) {{
  FILE *in = fopen(paths[count - 2], "rb"), *out = fopen(paths[count - 1], "wb");
  int status;
  void *arena;
  {models}
  return fclose(in) || fclose(out);
}}
"""
_MODEL = """
  arena = memset(malloc({NAME}_ARENA_BYTES), 0x5a, {NAME}_ARENA_BYTES);
  {name}_set_arena(arena);
  for (int run = 0; run < {runs}; run++) {{
    {read}
    if ((status = {name}_invoke())) return printf("{name} gave %d\\n", status), 1;
    {write}
  }}
  free(arena);
"""
_READ = "if (fread({name}_input({i}), 1, {NAME}_INPUT{i}_BYTES, in) != {NAME}_INPUT{i}_BYTES) return 1;"
_WRITE = "fwrite({name}_output({i}), 1, {NAME}_OUTPUT{i}_BYTES, out);"


@dataclass
class Case:
    """A model, with the inputs of successive runs. The outputs default to the NumPy kernels'."""

    title: str
    model: circletool.Model
    runs: list
    numerics: str = "micro"
    outputs: list | None = None
    atol: float = 1e-5
    rtol: float = 1e-4

    def expected(self):
        if self.outputs is not None:
            return self.outputs
        interpreter = circletool.Interpreter(self.model, self.numerics, backend="numpy")
        return [interpreter.run(*inputs) for inputs in self.runs]


def execute(command):
    finished = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, (finished.stdout + finished.stderr)[:4000]
    return finished.stdout


def check_cases(cases, folder: Path, cpu="generic", board: Path | None = None, flags=None):
    """`board` is the folder of the emulator's scripts. Without it the program runs here, under the sanitizers."""
    names = [f"m{index}" for index in range(len(cases))]
    for case, name in zip(cases, names, strict=True):
        compile_to_c(case.model, name, cpu=cpu, numerics=case.numerics).save(folder)
    includes = "".join(f'#include "{name}.h"\n' for name in names)
    (folder / "main.c").write_text(_DRIVER.format(includes=includes, models="".join(map(_driven, names, cases))))
    inputs, outputs, program = folder / "inputs", folder / "outputs", folder / "program"
    inputs.write_bytes(b"".join(np.asarray(x).tobytes() for case in cases for run in case.runs for x in run))
    main, *sources = [folder / f"{name}.c" for name in ("main", *names)]
    if board:
        # The start-up file is not strict C99, so only the models get the warnings.
        objects = [source.with_suffix(".o") for source in sources]
        for source, built in zip(sources, objects, strict=True):
            execute(["arm-none-eabi-gcc", *CORTEX_M4, *(flags or ["-O2"]), *WARNINGS, "-c", source, "-o", built])
        execute([board / "cc.sh", "m4", "-O1", main, *objects, "-o", program])
        execute([board / "run.sh", "m4", program, inputs, outputs])
    else:
        execute(["gcc", *WARNINGS, *(flags or SANITIZED), main, *sources, "-o", program, "-lm"])
        execute([program, inputs, outputs])
    with outputs.open("rb") as file:
        for case in cases:
            _compare(file, case)
        assert not file.read()


def _driven(name, case):
    def lines(template, tensors):
        return "\n    ".join(template.format(name=name, NAME=name.upper(), i=i) for i in range(len(tensors)))

    read, write = lines(_READ, case.model.main.inputs), lines(_WRITE, case.model.main.outputs)
    return _MODEL.format(name=name, NAME=name.upper(), runs=len(case.runs), read=read, write=write)


def _compare(file, case):
    for run, outputs in enumerate(case.expected()):
        for want in outputs:
            got, where = np.frombuffer(file.read(want.nbytes), want.dtype), f"{case.title}, {case.numerics}, run {run}"
            if want.dtype.kind == "f":
                np.testing.assert_allclose(got, want.ravel(), case.rtol, case.atol, err_msg=where)
            else:
                np.testing.assert_array_equal(got, want.ravel(), err_msg=where)
