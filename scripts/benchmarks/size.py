"""Start-up, and how time and memory grow with a model."""

import compileall
import io
import subprocess
import sys
import tempfile
import tracemalloc
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks import networks
from benchmarks.timing import in_turns

import circletool
from circletool.cli import main
from circletool.ir.copying import copy_network
from circletool.ir.edits import GraphIndex
from circletool.transforms.extract import Extractor

_PEAK_OF_A_CHILD = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def size(example: Path, seconds: float) -> None:
    print("| Measure | Result |\n|---|--:|")
    _start_up(example, seconds)
    _operator_count(seconds)
    _edit_count(seconds)
    _optimizing(seconds)
    _live_memory()
    with tempfile.TemporaryDirectory() as scratch:
        _testgen(Path(scratch), seconds)
        _rewriting_memory(Path(scratch))
        _running_memory(Path(scratch))
        _tables(Path(scratch))
        _large_files(Path(scratch, "large.tflite"))


def _python(*arguments: object) -> str:
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def _start_up(example: Path, seconds: float) -> None:
    # As pip does on installing, and has done for the libraries.
    compileall.compile_dir(Path(circletool.__file__).parent, quiet=1)
    dump, imports = (
        partial(_python, "-m", "circletool", "dump", example),
        partial(_python, "-c", "import numpy, typer, rich"),
    )
    times = in_turns({"dump": dump, "imports": imports}, seconds)
    print(f"| `dump` of a small model / importing numpy, typer and rich | {times['dump'] / times['imports']:.2f} |")


def _operator_count(seconds: float) -> None:
    models = {"few": networks.chain(2000, 4), "many": networks.chain(20_000, 4)}
    stages = {
        "load": {name: partial(circletool.load, model.to_bytes()) for name, model in models.items()},
        "prepare": {name: partial(circletool.Interpreter, model) for name, model in models.items()},
        "save": {name: model.to_bytes for name, model in models.items()},
    }
    for stage, contenders in stages.items():
        times = in_turns(contenders, seconds)
        print(
            f"| Time to {stage} 20,000 operators / 2,000 | {times['many'] / times['few']:.1f} ({times['many']:.1f} s) |"
        )


def _edit_count(seconds: float) -> None:
    models = {"few": networks.chain(200, 4), "many": networks.chain(2000, 4)}
    jobs = {"`Editor.replace`": _edit_each, "`GraphIndex` rewrite": _rewrite_each, "`Extractor` cut": _extract_each}
    for name, job in jobs.items():
        few, many = in_turns({key: partial(job, model) for key, model in models.items()}, seconds).values()
        print(f"| {name} of each of 2,000 operators / 200 | {many / few:.1f} ({many:.2f} s) |")


def _optimizing(seconds: float) -> None:
    jobs = {str(blocks): partial(circletool.optimize, networks.unfused(blocks)) for blocks in (40, 400)}
    few, many = in_turns(jobs, seconds).values()
    print(f"| `optimize` of 2,000 operators / 200 | {many / few:.1f} ({many:.1f} s) |")


def _edit_each(model: circletool.Model) -> None:
    editor = circletool.Editor(model)
    for operator in editor.operators:
        editor.replace(operator, editor.sub(*operator.inputs))
    editor.build()


def _rewrite_each(model: circletool.Model) -> None:
    copy = copy_network(model)
    index = GraphIndex(copy, copy.main)
    for old in list(copy.main.operators):
        output = replace(old.outputs[0])
        index.insert(replace(old, kind="SUB", outputs=[output]), before=old)
        index.replace_uses(old.outputs[0], output)
        index.erase(old)


def _extract_each(model: circletool.Model) -> None:
    extractor = Extractor(model)
    for index in range(len(model.main.operators)):
        extractor.operators([index])


def _live_memory() -> None:
    interpreter, x = circletool.Interpreter(networks.chain(200, 2**20)), np.zeros((1, 2**20), np.float32)
    tracemalloc.start()
    interpreter.run(x)
    print(
        f"| Peak memory of 200 chained operators / one tensor | {tracemalloc.get_traced_memory()[1] / x.nbytes:.1f} |"
    )
    tracemalloc.stop()


def _testgen(folder: Path, seconds: float) -> None:
    """In this process, so that start-up does not flatter the ratio."""

    def generate(path: Path) -> None:
        with redirect_stdout(io.StringIO()), suppress(SystemExit):
            main(["testgen", str(path), "-o", str(path.with_suffix("")), "--per-operator"])

    paths = {count: folder / f"chain{count}.tflite" for count in (60, 600)}
    for count, path in paths.items():
        networks.chain(count, 4).save(path)
    few, many = in_turns({path.stem: partial(generate, path) for path in paths.values()}, seconds).values()
    assert all(len(list(path.with_suffix("").glob("*.h"))) == count for count, path in paths.items())
    print(f"| `testgen --per-operator` of 600 operators / 60 | {many / few:.1f} ({many:.1f} s) |")


def _rewriting_memory(folder: Path) -> None:
    networks.heavy(2).save(path := folder / "heavy.tflite")
    commands = {
        "`convert`": ["convert", path, folder / "heavy.circle"],
        "`extract` of every operator": ["extract", path, "--ops", "0-1", "-o", folder / "heavy.circle"],
        "`convert` in place": ["convert", path, path],
    }
    for name, arguments in commands.items():
        print(f"| Peak memory of {name}, on a file of {path.stat().st_size / 1e6:.0f} MB | {_peak(*arguments)} |")


def _running_memory(folder: Path) -> None:
    networks.heavy_int8(8).save(path := folder / "heavy.tflite")
    for command, shape in (("run", (1, 8192)), ("run --batch", (64, 1, 8192))):
        np.save(folder / "x.npy", np.ones(shape, np.int8))
        peak = _peak(*command.split(), path, "-i", folder / "x.npy", "-o", folder / "y.npy")
        print(f"| Peak memory of `{command}`, on an int8 model of {path.stat().st_size / 1e6:.0f} MB | {peak} |")


def _tables(folder: Path) -> None:
    """Short rows cost the most for each byte of text."""
    networks.chain(1, 8).save(model := folder / "rows.tflite")
    block = io.StringIO()
    np.savetxt(block, np.random.default_rng(0).normal(size=(1000, 8)), "%.4f", ",")
    for megabytes in (3, 30):
        (table := folder / "rows.csv").write_text(block.getvalue() * round(megabytes * 1e6 / block.tell()))
        peak = _peak("run", model, "--batch", "-i", table, "-o", folder / "rows.npy")
        print(f"| Peak memory of `run --batch` on a CSV of {megabytes} MB, with 8 floats in a row | {peak} |")


def _peak(*arguments: object) -> str:
    """The peak resident memory of a command."""
    kibibytes = int(_python("-c", _PEAK_OF_A_CHILD, sys.executable, "-m", "circletool", *arguments))
    return f"{kibibytes * 1024 / 1e6:.0f} MB"


def _large_files(path: Path) -> None:
    networks.heavy(4).save(path)
    print(f"| Peak memory of `dump` on a file of {path.stat().st_size / 1e9:.2f} GB | {_peak('dump', path)} |")
    networks.heavy(layers := 9).save(path)
    (y,) = circletool.Interpreter(circletool.load(path)).run(np.ones((1, 8192), np.float32))
    np.testing.assert_array_equal(y, 8192.0**layers)
    print(f"| A file of {path.stat().st_size / 1e9:.2f} GB saves, loads and runs | yes |")
