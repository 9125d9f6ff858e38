import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from truth import assert_honest, draw, skill

from rarebag import BalancedBaggingCorrected, calibration_report


def exposed(n_rows, seed=0):
    X, _, yearly = draw(n_rows, 0.02, seed)
    rng = np.random.default_rng([seed, 1])
    table = pd.DataFrame(X, columns=list("abcd"))
    table["log_years"] = np.log(rng.uniform(0.05, 3, n_rows)) + 0.3 * table["a"]
    risk = expit(logit(yearly) + table["log_years"].to_numpy())
    return table, (rng.random(n_rows) < risk).astype(int), risk


(X, y, _), (X_new, y_new, risk) = exposed(30_000), exposed(30_000, 1)


@pytest.mark.parametrize("labels", [[0, 1], ["ok", "claim"]])
def test_exposure_enters_with_a_coefficient_of_one(make, labels):
    model = make(offset="log_years", oob_score=True).fit(X, np.take(labels, y))
    assert_honest(model.predict_risk(X_new), risk, least_skill=0.93)
    longer = X_new.assign(log_years=X_new["log_years"] + 5)
    assert_allclose(logit(model.predict_risk(longer)), logit(model.predict_risk(X_new)) + 5, 1e-6)
    assert model.feature_importances_[-1] == 0
    assert "offset" in model.column_kinds_["log_years"]
    assert calibration_report(y, model.oob_risk_).ok
    parts = model.predict_contributions(X_new[:20])
    assert_allclose(parts.sum(axis=1), model.decision_function(X_new[:20]))
    assert_allclose(np.abs(parts[:, 4]), np.abs(X_new["log_years"][:20]))
    loaded = pickle.loads(pickle.dumps(model))
    assert_allclose(loaded.predict_risk(X_new.iloc[0].to_dict()), model.predict_risk(X_new[:1]))


def test_rows_that_were_thinned_unevenly_give_the_population_s_risk(make):
    (table, labels, _), new = draw(150_000, 0.01), draw(30_000, 0.01, seed=1)
    share = np.where(table[:, 0] > 0, 0.3, 0.03)
    kept = (labels == 1) | (np.random.default_rng(2).random(len(share)) < share)
    model = make(offset=4).fit(np.c_[table, -np.log(share)][kept], labels[kept])
    assert_honest(model.predict_risk(np.c_[new.X, np.zeros(30_000)]), new.risk, least_skill=0.9)


def test_few_new_rows_build_on_an_older_score(make):
    few, new = draw(1500, seed=3), draw(30_000, seed=1)
    old_few, old_new = (np.c_[rows.X, logit(rows.risk) - 0.5] for rows in (few, new))
    # With 45 events, one seed's skill has a standard deviation of 0.06.
    models = (make(offset=4, random_state=seed).fit(old_few, few.y) for seed in range(6))
    built_on = np.mean([skill(model.predict_risk(old_new), new.risk) for model in models])
    assert built_on > max(0.9, skill(make().fit(*few[:2]).predict_risk(new.X), new.risk))


@pytest.mark.parametrize(
    "settings", [{"n_estimators": 1}, {"hard_negatives": 0}, {"calibration": None}, {}]
)
def test_the_offset_s_zero_is_arbitrary(make, settings):
    far, far_new = (t.assign(log_years=t["log_years"] + 12) for t in (X, X_new))
    p = make(offset="log_years", **settings).fit(far, y).predict_risk(far_new)
    assert_honest(p, risk, level=0.15, tilt=0.2, least_skill=0.88)


def test_it_holds_on_sparse_rows_validation_rows_and_after_recalibrating(make):
    table, new = (sparse.csr_matrix(t.to_numpy()) for t in (X, X_new))
    model = make(offset=4).fit(table, y, X_val=new[:10_000], y_val=y_new[:10_000])
    for own in (model, model.recalibrate(new, y_new)):
        assert_honest(own.predict_risk(new), risk, least_skill=0.9)


def test_with_several_classes_it_moves_the_event_alone(make):
    labels = np.where(y, "claim", np.where(X.index % 7, "ok", "lapse"))
    model = make(offset="log_years").fit(X, labels)
    longer = X_new.assign(log_years=X_new["log_years"] + 1)
    assert_allclose(
        model.decision_function(longer) - model.decision_function(X_new),
        np.tile([1.0, 0, 0], (len(X_new), 1)),
        atol=1e-9,
    )
    assert_honest(model.predict_risk(X_new), risk, level=0.15, tilt=0.2, least_skill=0.8)


def test_a_booster_says_how_to_add_it_and_a_logistic_model_holds_it():
    model = BalancedBaggingCorrected(offset="log_years").fit(X, y)
    with pytest.warns(UserWarning, match=r"expit\(raw \+ offset\)"):
        raw = model.to_lightgbm().predict(X_new, raw_score=True)
    assert_allclose(expit(raw + X_new["log_years"]), model.predict_risk(X_new))
    model = BalancedBaggingCorrected("logistic", offset="log_years").fit(X, y)
    assert model.coef_[0, -1] == 1
    assert_allclose(model.to_logistic().predict_proba(X_new), model.predict_proba(X_new))


@pytest.mark.parametrize(
    ("estimator", "offset", "change", "message"),
    [
        ("lightgbm", "years", {}, "years"),
        ("lightgbm", 9, {}, "offset"),
        ("lightgbm", "log_years", {"log_years": "long"}, "categories"),
        ("lightgbm", "log_years", {"log_years": X["log_years"].mask(X.index == 77)}, "finite"),
        ("logistic", "log_years", {"log_years": X["log_years"].mask(X.index == 77)}, "finite"),
        ("logistic", "log_years", {"log_years": -np.inf}, "log_years"),
        (GaussianNB(), "log_years", {}, "cannot be kept"),
        (LogisticRegression(), "log_years", {}, "cannot be kept"),
    ],
)
def test_an_unusable_offset_is_refused(estimator, offset, change, message):
    with pytest.raises(ValueError, match=message):
        BalancedBaggingCorrected(estimator, offset=offset).fit(X.assign(**change), y)
