import inspect
import subprocess
import sys
import typing

import pytest

import circletool


def own_classes(annotation):
    if inspect.isclass(annotation) and annotation.__module__.startswith("circletool."):
        yield annotation
    for argument in annotation if isinstance(annotation, list) else typing.get_args(annotation):
        yield from own_classes(argument)


def annotations_of(thing):
    if inspect.isfunction(thing):
        yield from inspect.get_annotations(thing).values()
    elif isinstance(thing, property):
        yield from annotations_of(thing.fget)
    elif inspect.isclass(thing):
        yield from (hint for name, hint in inspect.get_annotations(thing).items() if not name.startswith("_"))
        for name, member in inspect.getmembers(thing, lambda member: not inspect.isclass(member)):
            if not name.startswith("_") or (name == "__init__" and not hasattr(thing, "__dataclass_fields__")):
                yield from annotations_of(member)


def test_every_class_in_a_public_signature_is_exported():
    public = [getattr(module, name) for module in (circletool, circletool.testing) for name in module.__all__]
    used = {found for thing in public for hint in annotations_of(thing) for found in own_classes(hint)}
    # TypedDicts and protocols only describe what a caller passes, and have no instances of their own.
    concrete = [found for found in used if not typing.is_typeddict(found) and typing.Protocol not in found.__bases__]
    missing = [found for found in concrete if found not in public]
    # Callers choose a numerics profile by its name; the class is internal.
    assert {found.__name__ for found in missing} <= {"Numerics"}


def test_exports_are_imported_on_first_use():
    script = (
        "import sys, circletool\n"
        "assert not {'circletool.testing', 'circletool.schema', 'circletool.ops'} & set(sys.modules)\n"
        "circletool.testing.assert_close([1], [1])"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Interpeter'"):
        circletool.Interpeter  # noqa: B018
