"""Bounds on what a file may demand of the machine."""

from dataclasses import dataclass

from circletool.errors import UnsupportedError


@dataclass(slots=True)
class Limits:
    """Assign to a field of `circletool.limits` to change it for the process."""

    tensor_bytes: int = 2**30
    """A tensor or a work buffer. Constants that a file stores whole are exempt, and so is what is no larger."""
    operator_terms: int = 2**37
    """The terms of all sums in one convolution, matrix product or pool."""
    subgraph_depth: int = 32
    """Subgraphs that call subgraphs."""
    loop_iterations: int = 100_000
    """Turns of all loops in one run; also the steps of one operator that must go through its data in order."""
    text_nesting: int = 64
    """Brackets within brackets in a text file."""
    sharing_factor: int = 16
    """How many times its own size a FlatBuffer may grow through tables and vectors that it uses twice."""
    archive_bytes: int = 2**32
    """What an archive expands to."""

    def check(self, name: str, needed: int, what: str) -> None:
        """Refuse `what` if it needs more than the limit `name` allows."""
        if needed > (allowed := getattr(self, name)):
            raise UnsupportedError(
                f"{what}: {needed:,} is past the limit of {allowed:,}; "
                f"raise it with --limit {name}=N or circletool.limits.{name}"
            )

    def check_steps(self, count: int, what: str) -> None:
        self.check("loop_iterations", count, what)

    def check_terms(self, results: int, terms_each: int) -> None:
        self.check("operator_terms", results * terms_each, "terms of its sums")


limits = Limits()
