"""Tables with many columns: sparse word counts, and few rows of dense numbers."""

import pickle

from benchmarks import markdown, tables
from benchmarks.measure import evaluate
from benchmarks.methods import METHODS

WORDS, COLUMNS = 30_000, 1_500


def measure(workload):
    for seed in workload.seeds:
        shapes = {
            "word counts": tables.word_counts(workload.rows(214_286), WORDS, seed=seed),
            "dense": workload.synthetic(7_143, 0.05, seed, n_features=COLUMNS)[:2],
        }
        for name, (X, y) in shapes.items():
            data = tables.split(X, y, seed=seed)
            label = "{}, {:,} x {:,}".format(name, *data[0].shape)
            for method in ("rarebag", "tuned"):
                model = METHODS[method](seed)
                scores = evaluate(model, *data)
                scores["file, MB"] = len(pickle.dumps(getattr(model, "model", model))) / 1e6
                yield {"table": label, "seed": seed, "method": method} | scores


def render(results):
    shown = ["average_precision", "log_loss", "fit_s", "predict_us", "added_mb", "file, MB"]
    means = results.groupby(["table", "method"], sort=False)[shown].mean()
    return {"shapes": markdown.table(means.reset_index())}
