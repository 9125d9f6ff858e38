"""Measure a rival that takes too long for every run, and keep its results in the repository.

Run it as ``python -m benchmarks.slow FOLDER METHOD``. It skips what is already kept.
"""

import argparse
import json
from pathlib import Path

import pandas as pd

from benchmarks import ratios, tables
from benchmarks.measure import evaluate
from benchmarks.methods import SLOW_METHODS
from benchmarks.workload import Workload

KEPT = Path(__file__).parent / "kept.jsonl"
SPLIT = ["table", "rows", "columns", "events", "seed"]


def kept_for(results):
    """Return the kept results on the very splits that `results` has."""
    return pd.read_json(KEPT, lines=True).merge(results[SPLIT].drop_duplicates())


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m benchmarks.slow", description=__doc__)
    parser.add_argument("folder", help="Parquet files with a `target` column")
    parser.add_argument("method", choices=SLOW_METHODS)
    parser.add_argument("--seeds", type=int, default=3, help="seeds per table (default: 3)")
    options = parser.parse_args(arguments)
    kept = list(map(json.loads, KEPT.read_text("utf-8").splitlines()))
    workload = Workload.from_folder(options.folder, n_seeds=options.seeds)
    for seed in workload.seeds:
        for name, load in workload.binary.items():
            data = tables.split(*load(), seed=seed)
            run = tables.facts(name, seed, data) | {"method": options.method}
            is_too_large = options.method == "AutoGluon" and run["rows"] > ratios.LARGE_TABLE
            if not is_too_large and not any(run.items() <= old.items() for old in kept):
                run |= evaluate(SLOW_METHODS[options.method](seed), *data)
                with KEPT.open("a", encoding="utf-8") as file:
                    print(json.dumps(run), file=file)


if __name__ == "__main__":
    main()
