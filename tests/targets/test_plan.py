import json
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest

import circletool
from circletool import CircletoolWarning, DType, Graph, Model, Operator, Tensor
from circletool.formats.circle import offline_plan
from tests.differential.compare import all_cases, draw_case
from tests.support.arena import micro_arena
from tests.support.oracles import OracleRefusedError, run_oracle


def graph_of(sizes, reads):
    """Tensor 0 is the input, and operator k writes tensor k + 1 from the tensors `reads[k]`."""
    tensors = [Tensor(f"t{index}", DType.INT8, (size,)) for index, size in enumerate(sizes)]
    operators = [Operator("ADD", [tensors[i] for i in read], [tensors[k + 1]]) for k, read in enumerate(reads)]
    return Model("tflite", [Graph("", tensors, operators, tensors[:1], tensors[-1:])])


def chain(*sizes):
    return graph_of(sizes, [[k] for k in range(len(sizes) - 1)])


def random_network(seed):
    """Dense layers and sums with long skips, which a runtime can run."""
    rng, builder = np.random.default_rng(seed), circletool.Builder("tflite")
    tensors = [builder.input("x", (1, 12))]
    for _ in range(rng.integers(3, 14)):
        x = tensors[-1] if rng.random() < 0.6 else tensors[rng.integers(len(tensors))]
        if twins := [other for other in tensors if other.shape == x.shape and other is not x and rng.random() < 0.7]:
            tensors.append(builder.add(x, twins[0]))
        else:
            weights = rng.normal(size=(rng.choice([3, 12, 20, 33, 64]), x.shape[1])).astype(np.float32)
            tensors.append(builder.fully_connected(x, weights))
    return builder.build(tensors[-1], tensors[-2]), rng.normal(size=(1, 12)).astype(np.float32)


def looping_network():
    builder = circletool.Builder("tflite")
    count, x = builder.input("count", (1,), "int32"), builder.input("x", (1, 40))
    kept = builder.concatenation(x, x, axis=1)
    condition = builder.subgraph(lambda i, _: builder.less(i, [3]), count, x)

    def step(i, y):
        wide = builder.fully_connected(y, np.linspace(-0.1, 0.2, 2400, dtype=np.float32).reshape(60, 40))
        return [builder.add(i, [1]), builder.fully_connected(builder.abs(wide), np.eye(40, 60, dtype=np.float32))]

    body = builder.subgraph(step, count, x)
    _, y = builder.operator("WHILE", count, builder.neg(x), cond_subgraph_index=condition, body_subgraph_index=body)
    return builder.build(builder.concatenation(y, kept, axis=1))


def with_offsets(model, offsets):
    return replace(model, metadata=[offline_plan.entry_for(model, offsets)])


def plan_findings(model):
    return [(f.severity, f.code, f.tensor) for f in circletool.verify(model) if f.code.startswith("plan")]


def test_largest_first_can_miss_the_bound():
    result = circletool.plan(chain(48, 32, 32, 64))
    assert [allocation.default_offset for allocation in result.allocations] == [0, 96, 64, 0]
    assert (result.default_bytes, result.planned_bytes, result.lower_bound_bytes) == (128, 96, 96)
    assert (result.peak.operator, result.scratch) == (2, None)


def test_sizes_are_rounded_up_and_constants_and_variables_take_no_head():
    model = chain(1, 17)
    extra = [Tensor.constant("c", np.zeros(99, np.int8)), Tensor("v", DType.INT8, (999,), is_variable=True)]
    model.main.tensors += extra
    model.main.operators[0].inputs += extra
    assert circletool.plan(model).default_bytes == 16 + 32


@pytest.mark.parametrize("seed", range(20))
def test_no_two_live_tensors_share_a_byte(seed):
    rng = np.random.default_rng(seed)
    reads = [[k, int(rng.integers(k + 1))] for k in range(14)]
    sizes = (16 * rng.integers(1, 9, 15)).tolist()
    result = circletool.plan(graph_of(sizes, reads))
    words = result.embed().metadata[-1].data.view("<i4").tolist()
    assert words[:3] == [1, 1, 15]
    offsets, loads = words[3:], []
    for k in range(14):
        live = [t for t in range(k + 2) if t == k + 1 or any(t in read for read in reads[k:])]
        loads.append(sum(sizes[t] for t in live))
        for a, b in combinations(live, 2):
            assert offsets[a] + sizes[a] <= offsets[b] or offsets[b] + sizes[b] <= offsets[a]
    assert max(map(sum, zip(offsets, sizes, strict=True))) == result.planned_bytes
    assert max(loads) == result.lower_bound_bytes <= result.planned_bytes <= result.default_bytes


