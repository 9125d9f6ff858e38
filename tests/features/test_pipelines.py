"""Both transformers among scikit-learn's tools."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from rarebag import BalancedBaggingCorrected, History, WordRisk

TRANSFORMERS = [History(0, [-1], half_lives=[1.0]), WordRisk()]


def expected_failures(transformer):
    if not isinstance(transformer, History):
        return {}
    checks = """estimators_dtypes dtype_object f_contiguous_array_estimator transformer_general
        transformer_data_not_an_array transformer_preserve_dtypes methods_sample_order_invariance
        methods_subset_invariance dict_unchanged fit_idempotent"""
    reason = "It transforms the training rows again, which would show them their future."
    return {f"check_{name}": reason for name in checks.split()} | {
        "check_estimators_pickle": "It puts NaN in the time column."
    }


@estimator_checks.parametrize_with_checks(TRANSFORMERS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


def stolen_cards(n=4000):
    """Return payments in which a card's amount, against its own habit, tells a fraud."""
    rng = np.random.default_rng(0)
    card, y = rng.integers(0, 100, n), rng.random(n) < 0.05
    habit = rng.lognormal(3, 2, 100)
    X = pd.DataFrame(
        {
            "time": pd.date_range("2026-01-01", periods=n, freq="20min"),
            "card": [f"c{i}" for i in card],
            "amount": habit[card] * rng.lognormal(1.5 * y, 0.3),
            "note": [f"order {i} of goods" for i in range(n)],
        }
    )
    return X, y


def test_a_pipeline_is_cross_validated_forwards_and_explains_itself():
    X, y = stolen_cards()
    model = BalancedBaggingCorrected(random_state=0, n_jobs=1)
    pipeline = make_pipeline(WordRisk(), History("time", ["card"], values=["amount"]), model)
    folds = TimeSeriesSplit(2)
    assert cross_val_score(pipeline, X, y, cv=folds, scoring="average_precision").min() > 0.8
    pipeline = clone(pipeline).set_params(history__half_lives=["7D"]).fit(X, y)
    assert list(pipeline[:-1].get_feature_names_out()) == list(pipeline[-1].feature_names_in_)
    row = X.iloc[-1].to_dict() | {"amount": 5 * X["amount"].iloc[-1], "time": "2026-02-25 14:00:00"}
    assert pipeline.predict_proba(row)[0, 1] > 0.3
    reason = pipeline[-1].explain(pipeline[:-1].transform(row), top=1)[0]
    assert reason["column"] == "amount relative to card's mean over 7D"


def test_another_classifier_takes_the_new_columns():
    X, y = stolen_cards()
    numbers = make_column_transformer(("drop", ["time", "card", "note"]), remainder="passthrough")
    pipeline = make_pipeline(
        History("time", ["card"], label_delay="7D"),
        numbers,
        LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1),
    ).set_output(transform="pandas")
    pipeline.fit(X[:3500], y[:3500])
    assert (pipeline.predict(X[3500:]) == y[3500:]).mean() > 0.98
