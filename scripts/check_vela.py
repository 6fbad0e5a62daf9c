"""Compile models with Arm's Vela, and check that its fresh output passes `verify` and survives saving."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import circletool
from circletool import Builder, Model, Quantization, UnsupportedError

EXAMPLE = Path(__file__).parent.parent / "examples/edges.tflite"
CONFIGURATIONS = {
    "Ethos-U55": "--accelerator-config ethos-u55-128",
    "Ethos-U65 with dedicated SRAM": "--accelerator-config ethos-u65-256 --config Arm/vela.ini "
    "--system-config Ethos_U65_High_End --memory-mode Dedicated_Sram",
    "Ethos-U85": "--accelerator-config ethos-u85-256",
}


def split_by_a_cpu_operator() -> Model:
    """Two parts for the NPU, around a float operator that stays on the CPU."""
    b, scale = Builder("tflite"), Quantization(0.05, 0)
    x = b.max_pool_2d(b.input("x", (1, 8, 8, 4), "int8", scale), filter_height=2, filter_width=2)
    x = b.quantize(b.sin(b.dequantize(x)), dtype="int8", quantization=scale)
    return b.build(b.add(x, b.constant(np.int8([1, 2, 3, 4]), quantization=scale), quantization=scale))


def faults(compiled: Model) -> Iterator[str]:
    if all(operator.kind != "CUSTOM:ethos-u" for operator in compiled.main.operators):
        yield "Vela left everything on the CPU"
    yield from (str(finding) for finding in circletool.verify(compiled) if finding.code != "unsupported")
    yield from map(str, circletool.diff(compiled, circletool.load(compiled.to_bytes()), strict=True))
    try:
        circletool.extract(compiled, [0])
    except UnsupportedError:
        return
    yield "an edit dropped the memory plan that the command stream relies on"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vela", type=Path, help="the program, from an environment with ethos-u-vela")
    vela, failed = parser.parse_args().vela, False
    with tempfile.TemporaryDirectory() as folder:
        split_by_a_cpu_operator().save(split := Path(folder, "split.tflite"))
        for source in (EXAMPLE, split):
            for name, options in CONFIGURATIONS.items():
                command = [str(vela), str(source), "--output-dir", folder, *options.split()]
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT)
                found = list(faults(circletool.load(Path(folder, f"{source.stem}_vela.tflite"))))
                print(f"{source.name} for {name}: {'; '.join(found) or 'passed'}")
                failed |= bool(found)
    sys.exit(failed)


if __name__ == "__main__":
    main()