def test_a_long_chain_reaches_its_bound():
    sizes = (16 * np.random.default_rng(0).integers(1, 500, 3000)).tolist()
    assert circletool.plan(chain(*sizes)).planned_bytes == max(map(sum, pairwise(sizes)))


def test_planning_again_replaces_the_plan():
    model = chain(48, 32, 32, 64)
    again = circletool.plan(circletool.load(circletool.plan(model).embed().to_bytes()))
    assert (again.embedded_bytes, again.default_bytes, len(again.embed().metadata), model.metadata) == (96, 128, 1, [])


@pytest.mark.parametrize(
    ("offsets", "wanted"),
    [
        pytest.param([0, 32, 0], [], id="sound"),
        pytest.param([0, -1, 0], [], id="partial"),
        pytest.param([0, 28, 60], [("error", "plan-overlap", 1)], id="overlap-by-one-element"),
        pytest.param([0, 0, 0], [("error", "plan-overlap", 1), ("error", "plan-overlap", 2)], id="all-at-zero"),
        pytest.param([0, 33, 0], [("error", "plan-offset", 1)], id="misaligned"),
        pytest.param([0, -64, 0], [("error", "plan-offset", 1)], id="negative"),
        pytest.param([0, 32], [("error", "plan-size", None)], id="too-few"),
    ],
)
def test_verify_checks_a_plan(offsets, wanted):
    builder = circletool.Builder("tflite")
    model = builder.build(builder.abs(builder.neg(builder.input("x", (8,)))))
    assert plan_findings(with_offsets(model, offsets)) == wanted


def test_a_reshape_may_share_its_input_exactly():
    builder = circletool.Builder("tflite")
    model = builder.build(builder.reshape(builder.input("x", (8,)), [2, 4]))
    assert plan_findings(with_offsets(model, [0, -1, 0])) == []
    assert plan_findings(with_offsets(model, [0, -1, 16])) == [("error", "plan-overlap", 2)]


def test_a_variable_in_the_head_lives_throughout():
    model = chain(16, 16, 16)
    model.main.tensors.append(state := Tensor("v", DType.INT8, (16,), is_variable=True))
    model.main.operators[0].inputs.append(state)
    assert plan_findings(with_offsets(model, [0, 16, 32, 32])) == [("error", "plan-overlap", 2)]


def test_saving_keeps_a_plan_that_came_with_the_file():
    sound = circletool.plan(chain(16, 16)).embed()
    data = sound.to_bytes().replace(sound.metadata[0].data.tobytes(), np.int32([1, 1, 2, 0, 0]).tobytes())
    assert plan_findings(circletool.load(circletool.load(data).to_bytes("circle"))) == [("error", "plan-overlap", 1)]


@pytest.mark.parametrize(
    ("edit", "kept"),
    [
        pytest.param(lambda graph: setattr(graph.tensors[1], "name", "other"), True, id="rename"),
        pytest.param(lambda graph: setattr(graph.tensors[1], "shape", (8,)), True, id="shrink"),
        pytest.param(lambda graph: graph.outputs.append(graph.tensors[0]), False, id="longer-life"),
        pytest.param(lambda graph: graph.tensors.append(Tensor("new", DType.INT8, (1,))), False, id="more-tensors"),
        pytest.param(lambda graph: [setattr(t, "shape", (99,)) for t in graph.tensors], False, id="grow"),
    ],
)
def test_saving_drops_a_plan_that_an_edit_made_wrong(edit, kept, recwarn):
    model = circletool.load(circletool.plan(chain(48, 32, 32, 64)).embed().to_bytes())
    edit(model.main)
    assert bool(circletool.load(model.to_bytes()).metadata) is kept
    assert [warning.category for warning in recwarn] == [CircletoolWarning] * (not kept)


