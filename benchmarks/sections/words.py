"""WordRisk on tables with free text, from the folder `text`, beside two slow rivals.

The rivals' results are kept in the repository, by `benchmarks.slow_words`.
"""

import json
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from benchmarks import markdown, tables
from benchmarks.methods import METHODS
from rarebag import WordRisk
from rarebag._metrics import probability_metrics

KEPT = Path(__file__).parents[1] / "kept_words.jsonl"
TEXT_COLUMNS = {
    "clothing_one_star": ["Title", "Review Text"],
    "movies_documentary": ["title"],
    "synthetic": ["text"],  # stands in where the folder has neither
}


def measure(workload):
    kept = list(map(json.loads, KEPT.read_text("utf-8").splitlines()))
    for facts, data in splits(workload.folder, workload.rows(20_000)):
        ours = {"without the text": _without_text, "WordRisk": _word_risk}
        yield from runs(ours, facts, data)
        yield from (run for run in kept if facts.items() <= run.items())


def splits(folder, n_made_up):
    paths = [Path(folder, "text", f"{name}.parquet") for name in TEXT_COLUMNS if folder]
    found = {path.stem: tables.load(path, raw=True) for path in paths if path.exists()}
    for name, table in (found or {"synthetic": _made_up(n_made_up)}).items():
        data = tables.split(*table)
        yield tables.facts(name, 0, data), data


def _made_up(n_rows):
    counts, y = tables.word_counts(n_rows, n_words=2000, rate=0.05)
    texts = [" ".join(f"w{word}" for word in row.indices) for row in counts]
    return pd.DataFrame({"text": texts, "length": np.diff(counts.indptr)}), y


def runs(methods, facts, data):
    X_train, X_test, y_train, y_test = data
    columns = TEXT_COLUMNS[facts["table"]]
    for method, fit_and_predict in methods.items():
        start = process_time()
        risk = fit_and_predict(X_train, y_train, X_test, columns)
        cost = {"processor_s": process_time() - start}
        yield facts | {"method": method} | probability_metrics(y_test == 1, risk) | cost


def in_front_of_rarebag(transformer, X_train, y_train, X_test):
    pipeline = make_pipeline(transformer, METHODS["rarebag"](0))
    return pipeline.fit(X_train, y_train).predict_proba(X_test)[:, 1]


def by_column(*steps):
    transformer = make_column_transformer(*steps, remainder="passthrough")
    return transformer.set_output(transform="pandas")


def _without_text(X_train, y_train, X_test, columns):
    return in_front_of_rarebag(by_column(("drop", columns)), X_train, y_train, X_test)


def _word_risk(X_train, y_train, X_test, columns):
    return in_front_of_rarebag(WordRisk(columns), X_train, y_train, X_test)


def render(results):
    shown = ["table", "method", "average_precision", "log_loss", "processor_s"]
    return {"words": markdown.table(results[shown].rename(columns={"processor_s": "processor, s"}))}
