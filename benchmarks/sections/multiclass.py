"""Several classes in one fit, against a fit for each class and LightGBM on all rows."""

from functools import partial

import numpy as np
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.multiclass import OneVsRestClassifier

from benchmarks import markdown, tables
from benchmarks.measure import fit_cost, timed
from benchmarks.methods import METHODS


def measure(workload):
    for name, load in workload.multiclass.items():
        X, y = load()
        y = np.unique(y, return_inverse=True)[1]
        for seed in workload.seeds:
            yield from _measure_split(name, seed, *tables.split(X, y, seed=seed))


def _measure_split(name, seed, X_train, X_test, y_train, y_test):
    models = {"tuned": METHODS["tuned"](seed)}
    for method in ("rarebag", "rarebag logistic"):
        models[method] = METHODS[method](seed)
        models[f"{method}, one against the rest"] = OneVsRestClassifier(METHODS[method](seed))
    for method, model in models.items():
        cost = fit_cost(model, X_train, y_train)
        proba, seconds = timed(partial(model.predict_proba, X_test))
        yield {
            "table": name,
            "method": method,
            "log_loss": log_loss(y_test, proba, labels=range(proba.shape[1])),
            "balanced accuracy": balanced_accuracy_score(y_test, proba.argmax(axis=1)),
            "predict_us": 1e6 * seconds / len(y_test),
        } | cost


def render(results):
    means = results.groupby(["table", "method"], sort=False).mean()
    return {"multiclass": markdown.table(means.reset_index())}
