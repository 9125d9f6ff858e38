"""Tables with few events, no signal, too much signal, or awkward columns."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from truth import COEF, assert_honest, draw, expected_loss, risk_of, skill, with_events

from rarebag import BalancedBaggingCorrected

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("n_majority", [200, 5000])
@pytest.mark.parametrize("n_events", [2, 3, 5, 9, 10, 15, 30])
def test_few_events_give_about_the_right_rate(make, n_events, n_majority):
    levels, areas = [], []
    new = with_events(20 * n_events, 20 * n_majority if n_majority < 1000 else 4000, seed=9)
    rate = n_events / (n_events + n_majority)
    for seed in range(3):
        p = risk_of(make().fit(*with_events(n_events, n_majority, seed)[:2]), new.X)
        levels.append((rate * p[new.y == 1].mean() + (1 - rate) * p[new.y == 0].mean()) / rate)
        areas.append(roc_auc_score(new.y, p))
    assert 0.5 < min(levels) <= max(levels) < 2, levels
    assert np.mean(areas) > (0.75 if n_events >= 9 else 0.6), areas


@pytest.mark.parametrize("counts", [(1, 1), (1, 50), (2, 2), (10, 10), (10, 11)])
def test_tiny_tables_fit(make, counts):
    X, y, _ = with_events(*counts)
    assert risk_of(make().fit(X, y), X).mean() == pytest.approx(y.mean(), rel=0.5)


def test_noise_gives_the_base_rate(make):
    X, y, risk = draw(10_000, coef=np.zeros(20))
    p = risk_of(make().fit(X, y), draw(10_000, seed=1, coef=np.zeros(20)).X)
    assert p.mean() == pytest.approx(y.mean(), rel=0.05)
    assert expected_loss(p, risk) < 1.01 * expected_loss(risk, risk)


@pytest.mark.parametrize("gap", [0, 5])
@pytest.mark.parametrize("n_rows", [2000, 40_000])
def test_separable_classes_are_told_apart(make, gap, n_rows):
    warnings.filterwarnings("ignore", "Column 0 alone tells the label")  # as it does here
    X = draw(2 * n_rows).X
    y = X[:, 0] > 2.1
    X[y, 0] += gap
    p = risk_of(make().fit(X[:n_rows], y[:n_rows]), X[n_rows:])
    y = y[n_rows:]
    assert 0 < p.min() <= p.max() < 1
    assert p.mean() == pytest.approx(y.mean(), rel=0.2)
    assert expected_loss(p, y) < 0.25 * expected_loss(y.mean(), y)


@pytest.mark.parametrize("n_rows", [500, 30_000])
@pytest.mark.parametrize("value", [0.0, 7.3, np.nan])
def test_constant_columns_alone_give_the_base_rate(make, value, n_rows):
    y, X = with_events(50, n_rows).y, np.full((n_rows + 50, 2), value)
    assert_allclose(risk_of(make().fit(X, y), X), y.mean(), rtol=0.05)


def test_a_few_wild_values_do_not_flatten_the_other_rows(make):
    (X, y, _), new = draw(10_000), draw(10_000, seed=1)
    X[np.flatnonzero(y)[0], 3] = 1e5
    X[np.flatnonzero(y)[1], 3] = -1e3
    assert_honest(risk_of(make().fit(X, y), new.X), new.risk, level=0.2, tilt=0.25, least_skill=0.7)


def test_units_and_copies_of_columns_do_not_matter(make):
    (X, y, _), new = draw(15_000), draw(10_000, seed=1)

    def recode(X):
        return np.column_stack([1.7e9 + 1e4 * X[:, 0], 1e-9 * X[:, 1], X[:, 2], X[:, 2]])

    assert_honest(risk_of(make().fit(recode(X), y), recode(new.X)), new.risk)


def messy_table(n_rows, seed):
    rng = np.random.default_rng(seed)
    amount, shop, gap = rng.normal(size=n_rows), rng.integers(6, size=n_rows), rng.random(n_rows)
    day = rng.integers(365, size=n_rows)
    risk = expit(-5 + amount + 1.5 * (shop % 2) + 1.5 * (gap < 0.2) + day / 365)
    columns = {
        "amount [€], net": amount,
        "店": np.array(list("abcdef"))[shop],
        "gappy": np.where(gap < 0.2, np.nan, rng.normal(size=n_rows)),
        "day": (np.datetime64("2020-01-01") + day).astype("datetime64[us]"),
        "flag": rng.random(n_rows) < 0.5,
        "empty": np.full(n_rows, np.nan),
        "constant": np.ones(n_rows),
    }
    return columns, rng.random(n_rows) < risk, risk


def test_every_table_library_gives_the_same_right_model(make):
    (columns, y, _), (new, _, risk) = messy_table(12_000, 0), messy_table(4000, 1)
    index = np.random.default_rng(0).integers(100, size=len(y))
    model = make().fit(pd.DataFrame(columns, index), pd.Series(y, index))
    p = risk_of(model, pd.DataFrame(new))
    assert_honest(p, risk)
    assert model.feature_names_in_.tolist() == list(columns)
    for table in (pl.DataFrame, pa.table):
        assert_allclose(risk_of(model, table(new)), p, rtol=1e-9)
        assert_allclose(risk_of(make().fit(table(columns), y), table(new)), p, rtol=1e-9)


def test_columns_and_categories_match_by_name_and_value(make):
    columns, y, _ = messy_table(3000, 0)
    X = pd.DataFrame(columns)
    model = make().fit(X, y)
    recoded = X.assign(店=pd.Categorical(X["店"], list("fedcbaz")))
    assert_array_equal(risk_of(model, recoded), risk_of(model, X))
    with pytest.warns(UserWarning, match="店"):
        assert_array_equal(risk_of(model, X.assign(店="new")), risk_of(model, X.assign(店=None)))
    with pytest.raises(ValueError, match="gappy"):
        model.predict(X.drop(columns="gappy"))
    with pytest.raises(ValueError, match="gappy"):
        model.predict(X.assign(gappy="text"))


def test_integer_categories_are_not_read_as_numbers(make):
    rng = np.random.default_rng(0)
    code = rng.integers(12, size=8000)
    risk = np.where(code % 2, 0.1, 0.01)
    X = pd.DataFrame({"code": pd.Categorical(1000 * code - 3000)})
    assert skill(risk_of(make().fit(X, rng.random(8000) < risk), X), risk) > 0.85


def test_an_identifier_column_does_no_harm(make):
    (X, y, _), new = draw(100_000, 0.01), draw(10_000, 0.01, seed=1)
    model = make().fit(
        pd.DataFrame(X).assign(id=np.arange(len(y)).astype(str)).rename(columns=str), y
    )
    assert_honest(
        risk_of(model, pd.DataFrame(new.X).assign(id="new").rename(columns=str)), new.risk
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_memory_mapped_and_read_only_arrays(make, dtype, tmp_path):
    X, y, _ = draw(2000)
    X = X.astype(dtype)
    X[::7, 1] = np.nan
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    y.flags.writeable = False
    assert_array_equal(risk_of(make().fit(mapped, y), mapped), risk_of(make().fit(X, y), X))
    assert_array_equal(X, mapped)


def test_a_wide_sparse_matrix_stays_sparse(make):
    (dense, y, risk), rng = draw(8000, 0.05, coef=COEF[:3]), np.random.default_rng(0)
    noise = sparse.random_array((8000, 20_000), density=2e-4, random_state=rng)
    X = sparse.hstack([dense, noise], "csr")
    tracemalloc.start()
    try:
        p = risk_of(make().fit(X[:6000], y[:6000]), X[6000:].tocsc())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100e6  # a tenth of the dense table
    assert_honest(p, risk[6000:], level=0.2, tilt=0.25, least_skill=0.7)


@pytest.mark.parametrize("hard_negatives", ["auto", 0])
def test_an_instance_with_lightgbms_defaults_does_not_blow_up_at_a_very_rare_rate(hard_negatives):
    X, y, _ = draw(60_000, rate=0.001, coef=3 * COEF)
    new = draw(50_000, rate=0.001, seed=1, coef=3 * COEF)
    model = BalancedBaggingCorrected(
        LGBMClassifier(), hard_negatives=hard_negatives, random_state=0, n_jobs=1
    )
    assert skill(risk_of(model.fit(X, y), new.X), new.risk) > 0.8
