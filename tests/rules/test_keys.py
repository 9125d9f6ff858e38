"""Keys, categories, row numbers and summed rows."""

import warnings

import numpy as np
import pandas as pd
import pytest
from everyday import named, with_outcomes
from numpy.testing import assert_array_equal
from sklearn.metrics import roc_auc_score
from truth import skill, slope

from rarebag import BalancedBaggingCorrected

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def pumps(seed, n_pumps=500, n_days=120, last_day=90):
    """A daily log, labelled "fails within a week". A pump's rows end when it fails."""
    rng = np.random.default_rng(seed)
    fails = np.ceil(rng.exponential(250, n_pumps))
    pump, day = np.nonzero(np.arange(n_days) < fails[:, None])
    X = pd.DataFrame({"pump": named("pump", pump), "pressure": rng.normal(size=len(pump))})
    X["day"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(day, "D")
    return X, (fails[pump] - day <= 7).astype(int), day < last_day


@pytest.mark.parametrize("n_levels", [30, 400, 6000])
def test_a_key_that_means_nothing_scores_nothing_when_held_out(make, n_levels):
    rng, n = np.random.default_rng(n_levels), 20_000
    X = pd.DataFrame({"key": named("k", rng.integers(n_levels, size=n)), "x": rng.normal(size=n)})
    y = rng.random(n) < 0.03
    assert roc_auc_score(y, make(oob_score=True).fit(X, y).oob_risk_) < 0.54  # 3 standard errors


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_key_s_number_of_rows_does_not_leak_between_groups(make, seed):
    X, y, _ = pumps(seed)
    model = make(oob_score=True).fit(X.drop(columns="day"), y, groups=X["pump"])
    assert roc_auc_score(y, model.oob_risk_) < 0.56


@pytest.mark.slow
def test_a_key_whose_rows_end_with_the_event_does_not_ruin_the_future(make):
    levels = []
    for seed in range(3):
        X, y, is_past = pumps(seed)
        model = make().fit(X[is_past], y[is_past])
        levels.append(model.predict_risk(X[~is_past]).mean() / (1 - np.exp(-7 / 250)))
    assert np.mean(levels) == pytest.approx(1, abs=0.25), levels


def test_a_key_with_a_lasting_effect_is_still_learned_in_a_log(make):
    rng, n = np.random.default_rng(0), 30_000
    shop, day = rng.integers(200, size=n), rng.integers(360, size=n)
    X = {"shop": named("shop", shop), "day": np.datetime64("2025-01-01") + day}
    table = with_outcomes(X, rng.normal(0, 1.2, 200)[shop], 0.04, rng)
    past, future = table.take(day < 300), table.take(day >= 300)
    assert skill(make().fit(past.X, past.y).predict_risk(future.X), future.risk) > 0.7


@pytest.mark.slow
def test_levels_that_last_a_week_leave_the_future_at_the_usual_level(make):
    warnings.filterwarnings("ignore", "Every row is missing or unseen")
    levels = []
    for seed in range(3):
        rng, n = np.random.default_rng(seed), 24_000
        day, x = rng.integers(420, size=n), rng.normal(size=n)
        X = {"batch": named("b", day // 7), "x": x, "day": np.datetime64("2025-01-06") + day}
        table = with_outcomes(X, x + rng.normal(0, 0.7, 60)[day // 7], 0.03, rng)
        past, future = table.take(day < 350), table.take(day >= 350)
        levels.append(make().fit(past.X, past.y).predict_risk(future.X).mean() / past.risk.mean())
    assert np.mean(levels) == pytest.approx(1, abs=0.2), levels


@pytest.mark.parametrize("n_levels", [4, 16, 17, 40])
@pytest.mark.parametrize("partner", ["category", "number"])
def test_categories_act_through_interactions_alone(n_levels, partner):
    rng, n = np.random.default_rng(n_levels), 60_000
    make_of_car, fuel, x = rng.integers(n_levels, size=n), rng.integers(6, size=n), rng.random(n)
    side = fuel % 2 == 0 if partner == "category" else x > 0.5
    X = {"make": named("make", make_of_car), "fuel": named("fuel", fuel), "x": x}
    table = with_outcomes(
        X, 2.5 * ((rng.permutation(n_levels)[make_of_car] % 2) == side), 0.04, rng
    )
    train, new = table.take(slice(45_000)), table.take(slice(45_000, None))
    model = BalancedBaggingCorrected(random_state=0).fit(train.X, train.y)
    assert skill(model.predict_risk(new.X), new.risk) > 0.7


@pytest.fixture(scope="module")
def plain():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    return with_outcomes({"x": x, "noise": rng.normal(size=6000)}, 1.5 * x, 0.04, rng)


@pytest.mark.parametrize(
    ("numbers", "are_ignored"),
    [
        pytest.param(lambda rng, n: np.arange(n), True, id="in order"),
        pytest.param(lambda rng, n: 10**9 + rng.permutation(3 * n)[:n], True, id="with holes"),
        pytest.param(lambda rng, n: rng.permutation(50 * n)[:n], False, id="distinct amounts"),
        pytest.param(lambda rng, n: rng.integers(n, size=n), False, id="repeated"),
        pytest.param(lambda rng, n: rng.permutation(n) / n, False, id="fractions"),
    ],
)
def test_row_numbers_are_ignored_and_other_numbers_are_not(make, plain, numbers, are_ignored):
    X = plain.X.assign(id=numbers(np.random.default_rng(1), len(plain.y)))
    model = make().fit(X, plain.y)
    assert (model.column_kinds_["id"] == "ignored: row numbers") == are_ignored
    if are_ignored:
        assert_array_equal(model.predict_risk(X.assign(id=-1)), model.predict_risk(X))


def test_a_rank_is_ignored_with_a_warning_whose_remedy_works(make, plain):
    X = plain.X.assign(x=plain.X["x"].rank())
    with pytest.warns(UserWarning, match="'x'.*row number.*divide it by its largest value"):
        make().fit(X, plain.y)
    X["x"] /= X["x"].max()
    assert skill(make().fit(X, plain.y).predict_risk(X), plain.risk) > 0.8


def test_a_constrained_rank_is_a_feature(make, plain):
    X = plain.X.assign(x=plain.X["x"].rank())
    model = make(monotonic_cst={"x": 1}).fit(X, plain.y)
    assert skill(model.predict_risk(X), plain.risk) > 0.8


@pytest.mark.parametrize("kind", ["soft labels", "exposures"])
def test_a_cell_s_two_rows_with_weights_that_are_no_counts_share_a_fold(make, plain, kind):
    rng, (X, _, risk) = np.random.default_rng(2), plain
    share = rng.beta(8 * risk, 8 * (1 - risk)).round(2)
    size = 1 if kind == "soft labels" else rng.uniform(0.2, 3, len(risk))
    weight, y = np.r_[size * share, size * (1 - share)], np.repeat([1, 0], len(risk))
    model = make(oob_score=True).fit(pd.concat([X, X]), y, weight)
    assert model.kept_together_ == ["repeated rows"]
    for p in (model.predict_risk(X), model.oob_risk_[len(risk) :]):
        assert p.mean() == pytest.approx(np.average(y, weights=weight), rel=0.08)
        assert slope(p, risk) == pytest.approx(1, abs=0.12)
        assert skill(p, risk) > 0.9


def test_ordinary_weights_and_coarse_columns_keep_no_rows_together(make, plain):
    weight = np.random.default_rng(3).integers(1, 6, len(plain.y))
    for X in (plain.X, plain.X.round(), plain.X.round(1)):
        assert make().fit(X, plain.y, weight).kept_together_ == []
