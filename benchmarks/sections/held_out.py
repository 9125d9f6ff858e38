"""The held-out score from one fit, against five-fold cross-validation."""

from functools import partial

from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks import markdown
from benchmarks.measure import timed
from benchmarks.methods import METHODS


def measure(workload):
    for name, load in workload.binary.items():
        X, y = load()
        plain, model = METHODS["rarebag"](0), METHODS["rarebag"](0, oob_score=True)
        before, after = (timed(partial(each.fit, X, y))[1] for each in (plain, model))
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        risk = cross_val_predict(plain, X, y, cv=folds, method="predict_proba")[:, 1]
        yield {
            "table": name,
            "kept together": ", ".join(model.kept_together_),
            "`oob_score_`": model.oob_score_,
            "over cross-validation's": model.oob_score_ / average_precision_score(y, risk),
            "predicted_observed": model.oob_risk_.sum() / y.sum(),
            "fit time, over a plain fit's": after / before,
        }


def render(results):
    return {"held_out": markdown.table(results)}
