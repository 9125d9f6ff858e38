"""One ensemble per class against multiclass LightGBM on all rows."""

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
        X_train, X_test, y_train, y_test = tables.split(X, np.unique(y, return_inverse=True)[1])
        models = {
            "rarebag": OneVsRestClassifier(METHODS["rarebag"](0)),
            "tuned": METHODS["tuned"](0),
        }
        for method, model in models.items():
            cost = fit_cost(model, X_train, y_train)
            proba, seconds = timed(partial(model.predict_proba, X_test))
            yield {
                "table": name,
                "seed": 0,
                "method": method,
                "log_loss": log_loss(y_test, proba, labels=range(proba.shape[1])),
                "balanced accuracy": balanced_accuracy_score(y_test, proba.argmax(axis=1)),
                "predict_us": 1e6 * seconds / len(y_test),
            } | cost


def render(results):
    return {"multiclass": markdown.table(results.drop(columns="seed"))}
