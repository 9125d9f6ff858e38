"""The level of risk over time is one additive term, wherever the model is used."""

import pickle
import re
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from everyday import with_outcomes
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from truth import skill

from rarebag import BalancedBaggingCorrected

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

START, LAST_DAY = pd.Timestamp("2024-01-01"), 300  # a Monday
LEVELS = {
    "steady": lambda day: 0 * day,
    "step up": lambda day: 1.0 * (day > 190),
    "step down": lambda day: -1.0 * (day > 190),
    "rise": lambda day: 1.5 * np.minimum(day / LAST_DAY, 1),
    "decline": lambda day: -1.5 * np.minimum(day / LAST_DAY, 1),
    "bursts": lambda day: 1.8 * np.isin(day // 4, [7, 19, 26, 41, 55, 62, 74]),
    "one last burst": lambda day: 1.8 * (day // 4 == 74),
}


def at(day):
    return START + pd.to_timedelta(np.round(day * 86_400), "s")


def log(level, seed=0, n_rows=36_000, rate=0.04):
    """Return the shuffled rows up to the last day, and those of the next sixty days."""
    rng = np.random.default_rng([seed, 3])
    day, load = rng.uniform(0, LAST_DAY + 60, n_rows), rng.normal(size=n_rows)
    X = {"load": load, "noise": rng.normal(size=n_rows), "at": at(day)}
    table = with_outcomes(X, load + level(day), rate, rng)
    return table.take(day < LAST_DAY), table.take(day >= LAST_DAY)


def level_of(model, rows):
    return model.predict_risk(rows.X).mean() / rows.risk.mean()


def over_time(model, days):
    """The log-odds of one row, at the same hour of the same weekday in many weeks."""
    return model.decision_function(pd.DataFrame({"load": 0.0, "noise": 0.0, "at": at(days)}))


def reported_late(past, mean_delay, seed=0):
    delay = np.random.default_rng([seed, 5]).exponential(mean_delay, len(past.y))
    return past.y * (past.X["at"] + pd.to_timedelta(delay, "D") < at(LAST_DAY)).to_numpy()


@pytest.mark.parametrize("shape", ["steady", "step up", "step down", "rise", "decline", "bursts"])
def test_the_future_gets_the_level_that_lasts(make, shape):
    levels = []
    for seed in range(3):
        past, future = log(LEVELS[shape], seed)
        model = make().fit(past.X, past.y)
        assert model.predict_risk(past.X).mean() == pytest.approx(past.y.mean(), rel=0.06)
        levels.append(level_of(model, future))
    # Bursts are part of the usual level, though none falls in these sixty days.
    expected = past.risk.mean() / future.risk.mean() if shape == "bursts" else 1
    assert np.mean(levels) == pytest.approx(expected, rel=0.2)


def test_one_last_burst_is_seen_but_not_carried_forward(make):
    past, future = log(LEVELS["one last burst"])
    model = make().fit(past.X, past.y)
    assert level_of(model, past.take(past.X["at"] > at(297))) == pytest.approx(1, abs=0.35)
    assert level_of(model, future) == pytest.approx(1, abs=0.15)  # the burst is at over 4


def test_a_step_is_where_it_happened_and_the_far_future_is_like_the_near(make):
    past, _ = log(LEVELS["step up"])
    model = make().fit(past.X, past.y)
    weeks = 7 * np.arange(43) + 0.5
    term = over_time(model, weeks)
    assert term[weeks > 210].mean() - term[weeks < 170].mean() == pytest.approx(1, abs=0.2)
    assert np.ptp(over_time(model, 7 * np.array([44, 60, 5000]) + 0.5)) == 0


@pytest.mark.slow
def test_steady_logs_seldom_get_a_term_and_never_a_warning():
    spreads = []
    for seed in range(20):
        past, _ = log(LEVELS["steady"], seed, n_rows=8000)
        model = BalancedBaggingCorrected("logistic", random_state=seed).fit(past.X, past.y)
        spreads.append(np.ptp(over_time(model, 7 * np.arange(50) + 0.5)))
    assert np.count_nonzero(spreads) <= 4


@pytest.mark.parametrize("mean_delay", [10, 25])
def test_late_labels_are_not_carried_forward_and_the_warning_s_remedy_works(make, mean_delay):
    past, future = log(LEVELS["steady"], n_rows=80_000)
    y = reported_late(past, mean_delay)
    with pytest.warns(UserWarning, match="'at'.*labels arrive late") as caught:
        model = make().fit(past.X, y)
    [warning] = caught
    assert warning.filename == __file__
    assert level_of(model, future) == pytest.approx(1, abs=0.12)
    last_complete = pd.Timestamp(re.search(r"after (\S+),", str(warning.message))[1])
    assert 1 < (at(LAST_DAY) - last_complete).days / mean_delay < 4.5
    kept = (past.X["at"] <= last_complete).to_numpy()
    assert level_of(make().fit(past.X[kept], y[kept]), future) == pytest.approx(1, abs=0.12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "n_rows", "mean_delay", "fewest", "most"),
    [
        *((shape, 24_000, 0, 0, 3) for shape in LEVELS),
        ("steady", 24_000, 15, 12, 30),  # 750 events show such a fall only about half the time
        ("steady", 80_000, 15, 27, 30),
    ],
)
def test_how_often_thirty_logs_warn_of_late_labels(shape, n_rows, mean_delay, fewest, most):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for seed in range(30):
            past, _ = log(LEVELS[shape], seed, n_rows)
            y = reported_late(past, mean_delay, seed)
            BalancedBaggingCorrected("logistic", random_state=seed).fit(past.X, y)
    assert fewest <= sum("arrive late" in str(warning.message) for warning in caught) <= most


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("shape", ["rise", "bursts"])
def test_a_constraint_on_the_time_holds_at_every_hour(make, shape, sign):
    past, _ = log(LEVELS[shape])
    model = make(monotonic_cst={"at": sign}).fit(past.X, past.y)
    term = over_time(model, np.arange(-10, 400, 1 / 24))
    assert (sign * np.diff(term) >= 0).all()
    if (shape, sign) == ("rise", 1):
        assert np.ptp(term) > 0.8


def test_hours_and_weekdays_are_learned_and_recur(make):
    past, future = log(lambda day: 1.5 * (day % 1 < 5 / 24) + 1.0 * (day % 7 >= 5))
    model = make().fit(past.X, past.y)
    assert model.column_kinds_["at"].endswith("the time, with its hour and weekday")
    assert skill(model.predict_risk(future.X), future.risk) > 0.9
    plain = make(time=None).fit(past.X, past.y)
    assert (plain.time_, plain.kept_together_) == (None, [])
    assert skill(plain.predict_risk(future.X), future.risk) < 0.8


def test_dates_have_no_hour_and_months_no_weekday(make):
    past, _ = log(LEVELS["steady"], n_rows=5000)
    for unit, ending in [("D", "the time, with its weekday"), ("M", "the time")]:
        X = past.X.assign(at=past.X["at"].dt.to_period(unit).dt.start_time)
        assert make().fit(X, past.y).column_kinds_["at"].endswith(ending)


def test_the_time_is_a_filled_date_and_a_number_only_if_named(make):
    past, future = log(LEVELS["step up"])
    rng = np.random.default_rng(0)

    def with_seconds(rows):
        return rows._replace(X=rows.X.assign(at=(rows.X["at"] - START).dt.total_seconds() + 1.7e9))

    assert make().fit(with_seconds(past).X, past.y).time_ is None
    named = make(time="at").fit(with_seconds(past).X, past.y)
    assert level_of(named, with_seconds(future)) == pytest.approx(1, abs=0.2)
    closed = (past.X["at"] + pd.Timedelta("9h")).mask(rng.random(len(past.y)) < 0.3)
    born = at(rng.integers(-20_000, -7000, len(past.y)))
    X = pd.concat([pd.DataFrame({"closed": closed, "born": born}), past.X], axis=1)
    assert make().fit(X, past.y).time_ == "at"


def test_a_column_that_rises_with_the_time_is_no_feature(make):
    past, _ = log(LEVELS["bursts"])
    X = past.X.assign(odometer=np.sqrt((past.X["at"] - START).dt.total_seconds()))
    model = make().fit(X, past.y)
    assert "tells the time" in model.column_kinds_["odometer"]
    assert_array_equal(model.predict_risk(X.assign(odometer=1e9)), model.predict_risk(X))


@pytest.fixture(scope="module")
def eventful():
    """A step and risky nights, and rows from before, during and after training."""
    past, future = log(lambda day: LEVELS["step up"](day) + (day % 1 < 0.25), n_rows=20_000)
    rows = pd.concat([past.X[:600], future.X[:200]], ignore_index=True)
    rows.loc[0, "at"], rows.loc[1, "at"] = at(-50), pd.NaT
    return past, rows


def test_exports_and_saves_hold_the_term(make, eventful):
    past, rows = eventful
    model = make(prevalence=0.01).fit(past.X, past.y)
    if model.estimator == "lightgbm":
        exported = model.to_lightgbm().predict(model.encode(rows))
    else:
        exported = model.to_logistic().predict_proba(model.encode(rows))[:, 1]
    assert_allclose(exported, model.predict_risk(rows), rtol=1e-9)
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict_risk(rows), model.predict_risk(rows))
    singly = [model.predict_risk(row) for row in rows[2:40].to_dict("records")]
    assert_allclose(np.ravel(singly), model.predict_risk(rows[2:40]))


