import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from truth import assert_honest, draw, skill

from rarebag import BalancedBaggingCorrected


def firms(n_rows, seed=0):
    """The risk follows a ratio, the time between two dates, and the day of the week."""
    rng = np.random.default_rng(seed)
    size = rng.lognormal(8, 2, n_rows)
    X = pd.DataFrame({"debt": size * rng.lognormal(0, 0.4, n_rows), "assets": size})
    X["noise"] = np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows))
    X["sector"] = rng.choice(list("pqr"), n_rows)
    X["opened"] = pd.Timestamp("2015") + pd.to_timedelta(rng.integers(3000, size=n_rows), "D")
    X["claimed"] = X["opened"] + pd.to_timedelta(wait := rng.integers(90, size=n_rows), "D")
    score = 3 * np.log(X.debt / X.assets) + 2 * (wait < 10) + 1.5 * (X.claimed.dt.day_of_week == 6)
    risk = expit(score.to_numpy() - 4.8)
    return X, (rng.random(n_rows) < risk).astype(int), risk


def fit(X, y, **settings):
    return BalancedBaggingCorrected(derive_features=True, random_state=0, **settings).fit(X, y)


(X, y, _), (X_new, _, risk) = firms(12_000), firms(10_000, 1)


@pytest.fixture(scope="module")
def model():
    return fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [12_000, 110_000])
def test_ratios_and_parts_of_dates_are_found(n_rows):
    table, labels, own_risk = firms(n_rows)
    p = fit(table, labels).predict_risk(X_new)
    luck = labels.sum() / own_risk.sum()  # no model can tell it from the true level
    assert_honest(p / luck, risk, least_skill=0.85)
    plain = BalancedBaggingCorrected(random_state=0).fit(table, labels).predict_risk(X_new)
    assert skill(p, risk) > skill(plain, risk) + 0.2


def test_choosing_among_many_pairs_does_not_leak_into_the_folds():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(6000, 25)), rng.random(3000) < 0.04
    model = fit(noise[:3000], labels, oob_score=True)
    assert model.oob_score_ < 1.5 * labels.mean()
    assert model.predict_risk(noise[3000:]).std() < 0.4 * labels.mean()


def test_everything_is_credited_to_the_user_s_columns(model):
    importances = dict(zip(X, model.feature_importances_, strict=True))
    assert min(importances["debt"], importances["assets"]) > 2 * importances["noise"]
    parts = model.predict_contributions(X_new[:200])
    assert parts.shape == (200, 7)
    assert_allclose(parts.sum(axis=1), model.decision_function(X_new[:200]), atol=1e-8)
    assert {reason["column"] for reason in model.explain(X_new[:200])} <= set(X)


def test_the_booster_takes_the_encoded_table(model):
    booster = model.to_lightgbm()
    assert_allclose(booster.predict(model.encode(X_new)), model.predict_risk(X_new), atol=1e-12)
    assert any("_over_" in name for name in booster.feature_name())


def test_one_row_a_batch_any_n_jobs_and_a_saved_model_agree(model):
    p = model.predict_risk(X_new)
    assert_allclose([model.predict_risk(r)[0] for r in X_new[:50].to_dict("records")], p[:50])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_risk(X_new), p)
    assert_array_equal(fit(X, y, n_jobs=1).predict_risk(X_new), p)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_zeros_infinities_and_gaps_give_probabilities(model):
    odd = X_new[:4].assign(assets=[0, np.inf, np.nan, -1e308], debt=[0, np.inf, 1, 1e308])
    p = model.predict_risk(odd.assign(claimed=pd.NaT))
    assert ((p > 0) & (p < 1)).all()


@pytest.mark.parametrize("form", [sparse.csr_matrix, np.float32, lambda X: X[:, :1]])
@pytest.mark.parametrize("n_rows", [60, 3000])
def test_any_table_can_have_them(form, n_rows):
    table, labels, _ = draw(n_rows, 0.08)
    model, rows = fit(form(table), labels), form(table)
    assert model.predict_risk(rows).mean() == pytest.approx(labels.mean(), rel=0.3)
    assert_allclose(model.to_lightgbm().predict(model.encode(rows)), model.predict_risk(rows))


def test_logistic_members_refuse_them():
    with pytest.raises(ValueError, match="LightGBM members"):
        BalancedBaggingCorrected("logistic", derive_features=True).fit(X, y)
