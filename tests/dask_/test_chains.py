"""Random chains of Dask operations, against the same rows in memory."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rarebag import BalancedBaggingCorrected
from rarebag._runtime import fetch
from rarebag._runtime.dask import open_for_fit, score_labelled

N, COLUMNS = 600, ["id", "a", "b", "c", "d", "shop"]
rng = np.random.default_rng(0)
ROWS = pd.DataFrame(rng.normal(size=(N, 6)), columns=list("abcdef"))
ROWS = ROWS.assign(id=np.arange(N), shop=rng.integers(20, size=N), y=rng.random(N) < 0.3)
ROWS["w"] = ROWS["id"] + 1.0  # so a weight tells whose it is
SHOPS = pd.DataFrame({"shop": rng.permutation(20)})


def lazy_shops(frame):
    return SHOPS if isinstance(frame, pd.DataFrame) else dd.from_pandas(SHOPS, 2)


def on_dask(step):
    return lambda f: f if isinstance(f, pd.DataFrame) else step(f)


def library(frame):
    return pd if isinstance(frame, pd.DataFrame) else dd


STEPS = {
    "filter": lambda f: f[f["a"] > -1],
    "assign": lambda f: f.assign(b=f["b"] + f["e"]),
    "centre": lambda f: f.assign(c=f["c"] - f["c"].mean()),
    "reset_index": lambda f: f.reset_index(drop=True),
    "halves": lambda f: library(f).concat([f[f["id"] % 2 == 0], f[f["id"] % 2 == 1]]),
    "sort_values": lambda f: f.sort_values("shop"),
    "drop_duplicates": lambda f: f.drop_duplicates(subset=["id"]),
    "join": lambda f: f.merge(SHOPS, on="shop"),
    "join from the small side": lambda f: library(f).merge(SHOPS, f, on="shop"),
    "join two": lambda f: f.merge(lazy_shops(f), on="shop"),
    "broadcast": on_dask(lambda f: f.merge(lazy_shops(f), on="shop", broadcast=True)),
    "shuffle": on_dask(lambda f: f.shuffle("shop")),
    "shuffle in tasks": on_dask(lambda f: f.shuffle("shop", shuffle_method="tasks")),
    "fewer": on_dask(lambda f: f.repartition(npartitions=2)),
    "more": on_dask(lambda f: f.repartition(npartitions=9)),
    "reverse": on_dask(lambda f: f.map_partitions(lambda part: part.iloc[::-1])),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("rows")
    dd.from_pandas(ROWS, 6).to_parquet(path, write_index=False)
    return path


@pytest.fixture(scope="module")
def model():
    return BalancedBaggingCorrected("logistic", random_state=0).fit(ROWS[COLUMNS], ROWS["y"])


def read_for_fit(X, y, weight):
    """Return the rows as a later pass of a fit gets them, and their weights."""
    _, store, outcomes = open_for_fit(X, (y, weight, None), 0)
    weight = outcomes.weight / outcomes.weight.sum()
    return fetch(store, np.arange(len(weight))), weight


def assert_paired(rows, weight):
    assert_allclose(weight, (rows[:, 0] + 1) / (rows[:, 0] + 1).sum())


def unless_refused(call):
    try:
        return call()
    except ValueError as error:
        if "Persist the frame" not in str(error):
            raise


def check_chain(names, folder, model):
    frame, expected = dd.read_parquet(folder), ROWS
    for name in names:
        frame, expected = STEPS[name](frame), STEPS[name](expected)
    X, apart = frame[COLUMNS], frame["w"].compute().to_numpy()
    if "broadcast" in names:  # Dask itself loses rows in a second join after such a one
        expected = expected[expected["w"].isin(apart)]

    rows, weight = read_for_fit(X, frame["y"], frame["w"])
    assert_paired(rows, weight)
    assert_allclose(rows[np.argsort(rows[:, 0])], expected[COLUMNS].sort_values("id"), atol=1e-12)
    ids, (own,) = score_labelled(lambda part: part["id"].to_numpy(), X, (frame["w"],))
    assert_array_equal(ids + 1, own)

    # What is computed apart is paired rightly or refused.
    labels = np.arange(len(rows)) % 2
    attempts = [
        lambda: read_for_fit(X, labels, apart),
        lambda: read_for_fit(X, labels, frame["w"].to_dask_array()),
        lambda: read_for_fit(X.to_dask_array(), frame["y"].values, frame["w"].values),
    ]
    accepted = [found for found in map(unless_refused, attempts) if found]
    for found in accepted:
        assert_paired(*found)
    risk = unless_refused(lambda: model.predict_risk(X).compute())
    if risk is not None:
        in_order = expected.set_index("w").loc[apart, COLUMNS]
        assert_allclose(risk, model.predict_risk(in_order), atol=1e-9)
    return len(accepted) + (risk is not None)


def chain(seed):
    rng = np.random.default_rng(seed)
    return rng.choice(list(STEPS), rng.integers(2, 4), replace=False).tolist()


@pytest.mark.parametrize(
    ("step", "n_accepted"),
    [("filter", 4), ("halves", 4), ("join", 3), ("centre", 3), ("join from the small side", 0)],
)
def test_only_an_order_that_is_not_fixed_is_refused(step, n_accepted, folder, model):
    assert check_chain([step], folder, model) >= n_accepted


@pytest.mark.parametrize("kept_bytes", [1, 10**9])
@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 12))]
)
def test_rows_keep_their_labels(seed, kept_bytes, folder, model):
    with dask.config.set({"rarebag.batch-bytes": kept_bytes}):
        check_chain(chain(2 * seed + (kept_bytes > 1)), folder, model)


@pytest.mark.slow
@pytest.mark.parametrize("step", ["join two", "join from the small side"])
def test_rows_keep_their_labels_on_a_cluster(client, step, folder, model):
    check_chain([step], folder, model)
