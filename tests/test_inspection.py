import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_html_repr

from rarebag import BalancedBaggingCorrected

BACKENDS = ["lightgbm", "logistic"]
DAY = 86400


def ensemble(estimator, **settings):
    return BalancedBaggingCorrected(estimator, random_state=0, **settings)


def simulate(n):
    """Return a table in awkward units, and labels from a known logistic model."""
    rng = np.random.default_rng(0)
    amount, ratio = rng.normal(5000, 1000, n), rng.normal(0, 0.001, n)
    channel, days, gap = (
        rng.choice(["a", "b", "c"], n),
        rng.integers(0, 400, n),
        rng.random(n) < 0.2,
    )
    X = pd.DataFrame(
        {
            "amount": amount,
            "channel": channel,
            "ratio": np.where(gap, np.nan, ratio),
            "noise": rng.normal(0, 1e-6, n),
            "opened": np.datetime64("2024-01-01") + days,
        }
    )
    truth = -10 + 0.001 * amount + np.where(gap, 0.8, -500 * ratio) + (channel == "b") + days / 400
    return X, rng.logistic(size=n) < truth, truth


@pytest.fixture(scope="module")
def numeric():
    """Only columns 1 and 4 matter."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 6))
    return X, rng.logistic(size=5000) < 2 * X[:, 1] - X[:, 4] - 4.5


@pytest.mark.parametrize(("labels", "sign"), [((0, 1), 1), (("ok", "fraud"), -1)])
def test_coefficients_recover_the_truth_in_the_users_units(labels, sign):
    X, y, truth = simulate(150_000)
    model = ensemble("logistic").set_params(time=None).fit(X, np.take(labels, y))
    assert model.coef_.shape == (1, 8)
    coef = dict(zip(model.coef_names_, sign * model.coef_[0], strict=True))
    assert coef["amount"] == pytest.approx(0.001, rel=0.08)
    assert coef["ratio"] == pytest.approx(-500, rel=0.12)
    assert coef["opened"] == pytest.approx(1 / 400 / DAY, rel=0.2)
    assert coef["ratio is missing"] == pytest.approx(0.8, abs=0.12)
    assert coef["channel=b"] - coef["channel=a"] == pytest.approx(1, abs=0.12)
    assert coef["channel=c"] - coef["channel=a"] == pytest.approx(0, abs=0.12)
    line = model.encode(X) @ model.coef_[0] + model.intercept_
    np.testing.assert_allclose(line, model.decision_function(X), atol=1e-9)
    assert np.abs(sign * line - truth).mean() < 0.1


@pytest.mark.parametrize("estimator", ["logistic", LogisticRegression()])
def test_prevalence_moves_the_intercept_alone(estimator, numeric):
    X, y = numeric
    model = ensemble(estimator).fit(X, y)
    assert model.intercept_ == pytest.approx([-4.5], abs=0.5)
    moved = model.with_prevalence(0.5)
    np.testing.assert_array_equal(moved.coef_, model.coef_)
    assert moved.intercept_ - model.intercept_ == pytest.approx([np.log(1 / y.mean() - 1)])


@pytest.mark.parametrize("estimator", [*BACKENDS, DecisionTreeClassifier(max_depth=3)])
def test_importances_find_the_signal_in_any_units(estimator, numeric):
    X, y = numeric
    importances = ensemble(estimator).fit(X * [1e-3, 1e3, 1, 1, 1, 1e6], y).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances.min() >= 0
    assert list(np.argsort(-importances)[:2]) == [1, 4]


@pytest.mark.parametrize("estimator", BACKENDS)
def test_importances_have_one_entry_for_each_column_of_the_table(estimator):
    X, y, _ = simulate(40_000)
    X = X.assign(constant=3.0, empty=np.nan)
    importance = dict(zip(X, ensemble(estimator).fit(X, y).feature_importances_, strict=True))
    assert importance["amount"] > importance["channel"] > max(importance["constant"], 0.02)
    assert max(importance["constant"], importance["empty"]) < 1e-3


@pytest.mark.parametrize("estimator", BACKENDS)
def test_contributions_sum_to_the_decision_function(estimator):
    X, y, _ = simulate(10_000)  # several blocks
    model = ensemble(estimator, prevalence={"fraud": 0.001}).fit(X, np.where(y, "fraud", "ok"))
    X.loc[:9, "channel"] = "unseen"
    parts = model.predict_contributions(X)
    assert parts.shape == (len(X), 6)
    assert np.ptp(parts[:, -1]) == 0
    np.testing.assert_allclose(parts.sum(axis=1), model.decision_function(X), atol=1e-9)
    assert np.corrcoef(parts[:, 0], X["amount"])[0, 1] < -0.8  # classes_[1] is "ok"
    other = pl.DataFrame({name: X[name][:70].tolist() for name in reversed(X.columns)})
    np.testing.assert_allclose(model.predict_contributions(other), parts[:70], atol=1e-12)


@pytest.mark.parametrize("estimator", BACKENDS)
@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, np.float32])
def test_contributions_of_arrays_and_sparse_matrices(estimator, kind, numeric):
    X, y = numeric
    X = np.where(X > 0, X, 0)
    X[::50, 4] = np.nan
    X = kind(X)
    model = ensemble(estimator).fit(X, y)
    parts = model.predict_contributions(X)
    assert sparse.issparse(parts) == sparse.issparse(X)
    np.testing.assert_allclose(parts @ np.ones(7), model.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("estimator", BACKENDS)
@pytest.mark.parametrize("isotonic", [False, True])
def test_feature_selectors_and_notebooks_can_look_around(estimator, isotonic, numeric):
    model = ensemble(estimator).fit(*numeric)
    if isotonic:
        model = model.recalibrate(*numeric, "isotonic")
    linear = estimator == "logistic" and not isotonic
    assert hasattr(model, "coef_") == hasattr(model, "intercept_") == linear
    assert "feature_importances_" in dict(inspect.getmembers(model))
    assert "BalancedBaggingCorrected" in estimator_html_repr(model)
    selector = SelectFromModel(model, prefit=True, max_features=2, threshold=-np.inf)
    assert list(selector.get_support(indices=True)) == [1, 4]


@pytest.mark.parametrize("estimator", BACKENDS)
def test_recursive_elimination_keeps_the_signal(estimator, numeric):
    selector = RFE(ensemble(estimator), n_features_to_select=2, step=2).fit(*numeric)
    assert list(selector.get_support(indices=True)) == [1, 4]


def test_what_is_not_there_says_why(numeric):
    X, y = numeric
    with pytest.raises(NotFittedError):
        ensemble("logistic").to_logistic()
    assert not hasattr(ensemble("logistic"), "coef_")
    bent = ensemble("logistic").fit(X, y).recalibrate(X, y, "isotonic")
    for look in (lambda: bent.coef_, lambda: bent.predict_contributions(X)):
        with pytest.raises(ValueError, match="isotonic"):
            look()
    other = ensemble(GaussianNB()).fit(X, y)
    assert not hasattr(other, "feature_importances_")
    with pytest.raises(AttributeError, match="logistic members"):
        _ = other.coef_
    with pytest.raises(ValueError, match="not GaussianNB"):
        other.predict_contributions(X)
