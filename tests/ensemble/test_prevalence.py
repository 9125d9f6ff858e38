import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn.exceptions import NotFittedError
from truth import COEF, assert_honest, draw, risk_of, slope, with_events

NEW = draw(20_000, 0.01, seed=99)


@pytest.mark.parametrize(
    ("other", "event", "prevalence"),
    [
        (0, 1, 0.01),
        (1, 0, 0.99),
        (-1, 1, 0.01),
        (False, True, 0.01),
        ("ok", "fraud", {"fraud": 0.01}),
    ],
)
def test_prevalence_undoes_undersampling_upstream(make, other, event, prevalence):
    X, y, _ = draw(100_000, 0.01)
    kept = (y == 1) | (np.arange(len(y)) % 12 == 0)
    model = make(prevalence=prevalence).fit(X[kept], np.where(y[kept], event, other))
    assert_honest(risk_of(model, NEW.X, event), NEW.risk)


def test_with_prevalence_shifts_a_copy_and_replaces_the_last_shift(make):
    X, y, _ = draw(2000, 0.1)
    model = make().fit(X, y)
    before = model.decision_function(X)
    moved = model.with_prevalence(0.3).with_prevalence(0.01)
    assert_allclose(moved.decision_function(X), before + logit(0.01) - logit(y.mean()), atol=1e-9)
    assert_array_equal(model.decision_function(X), before)
    assert (model.prevalence, moved.prevalence) == (None, 0.01)
    assert_array_equal(moved.with_prevalence(None).decision_function(X), before)
    assert_array_equal(moved.predict_members(X), model.predict_members(X))
    assert_array_equal(make(prevalence=0.01).fit(X, y).predict_proba(X), moved.predict_proba(X))


def test_prevalence_starts_from_the_weighted_rate(make):
    X, y, _ = draw(2000, 0.1)
    weight = np.where(y, 1, 7.0)
    model = make().fit(X, y, weight)
    same = model.with_prevalence(np.average(y, weights=weight))
    assert_allclose(same.decision_function(X), model.decision_function(X), atol=1e-9)


@pytest.mark.parametrize(
    ("prevalence", "message"),
    [(4, "pass 0.04"), (0.0, "between 0 and 1"), ("a", "one number"), ({2: 0.1}, "labels")],
)
def test_bad_prevalence(make, prevalence, message):
    X, y, _ = with_events(20, 200)
    with pytest.raises(ValueError, match=message):
        make(prevalence=prevalence).fit(X, y)
    with pytest.raises(ValueError, match=message):
        make().fit(X, y).with_prevalence(prevalence)


def test_text_labels_need_a_dict(make):
    X, y, _ = with_events(20, 200)
    with pytest.raises(ValueError, match="Pass a dict"):
        make(prevalence=0.01).fit(X, np.where(y, "fraud", "ok"))


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize(("other", "event"), [(0, 1), ("ok", "fraud")])
def test_recalibrate_follows_drift(make, method, other, event):
    X, y, _ = draw(10_000, 0.05, coef=2 * COEF)
    model = make(prevalence={event: 0.2}).fit(X, np.where(y, event, other))
    stale = risk_of(model, NEW.X, event)
    assert slope(stale, NEW.risk) < 0.7
    X, y, _ = draw(60_000, 0.01, seed=1)
    fresh = model.recalibrate(X, np.where(y, event, other), method)
    assert_honest(risk_of(fresh, NEW.X, event), NEW.risk)
    assert fresh.prevalence is None
    assert_array_equal(risk_of(model, NEW.X, event), stale)
    same = fresh.with_prevalence({event: y.mean()})
    assert_allclose(same.decision_function(NEW.X), fresh.decision_function(NEW.X), atol=1e-9)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_recalibrate_starts_from_the_raw_pool_and_takes_weights(make, method):
    (X, y, _), first, second = draw(2000), draw(2000, 0.3, seed=1), draw(3000, 0.1, seed=2)
    model = make().fit(X, y)
    twice = model.recalibrate(*first[:2], "isotonic").recalibrate(*second[:2], method)
    assert_array_equal(risk_of(twice, X), risk_of(model.recalibrate(*second[:2], method), X))
    weight = np.where(second.y, 1, 4.0)
    p = risk_of(model.recalibrate(*second[:2], method, weight), second.X)
    assert np.average(p, weights=weight) == pytest.approx(np.average(second.y, weights=weight), 0.1)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_recalibrate_is_never_certain(make, method):
    X, y, _ = with_events(30, 600)
    X[:, 0] += 20 * y
    p = make().fit(X, y).recalibrate(X, y, method).predict_proba(np.vstack([X, 1e6 * X]))
    assert 0 < p.min() <= p.max() < 1


def test_what_an_isotonic_map_would_bend_raises(make, backend):
    X, y, _ = draw(2000)
    model = make().fit(X, y).recalibrate(X, y, "isotonic")
    with pytest.raises(ValueError, match="isotonic"):
        model.predict_contributions(X)
    if backend == "logistic":
        with pytest.raises((ValueError, AttributeError), match="isotonic"):
            _ = model.coef_


def test_bad_calls_to_recalibrate(make):
    X, y, _ = with_events(20, 200)
    with pytest.raises(NotFittedError):
        make().recalibrate(X, y)
    with pytest.raises(NotFittedError):
        make().with_prevalence(0.1)
    model = make().fit(X, y)
    for args, message in [
        ((X, y, "platt"), "'sigmoid' or 'isotonic'"),
        ((X, 0 * y), "one class"),
        ((X, y + 1), "not seen in fit"),
        ((X, y[1:]), "inconsistent numbers"),
        ((X, y, "sigmoid", y), "positive weight"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.recalibrate(*args)
