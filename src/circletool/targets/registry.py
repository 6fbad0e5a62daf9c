"""Every target, by name."""

from circletool.errors import InputError
from circletool.targets import litert, micro, onert_micro
from circletool.targets.target import Target

TARGETS = {target.name: target for target in (micro.TARGET, litert.TARGET, onert_micro.TARGET)}


def target_named(name: str) -> Target:
    if (target := TARGETS.get(str(name).lower().replace("_", "-"))) is None:
        raise InputError(f"the target must be one of {', '.join(TARGETS)}, not {name!r}")
    return target
