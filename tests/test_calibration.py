import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from truth import assert_honest

from rarebag._fit.calibration import Scores, calibrate_pool
from rarebag._metrics import as_counts
from rarebag._model.maps import (
    fit_isotonic,
    fit_sigmoid,
    probabilities,
    sigmoid_with_mean,
)
from rarebag._newton import fit_on_scores

pytestmark = pytest.mark.filterwarnings("error")


def outcomes(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(-4, 1.5, n_rows)
    return truth, rng.random(n_rows) < expit(truth), rng


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("stretch", "shift"), [(1, 0), (0.1, 3), (-2, 0), (300, 1e4)])
def test_the_line_is_a_logistic_regression(stretch, shift, weighted):
    truth, y, rng = outcomes(5000)
    weight = rng.uniform(0.1, 5, 5000) if weighted else None
    reference = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12)
    reference.fit(truth[:, None], y, weight)
    scores = stretch * truth + shift
    sigmoid = fit_on_scores(scores, y, as_counts(y, weight))
    assert_allclose(sigmoid(scores), reference.decision_function(truth[:, None]), atol=1e-5)


@pytest.mark.parametrize("stretch", [1e-4, 0.05, 0.5, 1, 3, 40])
def test_a_sigmoid_recovers_the_truth(stretch):
    truth, y, _ = outcomes(60_000)
    scores = stretch * truth + 3
    assert_honest(expit(fit_sigmoid(scores, y)(scores)), expit(truth), 0.05, 0.05, 0.99)


def test_with_few_events_the_slope_stays_near_one():
    slopes = []
    for seed in range(30):
        truth, _, rng = outcomes(60, seed)
        y = np.isin(
            np.arange(60), rng.choice(60, 2, replace=False, p=np.exp(truth) / np.exp(truth).sum())
        )
        slopes.append(fit_sigmoid(truth, y).slope)
    assert 0.2 < min(slopes) <= max(slopes) < 1.8


def test_tight_scores_without_signal_are_not_stretched():
    for seed in range(20):
        _, y, rng = outcomes(600, seed)
        assert fit_sigmoid(rng.normal(0, 1e-3, 600), y).slope == pytest.approx(1, abs=0.05)


def test_backward_scores_keep_their_order_and_give_the_base_rate():
    truth, y, _ = outcomes(20_000)
    sigmoid = fit_sigmoid(-truth, y)
    assert sigmoid.slope > 0
    assert_allclose(expit(sigmoid(-truth)), y.mean(), rtol=0.02)


@pytest.mark.parametrize("wild", [-1e4, 1e4])
def test_one_wild_score_does_not_flatten_the_sigmoid(wild):
    truth, y, _ = outcomes(20_000)
    sigmoid = fit_sigmoid(np.append(truth, wild), np.append(y, wild < 0))
    assert_honest(expit(sigmoid(truth)), expit(truth), 0.1, 0.1, 0.98)


def test_an_isotonic_map_recovers_a_bent_truth():
    truth, y, _ = outcomes(100_000)
    scores = np.exp(truth)
    assert_honest(expit(fit_isotonic(scores, y)(scores)), expit(truth), 0.05, 0.05, 0.98)


@pytest.mark.parametrize("fit", [fit_sigmoid, fit_isotonic])
def test_the_unit_of_weights_and_rows_of_weight_zero_change_nothing(fit):
    truth, y, rng = outcomes(3000)
    weight = rng.uniform(0.5, 2, 3000)
    expected = fit(truth, y, weight)(truth)
    for unit in (1e-200, 1e200):
        assert_allclose(fit(truth, y, unit * weight)(truth), expected, atol=1e-6)
    padded = fit(np.append(truth, 99 * truth), np.append(y, ~y), np.append(weight, 0 * weight))
    assert_allclose(padded(truth), expected, atol=1e-6)


@pytest.mark.parametrize("fit", [fit_sigmoid, fit_isotonic])
@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(st.floats(-800, 800), st.floats(1e-3, 1e3)), min_size=2, max_size=30),
    st.data(),
)
def test_any_map_rises_and_is_never_certain(fit, rows, data):
    scores, weight = np.transpose(rows)
    y = np.arange(len(rows)) < data.draw(st.integers(1, len(rows) - 1))
    log_odds = fit(scores, y, weight)(np.linspace(-1000, 1000, 101))
    assert np.isfinite(log_odds).all()
    assert (np.diff(log_odds) >= -1e-12).all()
    assert 0 < probabilities(log_odds).min() <= probabilities(log_odds).max() < 1


def test_tiny_probabilities_keep_their_digits_in_both_columns():
    assert_allclose(probabilities(np.array([-200.0, 200.0]))[[0, 1], [1, 0]], np.exp(-200))


def test_a_sigmoid_can_be_given_its_mean():
    truth, _, rng = outcomes(1000)
    weight = rng.random(1000)
    sigmoid = sigmoid_with_mean(2.0, truth, weight, 0.001)
    assert sigmoid.slope == 2
    assert np.average(expit(sigmoid(truth)), weights=weight) == pytest.approx(0.001)


def test_the_sigmoid_of_noisy_members_is_carried_to_their_mean():
    truth, y, rng = outcomes(100_000)
    scores = truth + 1 + rng.normal(0, 1, (5, len(y)))
    held_out = rng.integers(5, size=len(y)) == np.arange(5)[:, None]
    sigmoid = calibrate_pool(
        Scores(scores, scores.mean(axis=0), np.zeros(len(y))), held_out, y, np.ones(len(y))
    )
    assert_honest(expit(sigmoid(scores.mean(axis=0))), expit(truth), 0.05, 0.08)
    assert fit_sigmoid(scores[0], y).slope < 0.85 * sigmoid.slope
