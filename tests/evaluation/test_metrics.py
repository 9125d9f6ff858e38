import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from rarebag._metrics import Ranking, probability_metrics

rows = st.tuples(st.booleans(), st.integers(1, 9), st.sampled_from([0.0, 0.3, 1.0, 7.0]))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(rows, max_size=30))
def test_metrics_equal_scikit_learns_with_ties_and_weights(drawn):
    y, tenths, weight = map(np.array, zip((True, 4, 1.0), (False, 5, 1.0), *drawn, strict=True))
    p, found = tenths / 10, probability_metrics(y, tenths / 10, weight)
    for name, reference in {
        "average_precision": metrics.average_precision_score,
        "auroc": metrics.roc_auc_score,
        "log_loss": metrics.log_loss,
        "brier": metrics.brier_score_loss,
    }.items():
        assert found[name] == pytest.approx(reference(y, p, sample_weight=weight))


def test_slope_and_level():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-4, 1.5, 30_000)
    y, p = rng.random(30_000) < expit(log_odds), expit(2 * log_odds + 3)
    found = probability_metrics(y, p)
    reference = LogisticRegression(C=np.inf, tol=1e-10).fit(logit(p)[:, None], y)
    assert found["slope"] == pytest.approx(reference.coef_[0, 0], rel=1e-3)
    assert found["slope"] == pytest.approx(0.5, abs=0.04)
    assert found["predicted_observed"] == pytest.approx(p.sum() / y.sum())


def test_influence_is_the_derivative_of_average_precision():
    rng = np.random.default_rng(0)
    y, p, weight = rng.random(40) < 0.3, rng.random(40).round(1), rng.uniform(0.5, 2, 40)
    nudged = [
        metrics.average_precision_score(y, p, sample_weight=weight * (1 + 1e-7 * step))
        for step in [np.zeros(40), *np.eye(40)]
    ]
    expected = (np.array(nudged[1:]) - nudged[0]) / 1e-7
    assert Ranking(y, p).average_precision_influence(weight) == pytest.approx(expected, abs=1e-6)
