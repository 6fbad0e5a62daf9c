import pytest

import circletool
from circletool.targets.resolver import op_resolver
from tests.support.device import network

CALLS = {
    "verify": circletool.verify,
    "plan": circletool.plan,
    "op_resolver": op_resolver,
    "compare": lambda path: circletool.compare(path, "litert"),
    "diff-first": lambda path: circletool.diff(path, network()),
    "diff-second": lambda path: circletool.diff(network(), path),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_path_in_place_of_a_model(call):
    with pytest.raises(circletool.InputError, match="load"):
        call("model.tflite")
