"""Tables with their times, keys and repeats left in, under default settings."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.naive_bayes import GaussianNB
from truth import COEF, draw, skill, slope

from rarebag import BalancedBaggingCorrected

START = pd.Timestamp("2025-03-01")
CLOCKS = {
    "datetime": lambda days: START + pd.to_timedelta(days, "D"),
    "ISO text": lambda days: (START + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d %H:%M"),
    "zoned": lambda days: (START + pd.to_timedelta(days, "D")).tz_localize("UTC"),
    "Unix": lambda days: (1.7e9 + 86400 * days).round(),
    "Unix milliseconds": lambda days: (1.7e12 + 864e5 * days).round(),
}


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


def outcomes(risk, seed=0):
    return (np.random.default_rng([seed, 7]).random(len(risk)) < np.asarray(risk)).astype(int)


def stormy(n_rows=60_000, n_days=250):
    """Rows in order of time. Some days are far riskier, and the past ends on such days."""
    rng, (X, _, calm) = np.random.default_rng(1), draw(n_rows, 0.01)
    days = np.sort(rng.uniform(0, n_days, n_rows))
    storm = np.where(rng.random(n_days) < 0.08, 2.5, 0)
    storm[197:200] = 2.5
    risk = expit(logit(calm) + storm[days.astype(int)])
    return frame(X), days, outcomes(risk), risk, days < 200


@pytest.mark.slow
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("clock", CLOCKS)
def test_the_future_does_not_inherit_the_last_days(make, clock, shuffled):
    X, days, y, _, is_past = stormy()
    X["at"], past = CLOCKS[clock](days), np.flatnonzero(is_past)
    past = np.random.default_rng(0).permutation(past) if shuffled else past
    model = make(time="at" if "Unix" in clock else "auto").fit(X.iloc[past], y[past])
    assert (model.time_, model.kept_together_) == ("at", ["time"])
    assert model.predict_risk(X[~is_past]).mean() == pytest.approx(y[past].mean(), rel=0.25)


def test_a_serial_number_does_not_stand_in_for_the_time(make):
    X, _, y, _, past = stormy()
    with pytest.warns(UserWarning, match="runs down the table.*time=.*groups="):
        model = make().fit(X.assign(ticket=np.arange(len(y)))[past], y[past])
    assert model.kept_together_ == []
    assert model.feature_importances_[-1] == 0
    assert model.column_kinds_["ticket"] == "ignored: row numbers"


@pytest.mark.slow
def test_columns_that_name_the_day_do_not_leak_between_folds():
    X, days, y, risk, past = stormy()
    X[["wind", "rain"]] = np.random.default_rng(2).normal(size=(250, 2))[days.astype(int)]
    X["at"] = CLOCKS["datetime"](days // 1)

    def future_skill(table, **settings):
        models = (BalancedBaggingCorrected(random_state=seed, **settings) for seed in range(4))
        risks = (model.fit(table[past], y[past]).predict_risk(table[~past]) for model in models)
        return np.mean([skill(p, risk[~past]) for p in risks])

    assert future_skill(X) > future_skill(X.drop(columns="at"), time=None) + 0.05


def test_the_time_can_be_named_for_any_member():
    X, days, y, _, _ = stormy(8000)
    for estimator in ("lightgbm", GaussianNB()):
        model = BalancedBaggingCorrected(estimator, time=4).fit(X.assign(day=days // 1), y)
        assert (model.time_, model.kept_together_) == ("day", ["time"])
    with pytest.raises(ValueError, match="week"):
        BalancedBaggingCorrected(time="week").fit(X, y)


@pytest.mark.parametrize("years", [3, 70])
def test_a_date_with_a_trend_keeps_its_signal(make, years):
    share = np.random.default_rng(0).random(40_000)
    X = frame(draw(40_000).X).assign(since=CLOCKS["datetime"](-365 * years * share))
    risk = expit(3 * share + 0.3 * X["x0"].to_numpy() - 5.5)
    assert skill(make().fit(X, outcomes(risk)).predict_risk(X), risk) > 0.85


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["numbers", "categories", "sorted by label", "sorted by risk"])
def test_independent_rows_are_left_alone(make, kind):
    X, y, _ = draw(20_000)
    key = {"sorted by label": y, "sorted by risk": X[:, 0]}.get(kind, np.arange(len(y)))
    order = np.argsort(key, kind="stable")
    table = frame(X).round().astype("category") if kind == "categories" else frame(X)
    model = make().fit(table.iloc[order], y[order])
    assert (model.time_, model.kept_together_) == (None, [])


@pytest.mark.parametrize(("copies", "own_columns"), [(2, 0), (3, 1), (6, 4)])
def test_repeated_rows_do_as_well_as_with_groups(copies, own_columns):
    rng, coef = np.random.default_rng(5), np.append(COEF, np.zeros(5))
    (X, y, _), new = draw(6000, coef=coef), draw(20_000, seed=1, coef=coef)
    who = rng.permutation(np.repeat(np.arange(len(y)), rng.integers(1, 2 * copies, len(y))))
    X, X_new = (np.c_[t, rng.normal(size=(len(t), own_columns))] for t in (X[who], new.X))
    found, told = (
        BalancedBaggingCorrected(random_state=0).fit(X, y[who], groups=g) for g in (None, who)
    )
    assert (found.kept_together_, told.kept_together_) == (["repeated rows"], ["groups"])
    p = found.predict_risk(X_new)
    assert skill(p, new.risk) > skill(told.predict_risk(X_new), new.risk) - 0.06
    assert slope(p, new.risk) == pytest.approx(1, abs=0.25)


@pytest.fixture(scope="module")
def skewed():
    """A few rows carry most of the risk, so neither zero nor the median is typical."""
    rng = np.random.default_rng(3)
    X = pd.DataFrame({"score": rng.normal(700, 40, 30_000), "noise": rng.normal(size=30_000)})
    X["plan"] = rng.choice(["basic", "gold", "trial"], 30_000, p=[0.7, 0.22, 0.08])
    return X, outcomes(expit((700 - X["score"]) / 35 + 3 * (X["plan"] == "trial") - 5.2))


@pytest.mark.parametrize("change", [{"plan": "family"}, {"plan": None}, {"score": np.nan}])
def test_what_training_never_had_is_a_typical_row_in_the_export_too(make, backend, skewed, change):
    (X, y), [name] = skewed, change
    model, changed = make().fit(X, y), X.assign(**change)
    with pytest.warns(UserWarning, match=name):
        p, encoded = model.predict_risk(changed), model.encode(changed)
    assert 0.6 < p.mean() / y.mean() < 1.5
    if backend == "lightgbm":
        assert_allclose(model.to_lightgbm().predict(encoded), p)
    else:
        assert_allclose(model.to_logistic().predict_proba(encoded)[:, 1], p)


@pytest.mark.filterwarnings("error")
def test_single_gaps_and_unimportant_columns_give_no_warning(make, skewed):
    X, y = skewed
    model = make().fit(X.assign(same=1.0), y)
    for rows in (X.assign(same=np.nan), X.assign(same=1.0, score=X["score"].mask(X.index < 900))):
        assert np.isfinite(model.predict_risk(rows)).all()


@pytest.mark.slow
@pytest.mark.parametrize("n_levels", [40, 3000])
def test_a_meaningless_code_costs_little_and_a_telling_one_is_found(make, n_levels):
    rng, (X, y, risk) = np.random.default_rng(4), draw(120_000)
    code, train, test = rng.integers(n_levels, size=len(y)), slice(80_000), slice(80_000, None)
    plain, coded = frame(X), frame(X).assign(code=pd.Categorical(code))

    def score(table, y, risk):
        return skill(make().fit(table[train], y[train]).predict_risk(table[test]), risk[test])

    assert score(coded, y, risk) > score(plain, y, risk) - 0.01
    risk = expit(logit(risk) + rng.normal(0, 1.3, n_levels)[code] - 0.5)
    assert score(coded, outcomes(risk), risk) > score(plain, outcomes(risk), risk) + 0.12


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ["lightgbm", "logistic", LGBMClassifier()])
@pytest.mark.parametrize("as_category", [False, True])
def test_a_small_group_at_high_risk_is_found(estimator, as_category):
    X, _, risk = draw(100_000, 0.004)
    pocket = np.arange(len(risk)) % 1000 == 0
    kinds = np.where(pocket, "odd", np.take(list("abc"), np.arange(len(risk)) % 3))
    X = frame(X).assign(kind=kinds if as_category else pocket)
    y = outcomes(np.where(pocket, 0.5, risk))
    model = BalancedBaggingCorrected(estimator, random_state=0).fit(X, y)
    assert model.predict_risk(X[pocket]).mean() > 0.3


@pytest.mark.parametrize("scale", [1, 1e-5])
def test_rows_summed_into_counts_give_what_the_log_gives(make, scale):
    log = frame(draw(100_000).X).round().clip(-2, 2)
    risk = expit(log.to_numpy() @ COEF - 4.5)
    y = outcomes(risk)
    cells = log.assign(y=y).value_counts().reset_index()
    model = make(oob_score=True).fit(cells[list(log)], cells["y"], scale * cells["count"])
    assert model.kept_together_ == ["counts"]
    assert len(model.oob_risk_) == len(cells)
    assert skill(model.predict_risk(log), risk) > 0.96
