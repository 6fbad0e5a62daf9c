"""The C++ that makes TFLite Micro firmware print its layers."""

from importlib.resources import files


def log_header() -> str:
    """A header with `circletool::BoardLog`, whose output `compare` reads. It is the same for every model."""
    return files("circletool.targets").joinpath("board_log.h").read_text(encoding="utf-8")
