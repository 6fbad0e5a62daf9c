"""Fuzz one reader with atheris, under a memory cap. Each distinct fault is saved, and the run goes on."""

import argparse
import pkgutil
import resource
import signal
import sys
import traceback
import zlib
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parent.parent))

with atheris.instrument_imports(include=["circletool"]):
    import circletool
    from tests.fuzz.seeds import READERS

    # Much is imported only on first use, which would be too late to instrument it.
    for module in pkgutil.walk_packages(circletool.__path__, "circletool."):
        if "._" not in module.name:
            import_module(module.name)

MEMORY_BYTES = 4 * 10**9
SECONDS_PER_INPUT = 20
"""For all the commands that an input goes through, slowed by the instrumentation."""


class TooSlowError(BaseException):
    pass


def interrupt(*_: object) -> None:
    raise TooSlowError


def fault_of(target: Callable[[bytes], None], data: bytes) -> tuple[str, str] | None:
    """A name for the kind of fault, and its traceback."""
    signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, SECONDS_PER_INPUT)
    try:
        target(data)
    except (Exception, TooSlowError) as error:  # noqa: BLE001 - whatever escapes is a finding
        frames = traceback.extract_tb(error.__traceback__)
        last = next((frame for frame in reversed(frames) if "/circletool/" in frame.filename), frames[-1])
        return f"{Path(last.filename).stem}-{last.name}-{type(error).__name__}", traceback.format_exc()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return None


def record(target: Callable[[bytes], None], findings: Path, data: bytes) -> None:
    if (fault := fault_of(target, data)) and not (findings / fault[0]).exists():
        (findings / fault[0]).write_bytes(data)
        print(f"FAULT {fault[0]}\n{fault[1]}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=READERS)
    parser.add_argument("folder", type=Path, help="for READER/corpus, where more seeds may be put, and READER/findings")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--tensor-bytes", type=int, help="a lower limit than the default makes more runs a second")
    parser.add_argument("--replay", action="store_true", help="try the findings again, and delete those that are fixed")
    arguments = parser.parse_args()

    target, make_seeds = READERS[arguments.reader]
    corpus, findings = (arguments.folder / arguments.reader / name for name in ("corpus", "findings"))
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    circletool.limits.tensor_bytes = arguments.tensor_bytes or circletool.limits.tensor_bytes
    if arguments.replay:
        for path in sorted(findings.iterdir()):
            if fault := fault_of(target, path.read_bytes()):
                print(f"FAULT {path}\n{fault[1]}")
            else:
                path.unlink()
        return
    for seed in make_seeds():
        (corpus / f"seed-{zlib.crc32(seed):08x}").write_bytes(seed)
    flags = [f"-max_total_time={arguments.seconds}", "-rss_limit_mb=0", f"-artifact_prefix={findings}/"]
    atheris.Setup([sys.argv[0], str(corpus), *flags], partial(record, target, findings))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