def test_a_plan_is_not_embedded_in_a_model_that_has_changed_since():
    result = circletool.plan(model := chain(48, 32, 32, 64))
    model.main.outputs.append(model.main.tensors[0])
    with pytest.raises(circletool.InvalidModelError, match="does not fit"):
        result.embed()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda graph: setattr(graph.tensors[1], "shape", (2**30, 2**30)), "past the 2 GiB"),
        (lambda graph: setattr(graph.tensors[1], "shape", (-1,)), "negative size"),
        (lambda graph: setattr(graph.tensors[1], "dtype", DType.STRING), "cannot allocate"),
        (lambda graph: graph.operators.reverse(), "writes only later"),
        (lambda graph: setattr(graph.operators[0], "kind", "WHILE"), "depth of subgraph calls"),
    ],
)
def test_refusals(edit, message):
    edit((model := chain(16, 16, 16)).main)
    with pytest.raises(circletool.CircletoolError, match=message):
        circletool.plan(model)


def test_the_plan_of_an_ethos_u_model_is_left_alone():
    model = with_offsets(chain(16, 16), [0, 0])
    model.main.operators[0].kind = "CUSTOM:ethos-u"
    assert plan_findings(model) == []
    assert circletool.plan(model).embed().metadata == model.metadata
    with pytest.raises(circletool.UnsupportedError, match="its compiler"):
        circletool.plan(replace(model, metadata=[])).embed()


def test_a_better_plan_in_the_file_stays():
    builder = circletool.Builder("tflite")
    model = with_offsets(builder.build(builder.reshape(builder.input("x", (64,)), [8, 8])), [0, -1, 0])
    result = circletool.plan(model)
    assert (result.default_bytes, result.embedded_bytes, result.planned_bytes) == (512, 256, 256)
    assert result.embed().metadata == model.metadata


def test_a_worse_or_faulty_plan_in_the_file_is_replaced():
    assert circletool.plan(circletool.plan(with_offsets(chain(16, 16), [0, 64])).embed()).embedded_bytes == 32
    with pytest.warns(CircletoolWarning, match="faulty"):
        mended = circletool.plan(with_offsets(chain(16, 16), [0, 0])).embed()
    assert circletool.plan(mended).embedded_bytes == 32


def branch_with_state():
    """The variable of subgraph 1 has the index that a planned tensor has in the main graph."""
    model = chain(48, 32, 32, 64)
    x, y = Tensor("x", DType.INT8, (16,)), Tensor("y", DType.INT8, (16,))
    state = Tensor("state", DType.INT8, (16,), is_variable=True)
    model.graphs.append(Graph("", [x, state, y], [Operator("ADD", [x, state], [y])], [x], [y]))
    model.main.operators.append(Operator("CALL_ONCE", [], [], {"init_subgraph_index": 1}))
    return model


def test_the_entry_that_micro_mistakes_for_a_variable_is_left_to_its_planner():
    model = branch_with_state()
    planned = circletool.plan(model).embed()
    offsets = offline_plan.read_offsets(planned.metadata[-1], model)
    assert (offsets[1], offsets[5], plan_findings(planned)) == (-1, -1, [])
    assert plan_findings(with_offsets(model, [0, 64, *[-1] * 5])) == [("error", "plan-variable", 1)]


def test_tensors_may_lie_inside_the_scratch_of_an_ethos_u_operator():
    model = chain(16, 16, 16)
    constants = [Tensor.constant(name, np.zeros(16, np.uint8)) for name in ("commands", "weights")]
    model.main.tensors += [*constants, scratch := Tensor("scratch", DType.UINT8, (720,))]
    npu = model.main.operators[0]
    npu.kind, npu.inputs = "CUSTOM:ethos-u", [*constants, scratch, scratch, *npu.inputs]
    assert plan_findings(sound := with_offsets(model, [0, 0, 16, -1, -1, 0])) == []
    assert circletool.plan(sound).embedded_bytes == 720
    assert plan_findings(with_offsets(model, [0, 0, 0, -1, -1, 0])) == [("warning", "plan-overlap", 2)]


