"""What the manual says holds for any model, on tables that set off several rules at once."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from everyday import claims, named, with_outcomes
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from truth import BACKENDS, TEXTBOOK, with_events

from rarebag import BalancedBaggingCorrected

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@cache
def tangled(n_classes):
    """Claims with a step in time, codes as text, and two categories that interact."""
    rng, (X, _, risk) = np.random.default_rng(1), claims(0, 10_000)[0]
    hours, (origin, target) = (
        rng.integers(24 * 400, size=len(X)),
        rng.integers(20, size=(2, len(X))),
    )
    X = X.drop(columns="reported", errors="ignore").assign(
        at=pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
        origin=named("port", origin),
        target=target.astype(str),
    )
    log_odds = logit(risk) / 2 + (hours > 6000) + 3 * (origin % 2 == target % 2)
    y = with_outcomes(X, log_odds, 0.06, rng).y
    if n_classes == 3:
        y[(y == 0) & (rng.random(len(y)) < 0.1 + 0.1 * (hours < 3000))] = 2
    later = X[:300].assign(at=X["at"][:300] + pd.Timedelta("200D"))
    later.loc[:9, "origin"], later.loc[5:14, "target"] = "port-new", "77"
    later.loc[12:20, ["origin", "target", "at", "premium"]] = None
    return X, y, later


def fit_tangled(backend, n_classes, n_jobs=1):
    settings = {"monotonic_cst": {"premium": 1}, "pos_label": 1, "random_state": 0}
    return BalancedBaggingCorrected(backend, n_jobs=n_jobs, **settings).fit(*tangled(n_classes)[:2])


@pytest.fixture(scope="module", params=[(b, k) for b in BACKENDS for k in (2, 3)], ids=str)
def fitted(request):
    return fit_tangled(*request.param), tangled(request.param[1])[2]


def test_the_export_is_exact(fitted):
    model, rows = fitted
    if model.estimator == "lightgbm":
        p = model.to_lightgbm().predict(model.encode(rows))
        p = np.c_[1 - p, p] if p.ndim == 1 else p
    else:
        p = model.to_logistic().predict_proba(model.encode(rows))
    assert_allclose(p, model.predict_proba(rows), rtol=0, atol=1e-9)


def test_contributions_add_up(fitted):
    model, rows = fitted
    totals = np.asarray(model.predict_contributions(rows)).sum(axis=-1)
    risk = expit(totals) if totals.ndim == 1 else softmax(totals, axis=1)[:, 1]
    assert_allclose(risk, model.predict_risk(rows))


def test_a_constraint_holds_exactly(fitted):
    model, rows = fitted
    risks = [model.predict_risk(rows.assign(premium=p)) for p in np.geomspace(10, 20_000, 30)]
    assert np.diff(risks, axis=0).min() >= -1e-15
    assert np.mean(risks[-1]) > 1.5 * np.mean(risks[0])


def test_neither_threads_nor_saving_nor_the_batch_changes_a_risk(fitted):
    model, rows = fitted
    expected = model.predict_risk(rows)
    threaded = fit_tangled(model.estimator, len(model.classes_), n_jobs=3)
    assert_array_equal(threaded.predict_risk(rows), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_risk(rows), expected)
    singly = [model.predict_risk(row) for row in rows[:30].to_dict("records")]
    assert_allclose(np.ravel(singly), expected[:30], rtol=1e-12)


def test_recalibrating_takes_on_the_rate_and_is_never_certain(fitted):
    model, rows = fitted
    X, y, _ = tangled(len(model.classes_))
    kept = (y == 1) | (np.arange(len(y)) % 2 == 0)
    refreshed = model.with_prevalence(0.001).recalibrate(X[kept], y[kept])
    assert refreshed.predict_risk(X[kept]).mean() == pytest.approx(np.mean(y[kept] == 1), rel=0.02)
    p = refreshed.predict_risk(pd.concat([rows.assign(premium=size) for size in (-1e9, 1e9)]))
    assert 0 < p.min() <= p.max() < 1


def test_ten_events_are_enough_to_recalibrate():
    X, y, _ = with_events(10, 500)
    model = BalancedBaggingCorrected("logistic", random_state=0).fit(X, y)
    assert model.recalibrate(X, y).predict_risk(X).mean() == pytest.approx(y.mean(), rel=0.05)
    with pytest.raises(ValueError, match="at least 10 events"):
        model.recalibrate(np.delete(X, y.argmax(), axis=0), np.delete(y, y.argmax()))


@pytest.mark.parametrize(("n_events", "n_members"), [(3000, 6), (3001, 4), (8000, 4), (8001, 2)])
def test_auto_counts_members_by_the_events(n_events, n_members):
    X, y, _ = with_events(n_events, 100_000)
    model = BalancedBaggingCorrected("logistic", random_state=0).fit(X[:, 1:], y)
    assert len(model.estimators_) == n_members


@pytest.mark.parametrize("n_events", [1, 4])
def test_under_five_events_the_mean_risk_is_the_event_rate(make, n_events):
    X, y, _ = with_events(n_events, 800)
    assert make().fit(X, y).predict_risk(X).mean() == pytest.approx(y.mean(), rel=0.05)


@pytest.mark.parametrize(
    "settings",
    [
        TEXTBOOK,
        {"estimator": LogisticRegression()},
        {"estimator_params": {"interaction_constraints": [[0], [1]]}},
        {"monotonic_cst": {"at": 1}},
    ],
    ids=["textbook", "instance", "positions", "constraint"],
)
def test_where_the_hour_and_weekday_are_not_added(settings):
    X, y, _ = tangled(2)
    X, y = X[["premium", "at"]][:2000], y[:2000]
    model = BalancedBaggingCorrected(random_state=0, **settings).fit(X, y)
    assert "hour" not in model.column_kinds_["at"]


def test_a_logistic_regression_instance_needs_no_values_in_columns_that_are_no_features():
    X, y, _ = tangled(2)
    X = X[["premium"]].assign(at=X["at"].mask(X.index < 5), row=np.arange(len(y)))
    model = BalancedBaggingCorrected(LogisticRegression(), random_state=0).fit(X, y)
    later = model.predict_risk(X.assign(at=pd.Timestamp("2030-01-01")))
    at = pd.Series(pd.Timestamp("2030-01-01"), X.index).mask(X.index % 2 == 0)
    assert_allclose(model.predict_risk(X.assign(at=at, row=np.nan)), later)
    assert later.mean() > 1.3 * y.mean()
    assert model.drift_report(X).ok
    with pytest.raises(ValueError, match="contains NaN"):
        model.predict_risk(X.assign(premium=X["premium"].mask(X.index < 5)))


def test_events_on_a_few_days_get_random_folds_unless_the_time_is_named(make):
    X, y, _ = with_events(90, 3000)
    day = np.where(y, 10 + 20 * (np.arange(len(y)) % 3), np.arange(len(y)) % 60)
    table = pd.DataFrame({"x": X[:, 0], "day": np.datetime64("2025-01-01") + day})
    assert make().fit(table, y).kept_together_ == []
    assert make(time="day").fit(table, y).kept_together_ == ["time"]
