import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, ndtr
from sklearn.feature_selection import RFE, SelectFromModel
from truth import draw, expected_loss, skill

from rarebag import BalancedBaggingCorrected

TERMS = ["intercept", "age", "debt", "region=north", "region=west"]
TRUE = np.array([-6.0, 0.04, 0.6, 0.5, -0.4])


def loans(n_rows, seed=0, customers=None):
    """Rows of a logistic model. A customer's rows are alike, and share their luck."""
    rng = np.random.default_rng(seed)
    who = np.arange(n_rows) if customers is None else rng.integers(customers, size=n_rows)
    X = pd.DataFrame({"age": rng.normal(45, 12, n_rows)[who], "debt": rng.normal(size=n_rows)})
    X["region"] = rng.choice(["north", "south", "west"], n_rows, p=[0.3, 0.5, 0.2])[who]
    design = np.c_[np.ones(n_rows), X.age, X.debt, X.region == "north", X.region == "west"]
    return X, (rng.random(n_rows)[who] < expit(design @ TRUE)).astype(int), design, who


def table_of(X, y, seed=0, weight=None, groups=None, **settings):
    model = BalancedBaggingCorrected("logistic", random_state=seed, time=None, **settings)
    return pd.DataFrame(model.fit(X, y, weight, groups).summary().table).set_index("term")


def assert_matches(table, reference):
    table = table.loc[TERMS]
    assert (np.abs(table.coefficient - reference.params) < 0.1 * reference.bse).all()
    assert_allclose(table.standard_error, reference.bse, rtol=0.06)


@pytest.mark.parametrize("n_rows", [8000, 200_000])
@pytest.mark.parametrize("seed", range(3))
def test_it_is_the_maximum_likelihood_fit_for_any_seed(n_rows, seed):
    X, y, design, _ = loans(n_rows)
    assert_matches(table_of(X, y, seed), sm.Logit(y, design).fit(disp=0))


def test_errors_respect_weights_groups_and_the_offset():
    X, y, design, who = loans(30_000, customers=5000)
    binomial, weight = sm.families.Binomial(), np.random.default_rng(1).uniform(0.2, 5, len(y))
    clustered = sm.Logit(y, design).fit(disp=0, cov_type="cluster", cov_kwds={"groups": who})
    assert_matches(table_of(X, y, groups=who), clustered)
    X, y, design, _ = loans(30_000)
    weighted = sm.GLM(y, design, binomial, var_weights=weight).fit(cov_type="HC0")
    assert_matches(table_of(X, y, weight=weight), weighted)
    with_offset = sm.GLM(y, design, binomial, offset=np.log(weight)).fit()
    assert_matches(table_of(X.assign(years=np.log(weight)), y, offset="years"), with_offset)


def test_counts_give_the_errors_of_the_raw_rows():
    X, y, design, _ = loans(60_000)
    design[:, 1], design[:, 2] = X["age"], X["debt"] = X["age"] // 10 * 10, X["debt"].round()
    cells = X.assign(y=y).value_counts().reset_index()
    table = table_of(cells[list(X)], cells["y"], weight=cells["count"])
    assert_matches(table, sm.Logit(y, design).fit(disp=0))


def firth(design, y):
    """Firth's estimates, by a general optimiser on the penalised likelihood."""
    scale = design.std(axis=0).clip(1)

    def loss(coef):
        scores = design / scale @ coef
        information = design.T * expit(scores) * expit(-scores) @ design
        return np.logaddexp(0, scores).sum() - y @ scores - np.linalg.slogdet(information)[1] / 2

    return minimize(loss, np.zeros(design.shape[1])).x / scale


@pytest.mark.parametrize("settings", [{}, {"estimator_params": {"C": 0.01}}, {"n_estimators": 1}])
@pytest.mark.parametrize("separated", [False, True])
def test_with_few_events_the_estimates_are_firth_s(separated, settings):
    X, y, design, _ = loans(1500)
    y[(X.region == "west") & separated] = 0
    table = table_of(X, y, **settings).loc[TERMS]
    assert (np.abs(table.coefficient - firth(design, y)) < 0.05 * table.standard_error).all()


