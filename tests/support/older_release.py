"""The wheel that stands for the numerics micro-2026.08. It is of February 2026, so it lacks the fixes up to August."""

from circletool import DType
from circletool.targets.faults import has_bias
from circletool.targets.rules import Use

OLDER_PROFILE = "micro-2026.08"
OLDER_WHEEL = "0.dev20260202175109"
LATER_FIXES = {
    "TRANSPOSE_CONV": ("it ignores the activation", lambda u: u.option("fused_activation_function", "NONE") != "NONE"),
    "RESIZE_NEAREST_NEIGHBOR": ("it ignores half_pixel_centers", lambda u: u.option("half_pixel_centers")),
    "BATCH_MATMUL": (
        "it merges the batch into the wrong axis",
        lambda u: u.option("adjoint_lhs") and u[1].shape[-3:-2] == (1,),
    ),
    **dict.fromkeys(
        ("CONV_2D", "FULLY_CONNECTED"),
        ("without a bias, int16 has a 32-bit accumulator", lambda u: u.x.dtype is DType.INT16 and not has_bias(u)),
    ),
}


def later_fix(model):
    """Why the wheel computes this model unlike the release of August, or None if it does not."""
    for operator in model.main.operators:
        reason, applies = LATER_FIXES.get(operator.kind, (None, lambda _: False))
        if applies(Use(operator)):
            return reason
    return None
