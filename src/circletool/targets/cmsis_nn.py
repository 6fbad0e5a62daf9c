"""TFLite Micro with Arm's CMSIS-NN kernels, for Cortex-M CPUs with the DSP extension or with Helium (MVE)."""

from dataclasses import replace

from circletool.targets import micro_32

DSP = replace(
    micro_32.TARGET,
    name="cmsis-nn-dsp",
    title="TFLite Micro with CMSIS-NN",
    version=f"{micro_32.TARGET.version}, CMSIS-NN 4ab83cc3",
)
MVE = replace(DSP, name="cmsis-nn-mve")
