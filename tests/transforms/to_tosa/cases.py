"""The models that conversion to TOSA is tried on, here and with Arm's reference model."""

from tests.backends.native_graphs import RandomGraph
from tests.differential.compare import all_cases, draw_case
from tests.ties import record
from tests.ties.settings import CASES


def tie_cases(kind=None):
    """Each case's name, model and inputs."""
    for name, build in CASES.items():
        if name not in record.TOSA_CASES and kind in (None, name.split()[0]):
            model, runs = build()
            yield name, model, runs[0]


def drawn_cases(seeds, kind=None):
    for drawn_kind, variant in all_cases():
        for seed in seeds if kind in (None, drawn_kind) else ():
            _, model, steps = draw_case(drawn_kind, variant, seed)
            yield f"{drawn_kind} {variant} {seed}", model, steps[0]


def random_graph(seed, dtype):
    graph = RandomGraph(seed, dtype)
    return graph.model, [graph.values(graph.model.main.inputs[0].shape)]