@pytest.mark.parametrize("trouble", ["nearly equal columns", "a separating column"])
def test_firth_s_fit_converges_on_hard_tables(trouble):
    X, y, _ = draw(1000)
    if trouble == "a separating column":
        y = (X[:, 0] > 1.8).astype(int)
    else:
        X[:, 1] = X[:, 0] - X[:, 1] / 300
    table = table_of(X, y)
    reference = firth(np.c_[np.ones(len(y)), X], y)
    assert (np.abs(table.coefficient - reference) < 0.2 * table.standard_error).all()


def test_counts_with_few_events_give_the_estimates_of_the_raw_rows():
    X, y, _, _ = loans(2500)
    X["age"], X["debt"] = X["age"] // 20 * 20, X["debt"].round()
    cells = X.assign(y=y).value_counts().reset_index()
    raw, summed = table_of(X, y), table_of(cells[list(X)], cells["y"], weight=cells["count"])
    assert (np.abs(raw.coefficient - summed.coefficient) < 0.05 * raw.standard_error)[TERMS].all()
    assert_allclose(summed.standard_error, raw.standard_error, rtol=0.05)


def intervals_hit(seed, n_rows=1500, base=-4.2, n_noise=0, weights=None, n_groups=None):
    """Fit one simulated table, and tell for each term whether its interval has the truth."""
    rng = np.random.default_rng(seed)
    who = np.arange(n_rows) if n_groups is None else rng.integers(n_groups, size=n_rows)
    X = pd.DataFrame(rng.normal(size=(n_rows, 1 + n_noise))).add_prefix("x")
    X["trait"], X["flag"] = rng.normal(size=n_rows)[who], rng.random(n_rows) < 0.1
    X["area"] = rng.choice(list("abc"), n_rows, p=[0.65, 0.3, 0.05])
    shared = 0.9 if n_groups and n_groups > 100 else 0.3  # of luck, within a group
    luck = shared * rng.normal(size=n_rows)[who] + (1 - shared**2) ** 0.5 * rng.normal(size=n_rows)
    y = ndtr(luck) < expit(base + 0.7 * X.x0 + 1.2 * X.flag + 0.5 * (X.area == "b")).to_numpy()
    weight = rng.lognormal(0, 0.7, n_rows) if weights == "survey" else None
    if weights == "thinned":
        kept = y | (rng.random(n_rows) < 0.1)
        X, y, weight = X[kept], y[kept], np.where(y[kept], 1, 10)
    table = table_of(
        X, y, weight=weight, groups=who if n_groups else None, n_estimators=2, n_jobs=1
    )
    truth = pd.Series({"intercept": base, "x0": 0.7, "flag": 1.2, "area=b": 0.5})
    truth = truth.reindex(table.index, fill_value=0)
    return ((table.low < truth) & (truth < table.high))[~table.reference]


@pytest.mark.slow
@pytest.mark.parametrize(
    "table",
    [
        {},
        {"n_rows": 4000, "base": -2.5},
        {"n_rows": 1000, "n_noise": 10},
        {"weights": "survey"},
        {"n_rows": 10_000, "base": -5.5, "weights": "thinned"},
        {"n_groups": 500},
        {"n_rows": 3000, "base": -3, "n_groups": 40},
    ],
    ids=["40 events", "500 events", "2 events a term", "weights", "thinned", "groups", "40 groups"],
)
def test_the_intervals_cover_the_truth(table):
    hits = pd.DataFrame([intervals_hit(seed, **table) for seed in range(150)])
    # Three standard errors of the simulation, below 95% for the mean and for any one term.
    assert 0.925 < hits.to_numpy().mean() < 0.98
    assert hits.mean().min() > 0.895


