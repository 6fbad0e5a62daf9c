"""TFLite Micro's reference kernels as firmware has them: an older release, on a 32-bit CPU."""

from dataclasses import replace

from circletool.targets import micro

TARGET = replace(
    micro.TARGET,
    name="micro-32",
    version="TFLite Micro 90b983c2 of 2026-08-20",
)
