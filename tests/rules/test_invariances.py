"""What does not change a table's meaning changes the loss no more than a new seed does."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from everyday import claims
from lightgbm import LGBMClassifier, early_stopping
from truth import expected_loss, slope

from rarebag import BalancedBaggingCorrected

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TABLES, SEEDS = range(6), range(4)
# A ratio of two spreads, from 6 and 18 degrees of freedom, passes this once in 5,000 by chance.
CHANCE = 3
table_of = cache(claims)


def text_columns(X):
    return [name for name in X if X[name].dtype.kind == "O"]


def as_exported(X):
    """All of it as text, the way a spreadsheet writes it."""
    text = X.astype(str).where(X.notna(), "").assign(premium=X["premium"].map("${:,.2f}".format))
    if "reported" in X:
        text["reported"] = X["reported"].dt.strftime("%d %b %Y")
    return text.rename(columns=str.upper)


def with_levels_renamed(X):
    """Spelled backwards, they sort in another order."""
    return X.assign(**{name: "x" + X[name].str[::-1] for name in text_columns(X)})


CHANGES = {
    "shuffled": {"order": lambda t: np.random.default_rng(0).permutation(len(t.y))},
    "sorted by a feature": {"order": lambda t: np.argsort(t.X["premium"])},
    "sorted by label": {"order": lambda t: np.argsort(t.y, kind="stable")},
    "respelled": {"rewrite": as_exported},
    "levels renamed": {"rewrite": with_levels_renamed},
    "columns reversed": {"rewrite": lambda X: X.iloc[:, ::-1]},
    "a column in other units": {"rewrite": lambda X: X.assign(monthly=X["premium"] / 12)},
    "a row number": {"rewrite": lambda X: X.assign(row=np.arange(len(X)))},
    "small weights": {"weight": 1e-4},
    "large weights": {"weight": 250.0},
}


def log_loss(backend, table, seed, order=None, rewrite=pd.DataFrame, weight=None):
    """The logarithm of the loss on new rows, so that differences are shares on any table."""
    train, new = table_of(table)
    train = train.take(order(train)) if order else train
    model = BalancedBaggingCorrected(backend, random_state=seed, n_jobs=1)
    model.fit(rewrite(train.X), train.y, weight and np.full(len(train.y), weight))
    return np.log(expected_loss(model.predict_risk(rewrite(new.X)), new.risk))


@cache
def by_seed(backend):
    return np.array([[log_loss(backend, table, seed) for seed in SEEDS] for table in TABLES])


def against_a_new_seed(backend, **change):
    """How far a change moves each table's loss, as a multiple of how far a new seed does."""
    usual = by_seed(backend)
    changed = np.array([log_loss(backend, table, len(SEEDS), **change) for table in TABLES])
    of_a_seed = np.sqrt(usual.var(axis=1, ddof=1).mean() * (1 + 1 / len(SEEDS)))
    return (changed - usual.mean(axis=1)) / of_a_seed


def typical(moves):
    return np.sqrt(np.mean(moves**2))


@pytest.mark.parametrize("backend", ["lightgbm", pytest.param("logistic", marks=pytest.mark.slow)])
@pytest.mark.parametrize("change", CHANGES)
def test_the_same_table_in_another_form_gives_the_same_loss(backend, change):
    moves = against_a_new_seed(backend, **CHANGES[change])
    if (backend, change) == ("logistic", "respelled"):
        moves = moves.clip(0)  # whole numbers as text are categories too, which can fit a curve
    assert typical(moves) < CHANCE


def test_the_yardstick_notices_one_lost_column():
    moves = against_a_new_seed("lightgbm", rewrite=lambda X: X.drop(columns="premium"))
    assert typical(moves) > 2 * CHANCE


def rival_risk(train, new):
    """LightGBM on all rows, with slow steps and early stopping, given a table cleaned by hand."""
    X = pd.concat([train.X, new.X]).drop(columns=["reference", "reported"], errors="ignore")
    X = X.astype(dict.fromkeys(text_columns(X), "category"))
    n, cut = len(train.y), len(train.y) * 85 // 100
    rival = LGBMClassifier(
        n_estimators=2000, learning_rate=0.05, reg_lambda=5, colsample_bytree=0.7, n_jobs=1
    ).set_params(verbose=-1)
    stop = early_stopping(50, verbose=False)
    rival.fit(X[:cut], train.y[:cut], eval_X=X[cut:n], eval_y=train.y[cut:], callbacks=[stop])
    return rival.predict_proba(X[n:])[:, 1]


@pytest.mark.parametrize(
    "tables", [TABLES, pytest.param(range(6, 46), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_everyday_tables_get_right_risks_and_no_more_loss_than_tuned_lightgbm(tables):
    ratios = []
    for table in tables:
        train, new = claims(table)
        p = BalancedBaggingCorrected(random_state=table).fit(train.X, train.y).predict_risk(new.X)
        assert p.mean() == pytest.approx(train.y.mean(), rel=0.12), table
        assert slope(p, new.risk) == pytest.approx(1, abs=0.3), table
        ratios.append(expected_loss(p, new.risk) / expected_loss(rival_risk(train, new), new.risk))
    assert max(ratios) < 1.02
    assert np.mean(ratios) < 0.99
