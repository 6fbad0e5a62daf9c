"""What TFLite Micro's Signal kernels get wrong in models that are otherwise valid."""

from circletool.numerics.kiss_fft import radices
from circletool.ops import CIRCLE
from circletool.ops.custom_options import decode_custom_options, first_option_names
from circletool.targets.rules import ANY_KIND, Rule, Use


def _misreads_options(use: Use) -> bool:
    """A FlexBuffer map is sorted by name, and the kernels take its values by position."""
    kind = use.operator.kind
    if not kind.startswith("CUSTOM:Signal") or kind not in CIRCLE.definitions:
        return False
    names = sorted(CIRCLE.definitions[kind].options)
    return first_option_names(use.operator.custom_options, len(names)) != names


def _needs_a_heap(use: Use) -> bool:
    length = decode_custom_options(use.operator.custom_options, ["fft_length"]).get("fft_length")
    return isinstance(length, int) and radices(length) is None


RULES = (
    Rule(ANY_KIND, "wrong results", "missing or extra options, since it reads them by position", _misreads_options),
    Rule(
        "CUSTOM:SignalRfft CUSTOM:SignalIrfft",
        "aborts",
        "an fft_length that is not twice a product of 2, 3 and 5",
        _needs_a_heap,
    ),
)
