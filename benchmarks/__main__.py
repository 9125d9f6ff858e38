"""Measure, and rewrite the tables in docs/benchmarks.md and docs/results.md."""

import argparse
import sys
import traceback
from pathlib import Path
from time import perf_counter

from tqdm import tqdm

from benchmarks import report
from benchmarks.measure import warm_up
from benchmarks.methods import METHODS
from benchmarks.sections import SECTIONS
from benchmarks.workload import Workload

RESULTS = Path(__file__).parent / "results"
PAGES = [Path(__file__).parents[1] / "docs" / name for name in ("benchmarks.md", "results.md")]


def main(arguments=None):
    """Return the exit status: 1 if a section failed, which does not stop the others."""
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.scale != 1 and (options.pages == PAGES or options.results == RESULTS):
        parser.error("--scale gives no real figures, so it needs --pages and --results of its own")
    workload = Workload.from_folder(
        options.folder, n_seeds=options.seeds, methods=tuple(options.methods), scale=options.scale
    )
    failed = []
    if options.sections:
        warm_up(workload)
    for name in options.sections:
        start = perf_counter()
        replacing = workload.methods if name == "main" else None
        records = report.save(options.results, name, SECTIONS[name].measure(workload), replacing)
        try:
            for _ in tqdm(records, desc=name, unit=" results", leave=False, disable=None):
                pass
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"{name}: {perf_counter() - start:.0f} s", flush=True)
    report.write_pages(options.results, options.pages)
    if failed:
        print(f"Failed, so their tables are incomplete: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


def _parser():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("folder", nargs="?", help="Parquet files with a `target` column (default: the flights)")
    add(
        "--sections",
        nargs="*",
        choices=SECTIONS,
        default=list(SECTIONS),
        help="what to measure (default: all); with no name, saved results fill the pages",
    )
    add(
        "--methods",
        nargs="+",
        choices=METHODS,
        default=list(METHODS),
        help="what the main section measures (default: all); the others keep their saved results",
    )
    add("--seeds", type=int, default=3, help="seeds per table (default: 3)")
    add("--scale", type=float, default=1.0, help="shrink the synthetic tables, to try the code")
    add("--results", type=Path, default=RESULTS, help="folder of raw results")
    add("--pages", nargs="+", type=Path, default=PAGES, help="pages to rewrite")
    return parser


if __name__ == "__main__":
    sys.exit(main())