def test_a_lone_effect_among_many_levels_is_not_shrunk():
    rng = np.random.default_rng(0)
    state = rng.choice(41, 12_000, p=[0.2] + [0.02] * 40)
    y = rng.random(12_000) < expit(-3.5 + (state == 7))
    row = table_of(pd.DataFrame({"state": pd.Categorical(state)}), y).loc["state=7"]
    # With one category, Firth's method adds half a row to each cell of the table.
    cells = pd.crosstab(state, y).loc[[0, 7]].to_numpy() + 0.5
    assert row.coefficient == pytest.approx(
        np.diff(np.diff(np.log(cells)), axis=0).item(), abs=0.02
    )
    assert row.standard_error == pytest.approx(np.sqrt((1 / cells).sum()), rel=0.05)


@pytest.mark.parametrize(("n_rows", "method"), [(1200, "Firth"), (20_000, "maximum likelihood")])
def test_the_table_says_whether_it_is_the_model_that_predicts(n_rows, method):
    X, y, design, _ = loans(n_rows)
    model = BalancedBaggingCorrected("logistic", prevalence={"bad": 0.001}, random_state=0)
    model = pickle.loads(pickle.dumps(model.fit(X, np.where(y, "bad", "good"))))
    summary = model.summary()
    table = pd.DataFrame(summary.table).set_index("term")
    assert_allclose(expit(design @ table.model_coefficient[TERMS]), model.predict_risk(X))
    assert summary.method == method
    assert summary.is_the_model == (method != "Firth")
    assert summary.is_the_model == np.allclose(table.coefficient, table.model_coefficient)
    assert summary.is_the_model != ("does not predict" in " ".join(repr(summary).split()))
    assert expit(design @ table.coefficient[TERMS]).mean() == pytest.approx(0.001, rel=0.25)
    assert list(table.index[table.reference]) == ["region=south"]
    assert_allclose(table.odds_ratio_high[TERMS], np.exp(table.high[TERMS]))
    assert "region=south (reference)" in repr(summary)


def test_recalibrating_moves_the_model_and_only_the_estimated_intercept():
    X, y, _, _ = loans(20_000)
    model = BalancedBaggingCorrected("logistic", random_state=0).fit(X, y)
    before = pd.DataFrame(model.summary().table)
    kept = (y == 1) | (np.arange(len(y)) % 4 == 0)
    summary = model.recalibrate(X[kept], y[kept]).summary()
    moves = pd.DataFrame(summary.table).coefficient - before.coefficient
    assert_allclose(moves, [np.log(4), 0, 0, 0, 0, 0], atol=0.01)
    assert not summary.is_the_model


@pytest.mark.parametrize("n_rows", [1500, 20_000])
def test_terms_without_an_estimate_are_marked(n_rows):
    X, y, _, _ = loans(n_rows)
    extra = X.assign(months=12 * X.age, one=1.0)
    table = table_of(extra, y, monotonic_cst={"debt": -1})
    assert list(table.index[table.fixed]) == ["debt"]
    assert list(table.index[table.aliased]) == ["months", "one"]
    marked = table[table.fixed | table.aliased]
    assert (marked.coefficient == 0).all()
    assert marked[["standard_error", "low", "p_value"]].isna().all(axis=None)
    plain = table_of(X.drop(columns="debt"), y)
    assert_allclose(table.coefficient["age"], plain.coefficient["age"], rtol=0.02)


def test_with_fewer_events_than_terms_there_are_no_intervals():
    X, y, _ = draw(600, coef=np.r_[1.0, np.zeros(40)])
    summary = BalancedBaggingCorrected("logistic", random_state=0).fit(X, y).summary()
    assert (summary.method, summary.is_the_model) == ("ridge", True)
    assert pd.DataFrame(summary.table).low.isna().all()
    assert "no intervals" in " ".join(repr(summary).split())


@pytest.mark.parametrize("selector", [SelectFromModel, partial(RFE, n_features_to_select=1)])
def test_selectors_choose_among_the_table_s_columns(selector):
    X, y, _ = draw(3000)
    X[::7, 1:] = np.nan
    model = BalancedBaggingCorrected("logistic", random_state=0)
    chosen = selector(model).fit(X[:, ::-1], y).get_support()
    assert len(chosen) == 4
    assert chosen[-1]
    assert not chosen[0]
    assert model.fit(X, y).coef_.shape == (1, 7)


