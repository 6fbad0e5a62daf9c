"""Optional libraries, imported only when a feature needs one."""

from importlib import import_module
from types import ModuleType

from circletool.errors import UnsupportedError


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        command = f'pip install ".[{extra}]"'
        raise UnsupportedError(
            f"this needs {module.partition('.')[0]}: in circletool's folder, run {command}"
        ) from error
