"""The options that say whose results a command should give: a runtime's numerics, or those of a target."""

from dataclasses import dataclass
from typing import Annotated

from circletool.cli.arguments import TargetOption, numerics_option
from circletool.errors import warn
from circletool.ir import Network


@dataclass(frozen=True)
class RuntimeOptions:
    numerics: Annotated[str | None, numerics_option(" By default that of --target, or micro.")] = None
    target: TargetOption = None

    @property
    def chosen_numerics(self) -> str:
        if self.numerics or not self.target:
            return self.numerics or "micro"
        from circletool.targets.registry import target_named

        return target_named(self.target).numerics.name

    def warn_of_faults(self, model: Network) -> None:
        """Numerics never imitate a fault, so the target may not give the results that the command prints."""
        if self.target:
            from circletool.analysis.verify import verify
            from circletool.targets.registry import target_named

            faults = [str(finding) for finding in verify(model, self.target) if finding.code.startswith("target-")]
            for reason in filter(None, [target_named(self.target).inexactness, *faults]):
                warn(f"these results may not be those of {self.target}: {reason}")


DEFAULT_RUNTIME = RuntimeOptions()
