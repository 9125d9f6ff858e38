"""Raw results on disk, and the pages that are written from them."""

import json
import platform
from importlib.metadata import distributions
from pathlib import Path

import pandas as pd
import psutil

from benchmarks import markdown
from benchmarks.methods import CORES
from benchmarks.sections import SECTIONS

_LIBRARIES = {
    *("rarebag", "lightgbm", "scikit-learn", "imbalanced-learn", "numba", "numpy"),
    *("pandas", "polars", "pyarrow", "catboost", "xgboost", "xgboost-cpu"),
}


def save(folder, section, records, replacing=None):
    """Write each record as it arrives, and yield it.

    The section's earlier records are dropped, or only those of the methods in `replacing`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "machine.md").write_text(_machine(), encoding="utf-8")
    earlier = _read(folder, section) if replacing else []
    with (folder / f"{section}.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(old) + "\n" for old in earlier if old["method"] not in replacing)
        for record in records:
            print(json.dumps(record), file=file, flush=True)
            yield record


def write_pages(folder, pages):
    """Rewrite the blocks of every section that has results, each on the page that marks it."""
    results = {name: pd.DataFrame(found) for name in SECTIONS if (found := _read(folder, name))}
    if not results:
        return
    blocks = {"machine": (folder / "machine.md").read_text(encoding="utf-8")}
    for name, frame in results.items():
        blocks |= SECTIONS[name].render(frame)
    texts = {page: page.read_text(encoding="utf-8") for page in pages}
    marked = {match[2] for text in texts.values() for match in markdown.BLOCK.finditer(text)}
    if unmarked := sorted(blocks.keys() - marked):
        raise ValueError(f"No page has the markers for {', '.join(unmarked)}.")
    for page, text in texts.items():
        page.write_text(markdown.fill(text, blocks), encoding="utf-8")


def _read(folder, section):
    path = folder / f"{section}.jsonl"
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [json.loads(line) for line in lines]


def _machine():
    processor = platform.processor()
    if platform.system() == "Linux":  # where platform.processor() is empty
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next((x.partition(":")[2] for x in lines if x.startswith("model name")), "")
    versions = {found.name.lower().replace("_", "-"): found.version for found in distributions()}
    libraries = ", ".join(f"{name} {versions[name]}" for name in sorted(_LIBRARIES & set(versions)))
    return (
        f"{CORES} cores ({processor.strip() or platform.machine()}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()} "
        f"{platform.machine()}, Python {platform.python_version()}; {libraries}."
    )
