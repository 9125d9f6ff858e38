"""`monotonic_cst` and `estimator_params`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from truth import BACKENDS, assert_honest, draw

from rarebag import BalancedBaggingCorrected

X, y, _ = draw(5000)


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    backend=st.sampled_from(BACKENDS),
    signs=st.tuples(*[st.sampled_from([-1, 0, 1])] * 3),
    labels=st.sampled_from([(0, 1, 0), ("ok", "bad", "ok"), ("ok", "bad", "late")]),
    derives=st.booleans(),
    n_rows=st.sampled_from([400, 3000, 40_000]),
    seed=st.integers(0, 99),
)
def test_the_event_s_risk_is_monotonic_exactly(backend, signs, labels, derives, n_rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    table["shop"] = rng.choice(list("xyz"), n_rows)
    is_event = rng.random(n_rows) < expit(2 * np.sin(2 * table.a) + table.b * table.c - 3.5)
    target = np.take(labels, np.where(is_event, 1, 2 * (table.a + table.d > 1)))
    table["b"] = table["b"].mask(rng.random(n_rows) < 0.1)
    model = BalancedBaggingCorrected(
        backend,
        monotonic_cst=dict(zip("abc", signs, strict=True)),
        derive_features=derives and backend == "lightgbm",
        random_state=seed,
    ).fit(table, target)
    grid = np.r_[-1e6, np.linspace(-4, 4, 60), 1e6]
    for name, sign in zip("abc", signs, strict=True):
        swept = table.loc[np.repeat(range(30), len(grid))].assign(**{name: np.tile(grid, 30)})
        steps = np.diff(model.predict_risk(swept).reshape(30, -1))
        assert (sign * steps >= -1e-15).all()


def test_a_true_constraint_costs_nothing_and_positions_equal_names(make):
    new = draw(20_000, seed=1)
    p = make(monotonic_cst=[1, -1, 1, 0]).fit(X, y).predict_risk(new.X)
    assert_honest(p, new.risk, level=0.2, tilt=0.2)
    frame, new_frame = (pd.DataFrame(t, columns=list("abcd")) for t in (X, new.X))
    by_name = make(monotonic_cst={"a": 1, 1: -1, "c": 1}).fit(frame, y)
    assert_allclose(by_name.predict_risk(new_frame), p)


@pytest.mark.parametrize(
    ("estimator", "signs", "message"),
    [
        ("lightgbm", {"z": 1}, "'z'"),
        ("lightgbm", {"a": 2}, "-1, 0 or 1"),
        ("lightgbm", [1, 0], "each of the 5 columns"),
        ("logistic", {"shop": 1}, "no order"),
        (GaussianNB(), {"a": 1}, "cannot be kept"),
    ],
)
def test_unusable_constraints_are_refused(estimator, signs, message):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(shop=np.where(X[:, 3] > 0, "x", "y"))
    with pytest.raises(ValueError, match=message):
        BalancedBaggingCorrected(estimator, monotonic_cst=signs).fit(frame, y)


def test_one_setting_is_laid_over_the_default_under_any_alias():
    def fit(**params):
        return BalancedBaggingCorrected(estimator_params=params, random_state=0).fit(X, y)

    stumps = fit(max_leaves=2, n_estimators=7)
    assert stumps.n_iter_.max() <= 8
    assert {t["num_leaves"] for m in stumps.estimators_ for t in m.dump_model()["tree_info"]} == {2}
    assert_array_equal(fit(eta=0.05).predict_risk(X), fit(learning_rate=0.05).predict_risk(X))
    assert fit(eta=0.05).n_iter_.mean() > 1.5 * fit().n_iter_.mean()
    default = BalancedBaggingCorrected(random_state=0).fit(X, y)
    assert_array_equal(fit(objective="binary").predict_risk(X), default.predict_risk(X))


def test_c_shrinks_the_logistic_members():
    tight, loose = (
        BalancedBaggingCorrected("logistic", estimator_params={"C": C}, calibration=None).fit(X, y)
        for C in (1e-3, 1e3)
    )
    assert tight.coef_[0, 0] < 0.3 * loose.coef_[0, 0]


@pytest.mark.parametrize(
    "grid",
    [
        {"estimator_params": [{"learning_rate": 1e-4}, {"learning_rate": 0.2}]},
        {"estimator_params__learning_rate": np.array([1e-4, 0.2])},
    ],
)
def test_a_search_reaches_the_settings(grid):
    model = BalancedBaggingCorrected(calibration=None, random_state=0)
    search = GridSearchCV(model, grid, scoring="neg_log_loss", cv=2).fit(X, y)
    assert clone(search.best_estimator_).estimator_params == {"learning_rate": 0.2}
    assert model.estimator_params is None


@pytest.mark.parametrize(
    ("estimator", "params", "message"),
    [
        ("lightgbm", {"num_leafs": 3}, "Did you mean"),
        ("lightgbm", {"scale_pos_weight": 9}, "break the correction"),
        ("lightgbm", {"is_unbalance": True}, "break the correction"),
        ("lightgbm", {"neg_bagging": 0.5}, "break the correction"),
        ("lightgbm", {"class_weight": "balanced"}, "break the correction"),
        ("lightgbm", {"loss": "regression"}, "log-odds"),
        ("lightgbm", {"eta": 0.1, "learning_rate": 0.2}, "twice"),
        ("lightgbm", {"n_jobs": 2}, "ensemble decides"),
        ("lightgbm", [("eta", 0.1)], "dict"),
        ("logistic", {"penalty": "l1"}, "only C"),
        ("logistic", {"C": 0}, "positive"),
        (GaussianNB(), {"var_smoothing": 1}, "Set the parameters"),
    ],
)
def test_an_unknown_or_harmful_setting_is_refused(estimator, params, message):
    with pytest.raises(ValueError, match=message):
        BalancedBaggingCorrected(estimator, estimator_params=params).fit(X, y)
