"""Sets up the comparison of a signature or a subgraph, which the comparer sees as a main graph."""

from pathlib import Path

from circletool.analysis.compare.references import Against
from circletool.errors import InputError, located
from circletool.formats.recognize import is_model_file
from circletool.formats.tensors.sources import Form, form_of_file
from circletool.model import load
from circletool.numerics.runtimes import RUNTIMES
from circletool.runtime.interpreter import Interpreter
from circletool.transforms.entry_point import entry_point_model


def matching_entry_point(against: str, ours: Interpreter, signature: str | None, subgraph: int | str | None) -> Against:
    """The other side of the comparison. A second model is entered through the same signature or subgraph as ours."""
    if (signature is None and subgraph is None) or against.lower() in RUNTIMES:
        return against
    if not is_model_file(path := Path(against)):
        if ours.graph is not ours.model.main and path.is_file() and form_of_file(path) not in (Form.NPZ, Form.NPY):
            raise InputError(f"{path}: a layer dump is read for the main graph only; save this graph's tensors as .npz")
        return against
    other = load(path)
    with located(path):
        theirs = Interpreter(other, ours.numerics, signature=signature, subgraph=subgraph)
        if signature is not None:
            # Two files may list the same signature's names in different orders.
            inputs = dict(zip(theirs.input_names, theirs.inputs, strict=True))
            outputs = dict(zip(theirs.output_names, theirs.outputs, strict=True))
            if (set(inputs), set(outputs)) != (set(ours.input_names), set(ours.output_names)):
                raise InputError(f"signature {signature!r} has other input or output names than in the first model")
            theirs.inputs = [inputs[name] for name in ours.input_names]
            theirs.outputs = [outputs[name] for name in ours.output_names]
    return entry_point_model(theirs)
