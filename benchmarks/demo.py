"""Predict flight cancellations with the ensemble, a single draw and a full-data model."""

from functools import partial

import pandas as pd

from benchmarks import markdown, tables
from benchmarks.measure import timed
from benchmarks.methods import METHODS, one_draw
from rarebag._metrics import probability_metrics


def compare_on(X, y):
    """Return one row of test scores per model."""
    X_train, X_test, y_train, y_test = tables.split(X, y)
    models = {
        "one 1:1 draw": one_draw(0, correction=None),
        "one 1:1 draw, corrected": one_draw(0),
        "tuned LightGBM, all rows": METHODS["tuned"](0),
        "rarebag": METHODS["rarebag"](0),
    }
    # Untimed, so that the times leave out imports and Numba's compiling.
    for name in ("one corrected draw", "rarebag"):
        METHODS[name](0).fit(X_train, y_train).predict_proba(X)
    rows = {}
    for name, model in models.items():
        fit_seconds = timed(partial(model.fit, X_train, y_train))[1]
        proba, predict_seconds = timed(partial(model.predict_proba, X_test))
        scores = probability_metrics(y_test == 1, proba[:, 1])
        rows[name] = {
            "avg precision": scores["average_precision"],
            "log loss": scores["log_loss"],
            "predicted events": proba[:, 1].sum(),
            "actual": f"{y_test.sum():,}",
            "fit, s": fit_seconds,
            "predict, s": predict_seconds,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def main():
    X, y = tables.flights()
    print(f"{len(y):,} flights from New York in 2013, of which {y.mean():.2%} were cancelled.")
    print("Training on 70% of them and predicting the rest...\n", flush=True)
    print(compare_on(X, y).to_string(float_format=markdown.number))
    print("\nHigher average precision and lower log loss are better. Times follow a warm-up.")


if __name__ == "__main__":
    main()
