"""Every target, by name."""

from circletool.errors import InputError, advice
from circletool.targets import cmsis_nn, esp_nn, litert, micro, micro_32, onert_micro
from circletool.targets.target import Target

_BOARDS = (micro_32.TARGET, cmsis_nn.DSP, cmsis_nn.MVE, esp_nn.TARGET)
TARGETS = {target.name: target for target in (micro.TARGET, litert.TARGET, onert_micro.TARGET, *_BOARDS)}


def target_named(name: str) -> Target:
    if (target := TARGETS.get(str(name).lower().replace("_", "-"))) is None:
        hint = advice("--target", "; --help says which CPU has which")
        raise InputError(f"the target must be one of {', '.join(TARGETS)}, not {name!r}{hint}")
    return target
