import shutil
import subprocess

import pytest

import circletool
from circletool import DType, Graph, Model, Operator, Tensor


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


def with_variables(*names):
    handles = [Operator("VAR_HANDLE", [], [Tensor("", DType.RESOURCE, ())], {"shared_name": name}) for name in names]
    return Model("tflite", [Graph(operators=handles)])


def test_it_says_how_many_resource_variables_the_interpreter_needs():
    header = circletool.op_resolver(with_variables("a", "b", "a"))
    assert "MicroResourceVariables::Create(allocator, kNumberResourceVariables);" in header
    assert "constexpr int kNumberResourceVariables = 2;" in header
    assert "ResourceVariables" not in circletool.op_resolver(using("ADD"))


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_two_named_models_fit_in_one_program(cli, tmp_path):
    stub = tmp_path / "tensorflow/lite/micro/micro_mutable_op_resolver.h"
    stub.parent.mkdir(parents=True)
    stub.write_text(
        "#pragma once\nnamespace tflite { template <int> struct MicroMutableOpResolver { void AddAbs() {} }; }"
    )
    sizes = []
    for name, suffix, shape in ("kws", ".cc", (1,)), ("int", ".c", (1,) * 9):
        (folder := tmp_path / name).mkdir()
        builder = circletool.Builder("tflite")
        model = builder.build(builder.abs(builder.input("x", shape)))
        model.save(source := folder / f"model{suffix}", name=name)
        assert cli("verify", source, "--resolver", folder / "resolver.h", "--name", name).status == 0
        sizes.append(len(model.to_bytes()))
    includes = "".join(f'#include "{name}/{file}.h"\n' for name in ("kws", "int") for file in ("model", "resolver"))
    (tmp_path / "main.cc").write_text(
        f"{includes}#include <cstdio>\nint main() {{ get_kws_resolver(); get_int_resolver();"
        ' std::printf("%u %u %c%c", g_kws_len, g_int_len, g_kws[4], g_int[5]); }'
    )
    command = ["g++", "-I.", "-Wall", "-Werror", "main.cc", "kws/model.cc", "-xc", "int/model.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"], text=True) == f"{sizes[0]} {sizes[1]} TF"


@pytest.mark.parametrize("name", ["", "a b", "a-b", "é", "a__b", "x(); //", "a\n"])
def test_a_name_that_c_cannot_spell_is_refused(name, tmp_path):
    with pytest.raises(circletool.InputError, match="letters and digits"):
        circletool.op_resolver(using("ABS"), name)
    with pytest.raises(circletool.InputError, match="letters and digits"):
        using("ABS").save(tmp_path / "model.cc", name=name)
    assert not list(tmp_path.iterdir())