def test_command(cli, tmp_path):
    chain(48, 32, 32, 64).save(source := tmp_path / "a.tflite")
    finished = cli("plan", source, "-o", tmp_path / "b.tflite", "--json")
    document = json.loads(finished.out)
    assert [document[f"{name}_bytes"] for name in ("default", "planned", "lower_bound")] == [128, 96, 96]
    text = cli("plan", tmp_path / "b.tflite").out
    assert "the model's own plan     96" in text
    assert "Memory peaks at operator 2 (ADD -> 't3')" in text
    assert cli("plan", source, "-o", source).status == 2


def test_the_bytes_in_use_are_those_of_the_model_that_is_written(cli, tmp_path):
    chain(48, 32, 32, 64).save(source := tmp_path / "a.tflite")
    text = cli("plan", source, "-o", planned := tmp_path / "b.tflite").out
    assert f"in use after loading {circletool.plan(circletool.load(planned)).used_bytes:,}" in " ".join(text.split())


def test_the_picture_names_the_tensors_whose_names_fit(tmp_path):
    model = chain(48, 32, 32, 64)
    model.main.inputs[0].name = "long" * 15
    circletool.plan(model).plot(path := tmp_path / "arena.svg")
    assert ": t3<" in path.read_text()
    assert "longlong" not in path.read_text()


@pytest.mark.oracle
@pytest.mark.parametrize("seed", range(30))
def test_the_wheel_agrees_on_heads_and_results(seed):
    model, x = random_network(seed)
    if seed % 3 == 0:
        model.main.tensors += [Tensor("unused", DType.FLOAT32, (size,)) for size in (150, 50)]
    result = circletool.plan(model)
    assert (micro_arena(model)[0], micro_arena(result.embed())[0]) == (result.default_bytes, result.planned_bytes)
    np.testing.assert_equal(run_oracle("micro", result.embed(), [x]), run_oracle("micro", model, [x]))


@pytest.mark.oracle
def test_the_wheel_agrees_on_subgraphs():
    model, arrays = looping_network(), [np.int32([0]), np.linspace(-1, 1, 40, dtype=np.float32)[None]]
    result = circletool.plan(model)
    assert (micro_arena(model)[0], micro_arena(result.embed())[0]) == (result.default_bytes, result.planned_bytes)
    np.testing.assert_equal(run_oracle("micro", result.embed(), arrays), run_oracle("micro", model, arrays))


@pytest.mark.oracle
def test_the_wheel_agrees_on_a_partial_plan():
    model = random_network(1)[0]
    offsets = [-1] * len(model.main.tensors)
    offsets[0] = 160
    partial = with_offsets(model, offsets)
    assert micro_arena(partial)[0] == circletool.plan(partial).embedded_bytes


@pytest.mark.oracle
def test_the_wheel_agrees_on_every_operator():
    wrong, compared = [], 0
    for kind, variant in all_cases():
        model = draw_case(kind, variant, 0)[1]
        try:
            measured, result = micro_arena(model), circletool.plan(model)
        except (OracleRefusedError, circletool.UnsupportedError):
            continue
        compared += 1
        if measured != (predicted := ((result.scratch or result).default_bytes, result.tail_bytes)) or result.caveats:
            wrong.append((kind, variant, measured, predicted))
    assert wrong == []
    assert compared > 200


@pytest.mark.corpus
@pytest.mark.oracle
def test_visual_wake_words_fits_in_90000_bytes(shared):
    folder = shared / "corpus/mlperf-tiny/vww_96_int8"
    model, x = circletool.load(folder / "model.tflite"), np.load(folder / "inputs.npz")["0.0"]
    result = circletool.plan(model)
    assert (result.default_bytes, result.planned_bytes, result.lower_bound_bytes) == (73_728, 55_296, 55_296)
    with pytest.raises(OracleRefusedError):
        run_oracle("micro", model, [x], arena_size=90_000)
    ((got,),) = run_oracle("micro", result.embed(), [x], arena_size=90_000)
    np.testing.assert_array_equal(got, np.load(folder / "micro.npz")["0.0"], strict=True)
