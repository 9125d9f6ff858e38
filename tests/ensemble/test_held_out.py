import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from truth import assert_honest, draw

from rarebag import BalancedBaggingCorrected, calibration_report


def test_the_held_out_risks_are_honest_and_leave_the_model_as_it_was(make):
    X, y, risk = draw(20_000)
    model = make(oob_score=True).fit(X, np.where(y, "fraud", "ok"))
    assert_honest(model.oob_risk_, risk, least_skill=0.88)
    assert model.oob_score_ == pytest.approx(average_precision_score(y, model.oob_risk_))
    assert calibration_report(y, model.oob_risk_).ok
    crossed = cross_val_predict(make(), X, y, method="predict_proba")[:, 1]
    assert 0.9 < model.oob_score_ / average_precision_score(y, crossed) < 1.04
    assert_allclose(
        model.predict_risk(X), make().fit(X, np.where(y, "fraud", "ok")).predict_risk(X)
    )


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ["lightgbm", "logistic", KNeighborsClassifier(3)])
@pytest.mark.parametrize("n_estimators", ["auto", 1, 14])
def test_on_noise_the_score_is_the_base_rate_even_with_repeated_customers(estimator, n_estimators):
    rng = np.random.default_rng(0)
    who = rng.integers(2500, size=8000)
    X, y = rng.normal(size=(2500, 8))[who], (rng.random(2500) < 0.06)[who]
    model = BalancedBaggingCorrected(estimator, n_estimators, oob_score=True, random_state=0)
    assert model.fit(X, y, groups=who).oob_score_ == pytest.approx(y.mean(), rel=0.3)
    assert np.isfinite(model.oob_risk_).all()


def test_it_follows_the_prevalence_and_works_with_validation_rows(make):
    X, y, risk = draw(12_000)
    model = make(oob_score=True).fit(X, y, None, None, *draw(3000, seed=1)[:2])
    assert_honest(model.oob_risk_, risk)
    moved = logit(model.with_prevalence(0.001).oob_risk_) - logit(model.oob_risk_)
    assert_allclose(moved, logit(0.001) - logit(y.mean()))


def test_where_it_is_absent_it_says_why(make):
    X, y, _ = draw(2000)
    with pytest.raises(AttributeError, match="oob_score=True"):
        _ = make().fit(X, y).oob_risk_
    model = make(oob_score=True).fit(X, y)
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.oob_score_ == model.oob_score_
    with pytest.raises(AttributeError, match="not kept in a saved model"):
        _ = loaded.oob_risk_
    with pytest.raises(ValueError, match="at least 5 events"):
        make(oob_score=True).fit(X, np.arange(2000) < 3)
