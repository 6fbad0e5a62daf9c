"""What the TFLite Micro wheel says of its arena."""

import re

from tests.support.oracles import run_oracle


def micro_arena(model):
    """The bytes of the head and of the tail."""
    (report,) = run_oracle("micro", model, arena=True)
    return tuple(int(re.search(rf"{part} (\d+) bytes", report)[1]) for part in ("head", "tail"))
