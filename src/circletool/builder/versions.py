"""The version that an operator's code must carry."""

from circletool.ir import Operator


def operator_version(operator: Operator) -> int:
    return 2 if operator.kind == "BROADCAST_TO" else 1
