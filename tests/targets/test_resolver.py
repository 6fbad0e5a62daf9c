import shutil
import subprocess

import pytest

import circletool
from circletool import Graph, Model, Operator


def using(*kinds):
    return Model("tflite", [Graph(operators=[Operator(kind, [], [])]) for kind in kinds])


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("CONV_2D", "AddConv2D"),
        ("L2_POOL_2D", "AddL2Pool2D"),
        ("RELU6", "AddRelu6"),
        ("BATCH_TO_SPACE_ND", "AddBatchToSpaceNd"),
        ("SELECT_V2", "AddSelectV2"),
        ("PADV2", "AddPadV2"),
        ("BATCH_MATMUL", "AddBatchMatMul"),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", "AddUnidirectionalSequenceLSTM"),
        ("CUSTOM:SignalPCAN", "AddPCAN"),
        ("CUSTOM:TFLite_Detection_PostProcess", "AddDetectionPostprocess"),
        ("CUSTOM:ethos-u", "AddEthosU"),
    ],
)
def test_methods(kind, method):
    assert f"  resolver.{method}();\n" in circletool.op_resolver(using(kind))


def test_each_kind_of_every_subgraph_is_added_once():
    header = circletool.op_resolver(using("ADD", "ABS", "ADD"))
    assert "kNumberOperators = 2;" in header
    assert header.count("resolver.Add") == 2


def test_an_operator_that_micro_lacks_is_refused():
    with pytest.raises(circletool.UnsupportedError, match="no kernel for GELU, TILE"):
        circletool.op_resolver(using("TILE", "ADD", "GELU"))


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_a_custom_name_reaches_the_compiled_program_as_it_is(tmp_path):
    name = 'a"); \\ ??/\n*/ é1'
    (tmp_path / "resolver.h").write_text(circletool.op_resolver(using("ABS", f"CUSTOM:{name}")))
    stub = tmp_path / "tensorflow/lite/micro/micro_mutable_op_resolver.h"
    stub.parent.mkdir(parents=True)
    stub.write_text(
        "#include <cstdio>\nstruct TFLMRegistration;\nnamespace tflite { template <int> struct MicroMutableOpResolver {"
        " void AddAbs() {} void AddCustom(const char* name, const TFLMRegistration*) { std::fputs(name, stdout); } }; }"
    )
    (tmp_path / "main.cc").write_text('#include "resolver.h"\nint main() { get_resolver(nullptr); }')
    subprocess.run(["g++", "-I.", "-Wall", "-Werror", "main.cc"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"]) == name.encode()
