"""Turns a float model into an integer one, with scales calibrated on samples."""

from collections.abc import Iterable, Mapping

from circletool.formats.files import PathLike
from circletool.ir import Network
from circletool.model import Model
from circletool.transforms.quantize.job import Job
from circletool.transforms.quantize.request import Request
from circletool.transforms.quantize.samples import Sample, input_arrays
from circletool.transforms.quantize.schemes import SchemeName


def quantize(
    model: Network,
    samples: Iterable[Sample] = (),
    scheme: SchemeName | None = None,
    *,
    per_channel: bool | None = None,
    float_io: bool = False,
    layers: Mapping[str | int, str] | None = None,
    config: PathLike | None = None,
    percentile: float = 100,
    target: str | None = None,
    min_sqnr: float | None = None,
    promote_to: SchemeName | None = None,
    correct_bias: bool = True,
) -> Model:
    """A copy of a float32 or uint8 model whose main graph is quantized, by default to int8 with per-channel weights.

    A sample is the input's array, or a list, tuple or mapping of all the inputs; a leading axis of size 1 may be left
    out. With `float_io` the inputs and outputs stay float32. `layers` maps an operator's kind, index or output name to
    a scheme, a granularity or both, as in "int16x8:per-tensor"; `config` is ONE's qconf.json. Ranges end at the
    `percentile` of the values. The result passes `verify` for the `target`. With `min_sqnr`, in dB, as few layers as
    can be found get a more precise scheme, at most `promote_to`, so that every output reaches it. `correct_bias` takes
    the mean error of the rounded weights out of each bias. An operator that has no quantized form stays in float32,
    between a DEQUANTIZE and a QUANTIZE, and a warning names it.
    """
    request = Request(
        scheme, per_channel, float_io, layers or {}, config, percentile, target, min_sqnr, promote_to, correct_bias
    )
    job = Job(model, request)
    return job.run(input_arrays(samples, model.main.inputs)).model
