"""Joins the kernels that a model uses into one header, each as many times as it has different macros."""

import re
from collections import Counter
from functools import cache
from importlib.resources import files

from circletool.backends.c.calls import Kernel

CPUS = {"generic": False, "cortex-m4": True}
"""Whether each has the DSP instructions."""

_INCLUDE = re.compile(r'^#include (<.+>|".+")\n+', re.MULTILINE)
_HAS_DSP = """\
/* On any other processor or compiler, such as that of a PC, the same kernels are built from plain C. */
#if defined(__GNUC__) && defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED) && defined(__thumb2__) && \\
    defined(__ARMEL__)
#define HAS_DSP 1
#else
#define HAS_DSP 0
#endif
"""


class KernelSource:
    """All functions are static, so that the kernels of several models do not meet when they are linked."""

    def __init__(self, cpu: str) -> None:
        self.uses_dsp = CPUS[cpu]
        self.system_headers = set[str]()
        self.parts: dict[str, str] = {}
        self.names: dict[Kernel, str] = {}
        self.instances: Counter[str] = Counter()
        self.include("common.h")

    def name(self, kernel: Kernel) -> str:
        """The name of the kernel's function and struct, whose source this adds on first use."""
        body = self._body(f"{kernel.file}.c")
        # An assembly loop's macros must not multiply the instances of its portable twin.
        used = tuple(macro for macro in kernel.macros if re.search(rf"\b{macro[0]}\b", body))
        kernel = Kernel(kernel.file, used)
        if kernel not in self.names:
            macros = {key: self.name(value) if isinstance(value, Kernel) else value for key, value in used}
            self.instances[kernel.file] += 1
            self.names[kernel] = name = f"{kernel.file}_{self.instances[kernel.file]}"
            macros = {"KERNEL": name, **macros}
            defined = "".join(f"#define {key} {value}\n" for key, value in macros.items())
            self.parts[name] = defined + body + "".join(f"#undef {key}\n" for key in macros)
        return self.names[kernel]

    def text(self) -> str:
        includes = "".join(f"#include {header}\n" for header in sorted(self.system_headers))
        return "\n".join([includes, *[_HAS_DSP] * self.uses_dsp, *self.parts.values()])

    def include(self, header: str) -> None:
        if header not in self.parts:
            self.parts[header] = self._body(header)

    def _body(self, file: str) -> str:
        """The file's text for this CPU. What it includes is added before it."""
        portable, dsp = _read(file) or _read(f"portable/{file}"), _read(f"dsp/{file}") if self.uses_dsp else ""
        for header in _INCLUDE.findall(dsp + portable):
            if header.startswith("<"):
                self.system_headers.add(header)
            else:
                self.include(header.strip('"'))
        portable, dsp = _INCLUDE.sub("", portable), _INCLUDE.sub("", dsp)
        if not dsp:
            return portable
        return f"#if HAS_DSP\n{dsp}#else\n{portable}#endif\n" if portable else f"#if HAS_DSP\n{dsp}#endif\n"


@cache
def _read(path: str) -> str:
    """Nothing if there is no such file."""
    file = files("circletool.backends.c").joinpath("kernels", *path.split("/"))
    return file.read_text("utf-8") if file.is_file() else ""
