"""Times contenders in turns, so that whatever else the machine does slows them all alike."""

import time
from collections.abc import Callable, Mapping

_TURN_SECONDS = 0.02


def in_turns(contenders: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, float]:
    """Seconds per call: for each contender the best of its turns, of which there are at least three."""
    calls = {name: max(1, int(_TURN_SECONDS / min(_turn(run, 1), _turn(run, 1)))) for name, run in contenders.items()}
    best = dict.fromkeys(contenders, float("inf"))
    deadline, turns = time.perf_counter() + seconds, 0
    while turns < 3 or time.perf_counter() < deadline:
        for name, run in contenders.items():
            best[name] = min(best[name], _turn(run, calls[name]))
        turns += 1
    return best


def _turn(run: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) / calls
