import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from rarebag._decisions import cost_threshold, expected_count


def test_the_threshold_has_the_lowest_cost():
    rng = np.random.default_rng(0)
    p = rng.beta(0.5, 10, 400_000)
    y = rng.random(len(p)) < p
    cutoffs = [0.0125, 0.025, cost_threshold(5, 95), 0.1, 0.5]
    costs = [5 * (~y & (p > t)).sum() + 95 * (y & (p <= t)).sum() for t in cutoffs]
    assert np.argmin(costs) == 2


def test_costs_may_differ_by_row():
    assert cost_threshold(1, [0, 3, 99]).tolist() == [1, 0.25, 0.01]


@pytest.mark.parametrize("costs", [(-1, 5), (1, np.inf), (np.nan, 1), (0, 0)])
def test_bad_costs_are_refused(costs):
    with pytest.raises(ValueError, match="cost"):
        cost_threshold(*costs)


def quantiles_by_convolution(risks, level):
    chances = np.ones(1)
    for risk in risks:
        chances = np.convolve(chances, [1 - risk, risk])
    return tuple(np.searchsorted(chances.cumsum(), [(1 - level) / 2, (1 + level) / 2]))


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.floats(0, 1) | st.floats(0, 0.06) | st.floats(0.94, 1), max_size=200),
    st.sampled_from([0.5123, 0.9123, 0.99912]),
)
def test_bounds_are_the_quantiles_of_the_count(risks, level):
    assert expected_count(risks, level)[1:] == quantiles_by_convolution(risks, level)


@pytest.mark.parametrize("p", [1e-7, 1e-5, 3.9e-4, 4.1e-4, 0.01, 0.5, 0.9997, 0.999])
def test_equal_risks_give_binomial_quantiles(p):
    n = 1_000_000
    count = expected_count(np.full(n, p))
    assert count == (pytest.approx(n * p), *binom.ppf([0.025, 0.975], n, p))


@pytest.mark.parametrize("mean", [0.02, 0.5, 3, 20, 700])
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_coverage_by_simulation(mean, level):
    rng = np.random.default_rng(0)
    risks, n_each = rng.beta(1, 3, 20), 300
    risks *= mean / (n_each * risks.sum())
    counts = rng.binomial(n_each, risks, (20_000, 20)).sum(axis=1)
    _, low, high = expected_count(risks.repeat(n_each), level)
    assert np.mean((low <= counts) & (counts <= high)) > level - 0.005
    assert np.mean((low < counts) & (counts < high)) < level + 0.005  # and no wider than needed


def test_certain_rows_have_no_noise():
    assert expected_count([1, 0, 1, 1]) == (3, 3, 3)
    assert expected_count([]) == (0, 0, 0)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match=r"pass 0\.95"):
        expected_count([0.1], level=95)
    with pytest.raises(ValueError, match="both columns"):
        expected_count([[0.9, 0.1], [0.8, 0.2]])
    with pytest.raises(ValueError, match="one risk a row"):
        expected_count(np.full((3, 3), 0.1))
