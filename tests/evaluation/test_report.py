import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import binomtest

from rarebag._evaluation import calibration_report
from rarebag._metrics import probability_metrics
from rarebag._prior import correct_prior


def simulate(n_events=1000, n=40_000, spread=1.2, seed=0):
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-7, spread, n))
    for _ in range(3):
        risk = correct_prior(risk, risk.mean(), n_events / n)
    return rng.random(n) < risk, risk


y, risk = simulate()


def statuses(report):
    return [check.status for check in report.checks]


def share_of(status, risk, scores, n_runs=200, **options):
    rng = np.random.default_rng(1)
    reports = (
        calibration_report(rng.random(len(risk)) < risk, scores, **options) for _ in range(n_runs)
    )
    return np.mean([report.status == status for report in reports])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_events", "spread", "threshold"),
    [(3, 1, None), (30, 2, None), (200, 0.5, None), (200, 3, None), (200, 1.5, 0.1)],
)
def test_true_risks_seldom_fail(n_events, spread, threshold):
    _, risk = simulate(n_events, 8000, spread)
    assert share_of("fail", risk, risk, threshold=threshold) <= 0.05


@pytest.mark.slow
def test_true_risks_seldom_fail_under_uneven_weights():
    _, risk = simulate(100, 8000)
    weight = np.random.default_rng(2).lognormal(size=8000)
    assert share_of("fail", risk, risk, sample_weight=weight) <= 0.05


@pytest.mark.slow
def test_true_risks_usually_pass_with_200_events():
    _, risk = simulate(200, 8000)
    assert share_of("pass", risk, risk) >= 0.93


@pytest.mark.parametrize("factor", [0.5, 2])
def test_risks_off_by_two_fail_with_200_events(factor):
    _, risk = simulate(200, 8000)
    assert share_of("fail", risk, np.minimum(factor * risk, 1), n_runs=100) >= 0.95


def test_few_events_are_inconclusive_and_not_ok():
    report = calibration_report(*simulate(8))
    assert statuses(report) == ["inconclusive"] * 3
    assert (report.ok, report.cause) == (False, None)


def test_a_negligible_miss_passes_however_many_rows_prove_it():
    assert calibration_report(np.arange(1_000_000) % 10 == 0, np.full(1_000_000, 0.103)).ok


def balanced_rows():
    return np.concatenate([np.flatnonzero(y), np.flatnonzero(~y)[: y.sum()]])


