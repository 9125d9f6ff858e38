import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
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


@pytest.mark.parametrize(
    ("n_rows", "customers", "least"), [(6000, None, 0.91), (12_000, 3000, 0.9), (1200, None, 0.85)]
)
def test_the_intervals_cover_the_truth(n_rows, customers, least):
    covered = []
    for seed in range(60):
        X, y, _, who = loans(n_rows, seed, customers)
        table = table_of(X, y, seed, groups=who if customers else None).loc[TERMS]
        covered.append((table.low < TRUE) & (table.high > TRUE))
    assert least < np.mean(covered) < 0.99


@pytest.mark.parametrize("n_rows", [1200, 20_000])
def test_the_table_is_the_model_that_predicts(n_rows):
    X, y, design, _ = loans(n_rows)
    model = BalancedBaggingCorrected("logistic", prevalence={"bad": 0.001}, random_state=0)
    model = pickle.loads(pickle.dumps(model.fit(X, np.where(y, "bad", "good"))))
    summary = model.summary()
    table = pd.DataFrame(summary.table).set_index("term")
    assert_allclose(expit(design @ table.coefficient[TERMS]), model.predict_risk(X))
    assert list(table.index[table.reference]) == ["region=south"]
    assert_allclose(table.odds_ratio_high[TERMS], np.exp(table.high[TERMS]))
    assert "region=south (reference)" in repr(summary)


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
    assert skill(p, risk) > 0.25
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
