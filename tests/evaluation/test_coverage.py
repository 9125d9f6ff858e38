"""The report's intervals and error rates, against simulated truth."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from rarebag import calibration_report

POPULATION = expit(np.random.default_rng(0).normal(-4.5, 1.5, 50_000))
# Each row of the population once as an event and once as none, weighted by its chances.
ENDLESS = np.repeat([1, 0], len(POPULATION)), np.tile(POPULATION, 2)
TRUTH = [
    score(*ENDLESS, sample_weight=np.r_[POPULATION, 1 - POPULATION])
    for score in (average_precision_score, roc_auc_score)
]


def simulate(rng, n_rows, kept=1.0, n_groups=None, spread=0.0, copies=1):
    """Return whether a report of true risks passes, and covers a count and both rankings."""
    p, new = rng.choice(POPULATION, (2, n_rows))
    groups = np.arange(n_rows) % (n_groups or n_rows)
    factors = rng.lognormal(-(spread**2) / 2, spread, n_rows)
    y = rng.random(n_rows) < p * factors[groups]
    rows = np.flatnonzero(y | (rng.random(n_rows) < kept)).repeat(copies)
    report = calibration_report(
        y[rows],
        p[rows],
        sample_weight=np.where(y[rows], 1, 1 / kept),
        groups=groups[rows] if n_groups or copies > 1 else None,
    )
    new = new[: n_rows // (n_groups or 1)]
    count, outcomes = report.expected_count(new), rng.poisson(new.sum() * factors[-100:])
    intervals = report.average_precision_interval, report.auroc_interval
    return [
        report.status != "fail",
        np.mean((count.low <= outcomes) & (outcomes <= count.high)),
        *(low <= truth <= high for truth, (low, high) in zip(TRUTH, intervals, strict=True)),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting",
    [
        {"n_rows": 400},
        {"n_rows": 8000},
        {"n_rows": 1000, "kept": 0.05},
        {"n_rows": 8000, "kept": 0.02},
        {"n_rows": 1000, "copies": 5},
        {"n_rows": 600, "n_groups": 3, "spread": 0.5},
        {"n_rows": 6000, "n_groups": 3, "spread": 0.8},
        {"n_rows": 6000, "n_groups": 30, "spread": 0.5},
    ],
    ids=str,
)
def test_every_stated_rate_holds(setting):
    rng, n_runs = np.random.default_rng(1), 200
    rates = np.mean([simulate(rng, **setting) for _ in range(n_runs)], axis=0)
    assert (rates > 0.95 - 2 * np.sqrt(0.95 * 0.05 / n_runs)).all(), rates


def test_intervals_are_little_wider_than_the_noise_with_many_events():
    rng = np.random.default_rng(2)
    risks = rng.choice(POPULATION, (80, 15_000))
    reports = [calibration_report(rng.random(len(p)) < p, p) for p in risks]
    for name in ("average_precision", "auroc"):
        width = np.mean([np.diff(getattr(report, f"{name}_interval")) for report in reports])
        assert 3 < width / np.std([getattr(report, name) for report in reports]) < 5
    count = reports[0].expected_count(risks[1])
    # The holdout's noise and that of the new rows, each of a Poisson count.
    assert count.high - count.low == pytest.approx(2 * 1.96 * np.sqrt(2 * count.estimate), rel=0.1)


def test_the_ranking_measures_equal_scikit_learn_s_with_ties_and_weights():
    rng = np.random.default_rng(3)
    p, weight = POPULATION[:3000].round(2), rng.integers(0, 4, 3000)
    y = rng.random(len(p)) < p
    report = calibration_report(y, p, sample_weight=weight)
    assert [report.average_precision, report.auroc] == pytest.approx(
        [score(y, p, sample_weight=weight) for score in (average_precision_score, roc_auc_score)]
    )


def test_merging_non_events_changes_no_figure():
    p = POPULATION[:3000].round(3)
    y = np.random.default_rng(4).random(len(p)) < p
    nearly_equal = 1 + 1e-10 * np.arange(len(p))
    merged, by_row = (calibration_report(y, p, sample_weight=w) for w in (None, nearly_equal))
    for name in ("average_precision_interval", "auroc_interval", "average_precision", "auroc"):
        assert getattr(merged, name) == pytest.approx(getattr(by_row, name), rel=1e-5)


def test_a_perfect_ranking_of_few_events_gets_the_exact_binomial_bound():
    report = calibration_report(np.arange(100) >= 95, np.arange(100) / 100)
    assert report.auroc_interval == pytest.approx((0.025 ** (1 / 5), 1))
