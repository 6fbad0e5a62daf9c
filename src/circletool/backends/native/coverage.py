"""How a lowering declines a case that the C kernels do not cover."""


class NotNativeError(Exception):
    """The C kernels do not cover this case, so NumPy's run it."""


def require(condition: object) -> None:
    if not condition:
        raise NotNativeError
