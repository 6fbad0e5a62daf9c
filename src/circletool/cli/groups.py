"""Option groups: a dataclass whose fields are options, which a command takes as one parameter."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any

import typer

from circletool.errors import advising


def flags_of(command: Any) -> set[str]:
    """Every spelling of the options of one of Typer's commands."""
    return {flag for option in command.params for flag in (*option.opts, *option.secondary_opts) if flag[0] == "-"}


def with_groups_expanded(command: Callable[..., None]) -> Callable[..., None]:
    """`command` as Typer must see it, with one parameter for each field of a group.

    The default value of the group's parameter supplies the defaults of its options. While the command runs, messages
    recommend only options that it has.
    """
    declared = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: type(p.default) for name, p in declared.items() if is_dataclass(p.default)}
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter("context", keyword, annotation=typer.Context)]
    for name, parameter in declared.items():
        if name in groups:
            parameters += [
                inspect.Parameter(f.name, keyword, default=getattr(parameter.default, f.name), annotation=f.type)
                for f in fields(groups[name])
            ]
        else:
            parameters.append(parameter.replace(kind=keyword))

    @wraps(command)
    def expanded(context: typer.Context, **values: Any) -> None:
        grouped = {name: group(**{f.name: values.pop(f.name) for f in fields(group)}) for name, group in groups.items()}
        with advising(flags_of(context.command)):
            command(**values, **grouped)

    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded
