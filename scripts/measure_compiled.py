"""Print the tables of docs/compile.md: compiled MLPerf Tiny models on an emulated Cortex-M4, against TFLite Micro.

It needs arm-none-eabi-gcc and qemu-system-arm, and exits with 1 if a geometric mean is below its target.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import circletool


class Cost(NamedTuple):
    instructions: int
    flash: int
    ram: int


# Release builds of TFLite Micro 90b983c2 with CMSIS-NN 4ab83cc3 and only the model's kernels, by gcc 12.2 on QEMU 7.2.
# Flash is code and model, and RAM is the smallest arena that loads.
CMSIS_NN = {
    "kws_ref_model": Cost(7_701_425, 82_736 + 53_696, 22_832),
    "pretrainedResnet_quant": Cost(29_864_924, 77_596 + 98_592, 55_008),
    "vww_96_int8": Cost(24_101_969, 82_736 + 333_472, 100_720),
}
REFERENCE_INSTRUCTIONS = {
    "kws_ref_model": 43_013_041,
    "pretrainedResnet_quant": 107_328_409,
    "vww_96_int8": 100_193_861,
}
TARGETS = {
    "Instructions, CMSIS-NN over `--cpu cortex-m4`": 1.2,
    "Instructions, reference kernels over `--cpu generic`": 2.5,
    "Flash, with CMSIS-NN": 1.8,
    "RAM": 1.25,
}

MAIN = """
#include <stdio.h>
#include "board.h"
#include "net.h"
int main(void) {
  uint32_t count = 0, stack = 0;
#ifndef EMPTY
  uint8_t *input = net_input(0);
  for (uint32_t i = 0, x = 1; i < NET_INPUT0_BYTES; i++) input[i] = (x = x * 1664525 + 1013904223) >> 24;
  stack_paint(), count_start();
  if (net_invoke() || !net_output(0)) return 1;
  count = count_stop(), stack = stack_used();
#endif
  printf("%lu %lu\\n", count, stack);
}
"""


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def build_and_run(files: dict[str, str], board: Path, *flags: str) -> tuple[str, int]:
    """What the program prints, and its bytes of flash."""
    with TemporaryDirectory() as name:
        folder, program = Path(name), Path(name, "program.elf")
        for file, text in {**files, "main.c": MAIN}.items():
            (folder / file).write_text(text)
        output_of(board / "cc.sh", "m4", "-O2", *flags, *folder.glob("*.c"), "-o", program)
        code, data = output_of("arm-none-eabi-size", program).splitlines()[1].split()[:2]
        return output_of(board / "run.sh", "m4", program), int(code) + int(data)


def cost_of(model: circletool.Model, cpu: str, board: Path, empty_flash: int) -> Cost:
    compiled = circletool.compile_to_c(model, cpu=cpu)
    printed, flash = build_and_run(compiled.files, board)
    instructions, stack = map(int, printed.split())
    return Cost(instructions, flash - empty_flash, compiled.arena_bytes + stack)


def print_layers(model: circletool.Model, cpu: str, board: Path) -> None:
    """Each layer is the line after its comment, which this puts between two readings of the counter."""
    files = circletool.compile_to_c(model, cpu=cpu).files
    counted = r'  count_start();\n\2  printf("%9lu  \1\\n", count_stop());\n'
    source = re.sub(r"  /\* (\d+: \w+ -> \S+).*\n((?:  \w+\(&.*\n)+)", counted, files["net.c"])
    printed, _ = build_and_run({**files, "net.c": f'#include <stdio.h>\n#include "board.h"\n{source}'}, board)
    print(*printed.splitlines()[:-1], sep="\n")


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    shared = Path(__file__).parents[2] / "shared"
    parser.add_argument("--corpus", type=Path, default=shared / "corpus", help="it holds mlperf-tiny/")
    parser.add_argument("--board", type=Path, default=shared / "cortex-m", help="it holds cc.sh, run.sh and board.h")
    parser.add_argument("--layers", type=Path, metavar="MODEL", help="print this model's instructions by layer instead")
    parser.add_argument("--cpu", default="cortex-m4", help="for --layers")
    arguments = parser.parse_args()
    if arguments.layers:
        print_layers(circletool.load(arguments.layers), arguments.cpu, arguments.board)
        return
    _, empty_flash = build_and_run({"net.h": ""}, arguments.board, "-DEMPTY")
    ratios = []
    print("| Model | Instructions, `cortex-m4` | Instructions, `generic` | Flash | RAM |\n|---|--:|--:|--:|--:|")
    for name, theirs in CMSIS_NN.items():
        model = circletool.load(arguments.corpus / "mlperf-tiny" / name / "model.tflite")
        dsp, generic = (cost_of(model, cpu, arguments.board, empty_flash) for cpu in ("cortex-m4", "generic"))
        ours = dsp.instructions, generic.instructions, dsp.flash, dsp.ram
        peers = theirs.instructions, REFERENCE_INSTRUCTIONS[name], theirs.flash, theirs.ram
        ratios.append([peer / own for peer, own in zip(peers, ours, strict=True)])
        print_row(name, *(f"{own:,} ({ratio:.2f})" for own, ratio in zip(ours, ratios[-1], strict=True)))
    means = [geometric_mean(column) for column in zip(*ratios, strict=True)]
    print_row("Geometric mean", *(f"({mean:.2f})" for mean in means))
    missed = [
        f"{what}: {mean:.2f}, below {least}"
        for (what, least), mean in zip(TARGETS.items(), means, strict=True)
        if mean < least
    ]
    sys.exit("\n".join(missed) or None)


if __name__ == "__main__":
    main()