def test_with_few_events_and_many_columns_it_beats_a_constant():
    coef = np.r_[0.8, -0.6, np.zeros(60)]
    new = draw(20_000, seed=99, coef=coef)
    for seed in range(4):
        X, y, _ = draw(1200, seed=seed, coef=coef)
        X[np.random.default_rng(seed).random(X.shape) < 0.002] *= 300
        p = BalancedBaggingCorrected("logistic", random_state=seed).fit(X, y).predict_risk(new.X)
        assert expected_loss(p, new.risk) < 1.005 * expected_loss(y.mean(), new.risk)


def test_trees_have_no_summary():
    with pytest.raises(ValueError, match="logistic"):
        BalancedBaggingCorrected().fit(*draw(500)[:2]).summary()


def ratios(n_rows, seed):
    """Financial ratios: their risk levels off, and a few are off the scale."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 12)) / rng.normal(1, 0.45, (n_rows, 12))
    risk = expit(np.tanh(X[:, 0]) * 1.5 - np.tanh(X[:, 1]) - 3.8)
    return X, (rng.random(n_rows) < risk).astype(int), risk


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("seed", range(3))
def test_wild_columns_are_clipped_where_events_are_few(container, seed):
    X, y, _ = ratios(3000, seed)
    new, _, risk = ratios(50_000, 99)
    model = BalancedBaggingCorrected("logistic", random_state=0).fit(container(X), y)
    p = model.predict_risk(container(new))
    # A given penalty is not chosen on held-out rows, and neither then is clipping.
    unclipped = [
        BalancedBaggingCorrected("logistic", estimator_params={"C": C}, random_state=0).fit(X, y)
        for C in (0.01, 0.1, 1)
    ]
    assert not any("clipped" in name for other in unclipped for name in other.coef_names_)
    best_unclipped = max(skill(other.predict_risk(new), risk) for other in unclipped)
    assert skill(p, risk) > max(0.25, best_unclipped + 0.1)
    assert model.summary().table[1]["term"].startswith("x0 clipped to [")

    plain = pickle.loads(pickle.dumps(model)).to_logistic()
    assert_allclose(plain.predict_proba(model.encode(container(new)))[:, 1], p, rtol=1e-9)
    _, rule, (_, low, high) = plain.terms_[0]
    assert rule == "clipped"
    assert_allclose(model.encode(new)[:, 0], new[:, 0].clip(low, high))
    with pytest.raises(ValueError, match="features"):
        plain.predict_proba(new)


def test_a_long_tail_that_carries_the_risk_is_left_alone():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 1.5, (3000, 12))
    y = rng.random(3000) < expit(0.08 * X[:, 0] - 4)
    model = BalancedBaggingCorrected("logistic", random_state=0).fit(X, y)
    assert_allclose(X @ model.coef_[0] + model.intercept_, model.decision_function(X))


@pytest.mark.parametrize(("rate", "method"), [(0.1, "maximum likelihood"), (0.01, "ridge")])
def test_a_fit_does_not_wait_for_firth_s_method_to_settle(monkeypatch, rate, method):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=4000), "shop": rng.geometric(0.5, 4000)})
    X["shop"] = X["shop"].astype("category")
    y = rng.random(4000) < rate * np.exp(X["x"] - 0.5)
    model = BalancedBaggingCorrected("logistic", random_state=0)
    risk = model.fit(X, y).predict_risk(X)
    assert model.summary().method == "Firth"
    monkeypatch.setattr("rarebag._learners.linear.inference._MOST_WORK", 0)
    monkeypatch.setattr("rarebag._learners.linear.inference._FEWEST_PASSES", 1)
    assert model.fit(X, y).summary().method == method
    assert np.array_equal(model.predict_risk(X), risk)
