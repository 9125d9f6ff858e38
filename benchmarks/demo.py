"""Predict flight cancellations with the ensemble, a single draw and a full-data model."""

from functools import partial

import pandas as pd

from benchmarks import markdown, tables, timeline
from benchmarks.measure import timed
from benchmarks.methods import METHODS, one_draw
from benchmarks.workload import FLIGHTS
from rarebag._metrics import probability_metrics


def compare_on(X, y):
    """Return one row of scores per model, on the last 30% of a raw table."""
    raw, prepared = (timeline.past_and_future(rows, y) for rows in (X, timeline.for_rivals(X)))
    models = {
        "one 1:1 draw": (one_draw(0, correction=None), prepared),
        "tuned LightGBM, all rows": (METHODS["tuned"](0), prepared),
        "rarebag": (METHODS["rarebag"](0), raw),
        "rarebag, derived features": (METHODS["rarebag derived"](0), raw),
    }
    rows = {}
    for name, (model, (X_train, X_test, y_train, y_test)) in models.items():
        model.fit(X_train, y_train).predict_proba(X_test)  # imports and compiles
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
    X, y = timeline.in_order(FLIGHTS, *tables.flights(raw=True))
    print(f"{len(y):,} flights from New York in 2013, of which {y.mean():.2%} were cancelled.")
    print("Training on the first 70% of the year and predicting the rest...\n", flush=True)
    print(compare_on(X, y).to_string(float_format=markdown.number))
    print("\nHigher average precision and lower log loss are better. Times follow a warm-up.")


if __name__ == "__main__":
    main()
