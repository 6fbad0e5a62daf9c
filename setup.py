"""The native kernels. If they cannot be built, the install goes on without them, and NumPy runs everything."""

import zlib
from pathlib import Path

from setuptools import Extension, setup

FOLDER = Path("src/circletool/backends/native/c")

kernels = Extension(
    "circletool.backends.native._kernels",
    sources=sorted(map(str, FOLDER.glob("*.c"))),
    depends=sorted(map(str, FOLDER.glob("*.h"))),
    # -O3 takes twice as long to compile, for no gain. Comparisons of floats vectorize only if they cannot trap.
    # A product that the compiler fused with a sum would round otherwise than in NumPy.
    extra_compile_args=["-O2", "-g0", "-ftree-vectorize", "-fno-trapping-math", "-ffp-contract=off"],
    define_macros=[
        ("CHECKSUM", str(zlib.crc32(b"".join(path.read_bytes() for path in sorted(FOLDER.glob("*.[ch]"))))))
    ],
    optional=True,
    py_limited_api=True,
)
setup(ext_modules=[kernels], options={"bdist_wheel": {"py_limited_api": "cp311"}})
