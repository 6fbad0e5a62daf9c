import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import circletool
from tests.support.board_log import run_lines

# All tensors share one place, so a result that is printed late is wrong.
PROGRAM = """#include "board_log.h"
using namespace tflite;
int main() {
  const Buffer none{}, one{{1, 0, 0, 0}}, two{{2, 0, 0, 0}};
  const Tensor computed{0}, first{1}, second{2};
  const Operator add_one{{0, 1}, {2}}, add_two{{2, 3}, {4}};
  const SubGraph graph{{&computed, &first, &computed, &second, &computed}, {&add_one, &add_two}, {0}, {4}};
  const Model model{{&graph}, {&none, &one, &two}};
  int32_t arena[10] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  const TfLiteTensor shared{{arena}, sizeof(arena)};
  TfLiteTensor tensors[] = {shared, {}, shared, {}, shared};
  circletool::BoardLog board_log(&model);
  MicroInterpreter interpreter(&model, tensors, &board_log);
  board_log.Invoke(interpreter);
  interpreter.Invoke();
  interpreter.failing = 1;
  const bool failed = board_log.Invoke(interpreter) == kTfLiteError;
  interpreter.failing = SIZE_MAX;
  board_log.Reset(interpreter);
  board_log.Invoke(interpreter, {2});
  return !failed;
}
"""


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_the_header_prints_each_layer_before_the_next_overwrites_it(cli, tmp_path):
    assert cli("log-header", "-o", tmp_path / "board_log.h").status == 0
    for name in re.findall('#include "(.*)"', circletool.log_header()):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text('#include "fake_micro.h"\n')
    (tmp_path / "main.cc").write_text(PROGRAM)
    flags = ["-std=c++11", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover"]
    subprocess.run(["g++", *flags, "-I.", f"-I{Path(__file__).parent}", "main.cc"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"], text=True)

    b = circletool.Builder("tflite")
    y = b.add(middle := b.add(b.input("x", (10,), "int32"), 1), 2)
    middle.name, y.name = "middle", "y"
    model, x = b.build(y), np.arange(10, dtype=np.int32)
    assert printed.splitlines() == [
        *run_lines(model, {"x": x, "middle": x + 1, "y": x + 3}),
        *run_lines(model, {"x": x + 6, "middle": x + 7}, run=1, status=1),
        *run_lines(model, {"x": x + 9, "middle": x + 10, "y": x + 12}, whole=["middle"]),
    ]
