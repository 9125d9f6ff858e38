"""Predict flight cancellations with a single draw, a full-data model, the ensemble and History."""

from functools import partial

import pandas as pd

from benchmarks import logs, markdown, tables, timeline
from benchmarks.measure import timed
from benchmarks.methods import METHODS, one_draw
from benchmarks.workload import FLIGHTS
from rarebag._metrics import probability_metrics


class WithHistory:
    """The ensemble behind a History, which learns each later label once its delay has passed."""

    def __init__(self, X_later, y_later):
        self.later = X_later, y_later

    def fit(self, X, y):
        self.history = logs.LOGS[FLIGHTS].history()
        self.model = METHODS["rarebag"](0).fit(self.history.fit_transform(X, y), y)
        self.history.add_labels(*self.later)
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(self.history.transform(X))


def compare_on(X, y):
    """Return one row of scores per model, on the last 30% of a raw table."""
    raw, prepared = (timeline.past_and_future(rows, y) for rows in (X, timeline.for_rivals(X)))
    models = {
        "one 1:1 draw": (one_draw(0, correction=None), prepared),
        "tuned LightGBM, all rows": (METHODS["tuned"](0), prepared),
        "rarebag": (METHODS["rarebag"](0), raw),
        "rarebag with History": (WithHistory(X_later=raw[1], y_later=raw[3]), raw),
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
    print("History adds each airport's and airline's past, with cancellations known after 3 hours.")


if __name__ == "__main__":
    main()
