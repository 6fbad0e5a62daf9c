"""TFLite Micro with Espressif's wrappers and the portable C kernels of ESP-NN."""

from dataclasses import replace

from circletool.targets import micro_32

TARGET = replace(
    micro_32.TARGET,
    name="esp-nn",
    title="TFLite Micro with ESP-NN",
    version=f"{micro_32.TARGET.version}, esp-tflite-micro 99f49e14, ESP-NN d45b843c",
)
