"""The inputs and the expected outputs of one run, from a user's files."""

from collections.abc import Sequence
from dataclasses import replace

from circletool.errors import InputError, advising
from circletool.formats.tensors import Conversion, read_inputs
from circletool.ir import Array
from circletool.runtime.interpreter import Interpreter
from circletool.testing.assertions import Tolerance, mismatch
from circletool.testing.inputs import seeded_inputs


def read_or_draw_inputs(
    interpreter: Interpreter, sources: Sequence[str], seed: int | None, conversion: Conversion
) -> list[Array]:
    """The inputs in the interpreter's order. Those that `sources` leave out are drawn from `seed`."""
    names, tensors = interpreter.input_names, interpreter.inputs
    given = read_inputs(sources, names, tensors, conversion)
    if missing := [position for position in range(len(tensors)) if position not in given]:
        if seed is None:
            listed = ", ".join(f"input {position} {names[position]!r} {tensors[position].type}" for position in missing)
            raise InputError(f"no data for {listed}; give -i for each input, or --seed N for random values")
        given = dict(enumerate(seeded_inputs(interpreter, seed))) | given
    return [given[position] for position in range(len(tensors))]


def differences_from_expected(
    interpreter: Interpreter, outputs: Sequence[Array], source: str, tolerance: Tolerance
) -> list[str]:
    """One line for each output that differs from the values in `source`."""
    names = interpreter.output_names
    tensors = [replace(t, shape=values.shape) for t, values in zip(interpreter.outputs, outputs, strict=True)]
    # The options that convert inputs do not apply to expected values.
    with advising(()):
        expected = read_inputs([source], names, tensors)
    if missing := [name for position, name in enumerate(names) if position not in expected]:
        raise InputError(f"{source}: it has no values for the output {missing[0]!r}")
    faults = (mismatch(values, expected[i], tensors[i].quantization, tolerance) for i, values in enumerate(outputs))
    return [f"output {position} {names[position]!r}: {fault}" for position, fault in enumerate(faults) if fault]
