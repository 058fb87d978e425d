"""Measure margrave's speed and memory, and print Markdown tables. docs/benchmarks.md gives the method."""

import argparse
import os
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

SECTIONS = [
    "speed",
    "ocr",
    "chunking",
    "flat",
    "cluster",
    "scaling",
    "evaluation",
    "startup",
    "solvers",
    "tagging",
    "spans",
    "tables",
    "taxonomy",
    "alignment",
    "parsing",
    "multilabel",
    "many_labels",
    "serving",
    "new_labels",
    "graphs",
    "ranking",
    "matching",
    "parts",
    "programs",
    "sparsity",
    "plain",
    "beyond",
    "networks",
    "limits",
    "release",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of public data sets")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--runs", type=int, default=3, help="runs to take the median of")
    options = parser.parse_args()
    if not options.data or not Path(options.data).is_dir():
        parser.error(f"{options.data!r} is not a folder; docs/data.md says where to get the data")
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}")

    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its byte code.
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("margrave", "numba", "scikit-learn", "python-crfsuite")
    )
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {libraries}")
    for name in options.sections or SECTIONS:
        import_module(name).report(Path(options.data), options.runs)


if __name__ == "__main__":
    main()
