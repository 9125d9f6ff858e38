import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from scipy.stats import norm

from rarebag._prior import correct_prior, prior_offset

rates = st.floats(1e-9, 1 - 1e-9)


def test_reference_values():
    assert round(prior_offset(0.5, 344 / 14000), 4) == 3.6813
    assert correct_prior([0.5, 0.9, 0.2], 0.5, 0.04).round(4).tolist() == [0.04, 0.2727, 0.0103]


def test_agrees_with_bayes_rule():
    x = np.linspace(-4, 6, 50)

    def posterior(rate):
        event = rate * norm.pdf(x, 2)
        return event / (event + (1 - rate) * norm.pdf(x))

    assert_allclose(correct_prior(posterior(0.3), 0.3, 0.001), posterior(0.001), rtol=1e-10)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 1)), rates, rates)
def test_keeps_order_and_ends(values, train, true):
    p = np.array([-0.0, *values, 1])
    p = np.sort(np.concatenate([p, np.nextafter(p, 1)]))
    corrected = correct_prior(p, train, true)
    assert (np.diff(corrected) >= 0).all()
    assert (corrected[0], corrected[-1]) == (0, 1)


@settings(derandomize=True, deadline=None)
@given(rates, rates, rates)
def test_subtracts_the_offset_from_the_log_odds(p, train, true):
    expected = expit(logit(p) - prior_offset(train, true))
    assert correct_prior(p, train, true) == pytest.approx(expected, rel=1e-9)


def test_a_carried_cut_off_flags_the_same_rows():
    p = np.random.default_rng(0).random(1000).round(2)
    flagged = correct_prior(p, 0.5, 0.01) >= correct_prior(0.7, 0.5, 0.01)
    assert (flagged == (p >= 0.7)).all()


def test_keeps_the_container():
    assert type(correct_prior(0.5, 0.5, 0.04)) is float
    assert correct_prior([], 0.5, 0.04).shape == (0,)
    series = pd.Series([0.5, 1], index=["b", "a"], name="risk", dtype="float32")
    pd.testing.assert_series_equal(
        correct_prior(series, 0.5, 0.04), pd.Series([0.04, 1], index=["b", "a"], name="risk")
    )
    corrected = correct_prior(pl.Series("risk", [0.5, 1], dtype=pl.Float32), 0.5, 0.04)
    assert (corrected.name, corrected.to_list()) == ("risk", pytest.approx([0.04, 1], rel=1e-12))


@pytest.mark.parametrize("rate", [0, 1, -0.1, 400, np.nan, "0.04", None, [0.04]])
def test_bad_rates_are_named(rate):
    with pytest.raises(ValueError, match="true_rate"):
        correct_prior(0.5, 0.5, rate)


def test_a_percentage_gets_a_hint():
    with pytest.raises(ValueError, match=r"For 4%, pass 0\.04"):
        prior_offset(0.5, 4)


@pytest.mark.parametrize(
    ("p", "message"),
    [
        ([0.1, np.nan], "1 missing"),
        ([0.1, 40], "percentages"),
        ([-2.0, 0.3], "log-odds"),
        (["high"], "must hold probabilities"),
        ([[0.9, 0.1], [0.3, 0.7]], "both columns"),
    ],
)
def test_bad_probabilities_are_refused(p, message):
    with pytest.raises(ValueError, match=message):
        correct_prior(p, 0.5, 0.04)
