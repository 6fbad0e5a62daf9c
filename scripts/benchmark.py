"""Print the tables of docs/performance.md. Every figure compares runs made in turns, with BLAS on one thread."""

import argparse
from pathlib import Path

from benchmarks import size, speed
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parent.parent
TABLES = ("tiny", "large", "files", "batches", "stream", "preparing", "tosa", "size")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("models", nargs="*", type=Path, help="for the table `files`")
    parser.add_argument("--corpus", type=Path, default=ROOT.parent / "shared/corpus", help="it holds mlperf-tiny/")
    parser.add_argument("--tools", type=Path, default=ROOT / ".venv-tosa", help="an environment with tosa-tools")
    parser.add_argument("--seconds", type=float, default=5, help="for each row")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        match arguments.table:
            case "tiny":
                speed.tiny(arguments.corpus, arguments.seconds)
            case "large":
                speed.large(arguments.seconds)
            case "files":
                speed.files(arguments.models, arguments.seconds)
            case "preparing":
                speed.preparing(arguments.corpus, arguments.seconds)
            case "batches":
                speed.batches(arguments.corpus, arguments.seconds)
            case "stream":
                speed.stream(arguments.corpus.with_name("corpus-more"), arguments.seconds)
            case "tosa":
                speed.tosa(arguments.tools, arguments.seconds)
            case "size":
                size.size(ROOT / "examples/edges.tflite", arguments.seconds)


if __name__ == "__main__":
    main()