def test_contributions_credit_the_term_to_the_time_alone(make, eventful):
    past, rows = eventful
    model = make().fit(past.X, past.y)
    parts = np.asarray(model.predict_contributions(rows))
    assert_allclose(expit(parts.sum(axis=1)), model.predict_risk(rows))
    early, late = (model.predict_contributions(rows.assign(at=at(day))) for day in (70.5, 350.5))
    moved = np.asarray(late - early)
    assert_allclose(np.delete(moved, 2, axis=1), 0, atol=1e-9)
    assert_allclose(moved[:, 2], moved[0, 2])
    assert moved[0, 2] == pytest.approx(1, abs=0.4)


def test_dask_finds_the_same_term_and_the_same_late_labels(make):
    past, future = log(lambda day: 1.0 * (day > 60))
    y = reported_late(past, 15)
    frame, models, messages = dd.from_pandas(past.X.assign(y=y), 3), [], []
    for data in [(past.X, y), (frame[list(past.X)], frame["y"])]:
        with pytest.warns(UserWarning, match="arrive late") as caught:
            models.append(make().fit(*data))
        messages.append([str(warning.message) for warning in caught])
    assert messages[0] == messages[1]
    for rows in (past.X, future.X):
        assert_allclose(*(model.predict_risk(rows) for model in models), atol=1e-6)


def test_a_prevalence_keeps_the_term_and_held_out_risks_leave_it_out(make):
    past, future = log(LEVELS["step up"])
    model = make(oob_score=True).fit(past.X, past.y)
    moved = model.with_prevalence(0.002).decision_function(future.X)
    assert_allclose(moved - model.decision_function(future.X), logit(0.002) - logit(past.y.mean()))
    is_later = (past.X["at"] > at(190)).to_numpy()
    assert model.oob_risk_[is_later].mean() < 1.1 * model.oob_risk_[~is_later].mean()
