"""Labels stay with their rows, or the fit is refused."""

from decimal import Decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from truth import COEF, draw

from rarebag import BalancedBaggingCorrected

X, y, _ = draw(12_000, 0.08)
COLUMNS = list("abcd")
ROWS = pd.DataFrame(X, columns=COLUMNS).assign(y=y, w=1.0 + y, key=np.arange(len(y)) % 997)
KEYS = pd.DataFrame({"key": np.arange(997), "extra": np.arange(997) % 5})
STEPS = {
    "drop_duplicates": lambda f: f.drop_duplicates(),
    "sort_values": lambda f: f.sort_values("key"),
    "set_index": lambda f: f.set_index("key", drop=False),
    "shuffle": lambda f: f.shuffle("key"),
    "merge": lambda f: f.merge(dd.from_pandas(KEYS, 3), on="key", broadcast=False),
    "broadcast merge": lambda f: f.merge(KEYS, on="key"),
    "merge and filter": lambda f: f.merge(dd.from_pandas(KEYS, 3), on="key").query("extra > 0"),
    "sample": lambda f: f.sample(frac=0.9, random_state=0),
}


def logistic():
    return BalancedBaggingCorrected("logistic", random_state=0)


def assert_learned(model):
    assert np.abs(model.coef_[0] - COEF).max() < 0.15


@pytest.mark.parametrize("on_cluster", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("step", STEPS)
def test_columns_of_one_frame_stay_together(request, step, on_cluster):
    if on_cluster:
        request.getfixturevalue("client")
    frame = STEPS[step](dd.from_pandas(ROWS, 4))
    model = logistic().fit(frame[COLUMNS], frame["y"], frame["w"], frame["key"])
    assert_learned(model)
    assert model.predict_risk(ROWS[COLUMNS]).mean() == pytest.approx(0.135, rel=0.12)
    assert_learned(model.recalibrate(frame[COLUMNS], frame["y"]))


@pytest.mark.parametrize("step", ["drop_duplicates", "sort_values", "shuffle", "merge"])
def test_what_cannot_be_matched_after_a_shuffle_is_refused(step):
    plain = dd.from_pandas(ROWS, 4)
    frame = STEPS[step](plain)
    for labels in (y, ROWS["y"], plain["y"], frame["y"].to_dask_array()):
        with pytest.raises(ValueError, match="cannot be matched"):
            logistic().fit(frame[COLUMNS], labels)
    with pytest.raises(ValueError, match="no fixed order"):
        logistic().fit(ROWS[COLUMNS], y).predict_risk(frame[COLUMNS])
    stored = frame.persist()
    assert_learned(logistic().fit(stored[COLUMNS], stored["y"].compute()))


def test_a_frame_that_from_pandas_sorted_needs_labels_sorted_alike():
    mixed = ROWS.sample(frac=1, random_state=0)
    frame = dd.from_pandas(mixed[COLUMNS], 3)
    for labels in (mixed["y"], mixed["y"].to_numpy(), dd.from_pandas(mixed["y"], 3, sort=False)):
        with pytest.raises(ValueError, match="different orders"):
            logistic().fit(frame, labels)
    assert_learned(logistic().fit(frame, dd.from_pandas(mixed["y"], 2)))
    assert_learned(logistic().fit(frame, mixed["y"].sort_index()))
    assert_learned(logistic().fit(dd.from_pandas(mixed[COLUMNS], 3, sort=False), mixed["y"]))


def test_a_column_that_is_reordered_by_itself_is_refused():
    frame = dd.from_pandas(ROWS, 3)
    with pytest.raises(ValueError, match="different orders"):
        logistic().fit(frame[COLUMNS], frame["y"].sample(frac=1, random_state=0))


def test_decimals_through_from_pandas_are_numbers():
    amounts = ROWS[COLUMNS].assign(a=[Decimal(f"{value:.3f}") for value in X[:, 0]])
    assert_learned(logistic().fit(dd.from_pandas(amounts, 3), y))
    whole = amounts.assign(a=[Decimal(round(value)) for value in X[:, 0]])
    found = logistic().fit(dd.from_pandas(whole, 3), y)
    expected = logistic().fit(whole.astype({"a": str}), y)  # which is what from_pandas makes of it
    assert_allclose(found.predict_risk(whole), expected.predict_risk(whole), atol=1e-6)


def from_csv(folder):
    dd.from_pandas(ROWS, 3).to_csv(folder / "*.csv", index=False)
    return dd.read_csv(folder / "*.csv")


def from_folders_by_key(folder):
    dd.from_pandas(ROWS.assign(half=ROWS["key"] % 2), 2).to_parquet(folder, partition_on="half")
    frame = dd.read_parquet(folder)
    return frame[frame["half"] == 1]


SOURCES = {
    "delayed": lambda _: dd.from_delayed([dask.delayed(ROWS[i::2]) for i in range(2)], ROWS[:0]),
    "array": lambda _: dd.from_dask_array(da.from_array(ROWS.to_numpy(float), 5000), list(ROWS)),
    "persisted": lambda _: dd.from_pandas(ROWS, 3).shuffle("key").persist(),
    "csv": from_csv,
    "folders by key": from_folders_by_key,
}


@pytest.mark.parametrize("source", SOURCES)
def test_any_source_of_frames_is_read(client, source, tmp_path):
    frame = SOURCES[source](tmp_path)
    model, rows = logistic().fit(frame[COLUMNS], frame["y"]), frame.compute()
    expected = logistic().fit(rows[COLUMNS], rows["y"]).predict_risk(rows[COLUMNS])
    assert_allclose(model.predict_risk(frame[COLUMNS]).compute(), expected, atol=1e-6)


@pytest.mark.parametrize("lazy", [False, True])
def test_xarray_is_read_as_an_array(lazy):
    table, labels = (xr.DataArray(v).chunk(5000) if lazy else xr.DataArray(v) for v in (X, y))
    expected = logistic().fit(X, y).predict_risk(X)
    assert_array_equal(logistic().fit(table, labels).predict_risk(table), expected)