@pytest.mark.parametrize(
    ("rows", "scores", "cause"),
    [
        (slice(None), correct_prior(risk, 0.025, 0.5), "Uncorrected"),
        (slice(None), correct_prior(risk, 0.5, 0.025), "applied twice"),
        (balanced_rows(), risk, "balanced holdout"),
        (slice(None), 1 - risk, "other class"),
        (slice(None), 1 - correct_prior(risk, 0.025, 0.5), "other class"),
        (slice(None), expit(2 * logit(risk) + 2.5), "too extreme"),
        (slice(None), expit(0.4 * logit(risk) - 2), "too close"),
        (slice(None), 0.7 * risk, "drift in the rate"),
        (~y, risk, "No row is an event"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_names_its_cause(rows, scores, cause):
    report = calibration_report(y[rows], scores[rows])
    assert report.status == "fail"
    assert cause in report.cause


def test_the_curve_is_checked_everywhere_and_must_be_sure_where_decisions_are_made():
    low = risk < 0.01
    scores = np.where(low, risk / 4, risk)
    assert statuses(calibration_report(y, scores, threshold=0.1))[1] == "fail"
    assert statuses(calibration_report(y, scores, threshold=0.002))[1] == "fail"
    assert statuses(calibration_report(y, risk, threshold=0.999))[1:] == ["inconclusive"] * 2


def test_top_bins_that_lack_their_promised_events_fail():
    assert statuses(calibration_report(y & (risk < 0.03), risk))[2] == "fail"


def test_figures_agree_with_direct_computation():
    report = calibration_report(y, risk)
    assert report.mean_predicted == pytest.approx(risk.mean())
    assert report.observed_rate == pytest.approx(y.mean())
    assert report.slope == pytest.approx(probability_metrics(y, risk)["slope"], rel=1e-4)
    for row in report.bins:
        inside = (row["risk_from"] <= risk) & (risk <= row["risk_to"])
        assert (row["rows"], row["events"]) == (inside.sum(), y[inside].sum())
        assert row["mean_predicted"] == pytest.approx(risk[inside].mean())
        exact = binomtest(row["events"], row["rows"]).proportion_ci()
        assert (row["observed_low"], row["observed_high"]) == pytest.approx(exact)
    assert report.bins[-1]["rows"] < report.bins[0]["rows"] / 5
    assert pd.DataFrame(report.bins).shape == pl.DataFrame(report.bins).shape == (12, 8)


def test_weights_restore_a_thinned_holdout():
    rows = balanced_rows()
    weight = np.where(y[rows], 1, (~y).sum() / y.sum())
    report = calibration_report(y[rows], risk[rows], sample_weight=weight)
    assert report.status != "fail"
    assert report.observed_rate == pytest.approx(y.mean())


def test_only_the_ratios_of_weights_matter():
    kept = np.arange(len(y)) % 2 == 0
    assert repr(calibration_report(y, risk, sample_weight=1e6 * kept)) == repr(
        calibration_report(y[kept], risk[kept])
    )


def test_uncorrected_scores_on_balanced_rows_get_a_note():
    rows = balanced_rows()
    report = calibration_report(y[rows], correct_prior(risk[rows], y.mean(), 0.5))
    assert "If they were balanced" in repr(report)


@pytest.mark.parametrize("vector", [np.array, list, pd.Series, pl.Series])
def test_the_event_may_be_either_label(vector):
    names, expected = vector(np.where(y, "fraud", "ok")), calibration_report(y, risk).bins
    assert calibration_report(names, vector(risk), pos_label="fraud").bins == expected
    assert calibration_report(names, np.column_stack([risk, 1 - risk])).bins == expected
    assert calibration_report(vector(2 * y - 1), np.column_stack([1 - risk, risk])).bins == expected
    assert calibration_report(vector(1 - y), risk, pos_label=0).bins == expected


def test_a_common_label_1_cannot_hide_a_miss_on_the_rare_class():
    right, wrong = (calibration_report(~y, 1 - scores) for scores in (risk, risk / 2))
    assert statuses(right)[0] == "pass"
    assert statuses(wrong)[0] == "fail"
    assert "common class" in repr(right)
    assert "common class" in wrong.cause


@pytest.mark.parametrize("label", [0, False, -1])
def test_a_sample_without_events_is_scored_as_such(label):
    report = calibration_report([label] * 50, [[0.999, 0.001]] * 50)
    assert (report.n_events, report.status) == (0, "inconclusive")
    assert report.mean_predicted == pytest.approx(0.001)


@pytest.mark.parametrize(
    ("labels", "p", "options", "message"),
    [
        (["fraud", "ok"], [0.1, 0.2], {}, "pos_label='fraud'"),
        ([1, 2], [0.1, 0.2], {}, "Say which"),
        (["fraud", "ok"], [0.1, 0.2], {"pos_label": "Fraud"}, "not among"),
        ([0, 1], [0.1], {}, "1 rows"),
        ([0, 1], [0.1, np.nan], {}, "missing"),
        ([0, np.nan], [0.1, 0.1], {}, "missing"),
        (pd.array([pd.NA, True]), [0.1, 0.1], {}, "missing"),
        ([0, 1], [-3, 2], {}, "log-odds"),
        ([0, 1], [[0.1, 0.2], [0.1, 0.2]], {}, "add up"),
        ([0, 1], [0.1, 0.2], {"threshold": 5}, r"0\.05"),
        ([0.1, 0.2], [0, 1], {}, "continuous"),
        ([0, 1, 2], [0.1, 0.2, 0.3], {}, "Say which"),
        ([], [], {}, "one probability a row"),
    ],
)
def test_unclear_input_is_refused(labels, p, options, message):
    with pytest.raises(ValueError, match=message):
        calibration_report(labels, p, **options)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.floats(0, 1)), min_size=1, max_size=40))
def test_bins_account_for_every_row(rows):
    y, p = zip(*rows, strict=True)
    report = calibration_report(y, p)
    assert sum(row["rows"] for row in report.bins) == len(y)
    assert sum(row["events"] for row in report.bins) == sum(y)
    assert all(b["observed_low"] <= b["observed_rate"] <= b["observed_high"] for b in report.bins)
    assert max(map(len, repr(report).splitlines())) <= 100


def test_html_shows_each_status_and_pads_its_cells():
    html = calibration_report(y, risk / 2, by=np.arange(len(y)) % 2)._repr_html_()
    assert html.count(">fail</strong>") >= 4  # the mean, the segments check, and each segment
    assert html.count("<td") == html.count('<td style="padding:') > 0


def test_labels_stay_text_in_html():
    html = calibration_report(np.where(y, "<b>", "ok"), risk, pos_label="<b>")._repr_html_()
    assert "&lt;b&gt;" in html
    assert "<b>" not in html
