"""Limits on the memory and time that reading or running a file may take."""

from dataclasses import dataclass

from circletool.errors import UnsupportedError


@dataclass(slots=True)
class Limits:
    """Assign to a field of `circletool.limits` to change it for the process."""

    tensor_bytes: int = 2**30
    """The size of one tensor or scratch buffer. A size up to that of the model's largest constant is always allowed."""
    operator_terms: int = 2**37
    """The multiply-accumulates of one convolution or matrix product, or the additions of one pooling operator."""
    subgraph_depth: int = 32
    """How deeply subgraph calls may be nested."""
    loop_iterations: int = 100_000
    """The iterations of all loops in one run, and those of one sequential operator, such as an LSTM's time steps."""
    text_nesting: int = 64
    """How deeply brackets may be nested in a text file."""
    sharing_factor: int = 16
    """The factor by which a FlatBuffer may expand when tables and vectors that it shares are decoded."""
    archive_bytes: int = 2**32
    """The uncompressed size of a zip archive."""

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
        self.check("operator_terms", results * terms_each, "multiply-accumulates")


limits = Limits()
