"""The report over the whole range of risks, by segment, and where events come in clusters."""

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from rarebag import calibration_report, expected_count


def days_of_rows(rng, n_days=80, a_day=200, spread=1.0):
    """Risks that are right on average, though each day has a factor of its own."""
    day = np.repeat(np.arange(n_days), a_day)
    p = np.minimum(rng.lognormal(-4.6, 0.9, len(day)), 0.1)
    factor = rng.lognormal(-(spread**2) / 2, spread, n_days)
    return rng.random(len(day)) < p * factor[day], p, day


def failures(count, make_report):
    rng = np.random.default_rng(0)
    return np.mean([make_report(rng).status == "fail" for _ in range(count)])


@pytest.mark.slow
def test_groups_keep_false_alarms_rare_and_real_errors_in_sight():
    def report(factor, grouped):
        def make_report(rng):
            y, p, day = days_of_rows(rng, a_day=400)
            return calibration_report(y, factor * p, groups=day if grouped else None)

        return make_report

    assert failures(100, report(1, True)) <= 0.05 < 0.2 < failures(100, report(1, False))
    assert failures(30, report(3, True)) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("n_segments", [2, 80])
def test_many_segments_raise_no_more_false_alarms(n_segments):
    def make_report(rng):
        y, p, day = days_of_rows(rng, spread=0)
        return calibration_report(y, p, by=day % n_segments)

    assert failures(150, make_report) <= 0.06


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_wrong_segment_is_named_and_drawn():
    matplotlib.use("agg")
    y, p, day = days_of_rows(np.random.default_rng(1), a_day=600, spread=0)
    names = np.take([r"$\cost{$", "<i>north", "south", "west"], day % 4)
    report = calibration_report(y, np.where(names == "south", p / 2, p), by=pd.Series(names))
    table = pd.DataFrame(report.segments)
    assert list(table.segment[table.status == "fail"]) == ["south"]
    assert table.events.sum() == y.sum()
    assert "south" in report.checks[-1].message
    assert "<i>" not in report._repr_html_()
    ax = report.plot()
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_xticklabels()] == list(table.segment)
    plt.close(ax.figure)


def test_the_report_s_count_covers_new_days_where_noise_alone_does_not():
    rng, covered = np.random.default_rng(2), []
    for _ in range(10):
        (y, p, day), (y_new, p_new, day_new) = (days_of_rows(rng, 60, 800) for _ in range(2))
        report = calibration_report(y, 0.8 * p, groups=day)
        for own in (day_new == k for k in range(30)):
            counts = report.expected_count(0.8 * p_new[own]), expected_count(0.8 * p_new[own])
            covered.append([count.low <= y_new[own].sum() <= count.high for count in counts])
    with_spread, noise_alone = np.mean(covered, axis=0)
    assert with_spread > 0.92 > 0.7 > noise_alone
    month, one = (report.expected_count(p_new, groups=g) for g in (day_new, None))
    assert month.high - month.low < (one.high - one.low) / 3


@pytest.mark.parametrize("factor", [1e-2, 1e-4, 6])
def test_an_error_among_the_low_risks_fails_and_is_marked(factor):
    rng = np.random.default_rng(3)
    risk = expit(rng.normal(-7, 2.2, 100_000))
    p = np.where(risk < 0.002, factor * risk, risk)
    report = calibration_report(rng.random(len(risk)) < risk, p)
    assert report.status == "fail"
    assert report.failed_ranges[0][0] < 0.002 * factor


def test_overconfident_noise_fails_with_few_events():
    def make_report(rng):
        risk = expit(rng.normal(-4.2, 0.1, 2500))
        return calibration_report(rng.random(2500) < risk, expit(10 * (logit(risk) + 4.2) - 4.7))

    assert failures(40, make_report) > 0.85


@pytest.mark.parametrize("factor", [0.15, 0.5, 2, 5])
def test_plain_drift_is_not_blamed_on_one_mistake(factor):
    y, p, _ = days_of_rows(np.random.default_rng(4), spread=0)
    cause = calibration_report(y, factor * p).cause
    assert cause.startswith("The data single out none")
    assert "drift" in cause


@pytest.mark.parametrize(
    ("cuts", "status"),
    [(np.arange(80), "inconclusive"), ([40], "pass"), ([1, 2, 3, 4], "pass")],
    ids=["all small", "all large", "a few small"],
)
def test_segments_pass_only_where_most_events_are_in_segments_that_do(cuts, status):
    y, p, day = days_of_rows(np.random.default_rng(5), a_day=600, spread=0)
    report = calibration_report(y, p, by=np.digitize(day, cuts))
    assert (report.checks[-1].status, report.ok) == (status, status == "pass")


@pytest.mark.parametrize("periods", ["days", "weeks", "text"])
def test_a_lack_of_events_in_the_latest_periods_is_blamed_on_unreported_labels(periods):
    rng = np.random.default_rng(6)
    y, p, day = days_of_rows(rng, a_day=600, spread=0)
    weeks = np.datetime64("2026-01-05") + day // 7 * 7
    by = {"days": day, "weeks": weeks, "text": weeks.astype(str)}[periods]
    is_reported = rng.random(len(y)) < (80 - day) / 30
    cause = calibration_report(y & is_reported, p, by=by).cause
    assert cause.startswith("Unreported labels")
    # Reports thin out from day 50, and by day 65 half are missing.
    assert any(f"from {name} on" in cause for name in by[(day >= 50) & (day < 65)])
    assert "recalibrat" not in cause.lower()
    for other in (y & (day >= 30), y & (rng.random(len(y)) < 0.6)):
        assert not calibration_report(other, p, by=by).cause.startswith("Unreported")


def test_the_last_region_in_the_alphabet_is_no_period():
    y, p, day = days_of_rows(np.random.default_rng(6), a_day=600, spread=0)
    report = calibration_report(y & (day < 70), p, by=np.where(day < 65, "east", "west"))
    assert report.status == "fail"
    assert not report.cause.startswith("Unreported")
