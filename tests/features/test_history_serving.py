"""A fitted History over its life: updates, staleness, threads, memory and saving."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io

from rarebag import History

pytestmark = pytest.mark.filterwarnings("error")
DAY, SECOND = pd.Timedelta("1D"), pd.Timedelta("1s")


@pytest.fixture
def fitted(log):
    return History("time", ["card", "shop"], half_lives=["1D", "5D"], label_delay="2D").fit(*log)


@pytest.fixture
def row(log):
    return {"time": log[0]["time"].max() + SECOND, "card": 100, "shop": "west", "amount": 5.0}


def state(history):
    return history.__getstate__()["checksum"]


def values(row):
    return np.array(list(row.values())[4:])


def test_missing_updates_and_missing_labels_each_name_their_call(fitted, row):
    fitted.transform(row | {"time": row["time"] + DAY / 2})
    with pytest.warns(UserWarning, match=r"no rows .* Call update\(X\)") as caught:
        fitted.transform(row | {"time": row["time"] + 3 * DAY})
    assert [each.filename for each in caught] == [__file__]
    rows = pd.DataFrame([row | {"time": row["time"] + k * DAY / 4} for k in range(40)])
    with pytest.warns(UserWarning, match=r"Call add_labels\(X, y\)"):
        fitted.update(rows)
    later = row | {"time": row["time"] + 10 * DAY}
    fitted.add_labels(rows[1::2], np.ones(20))
    with pytest.warns(UserWarning, match="only events"):
        fitted.transform(later)
    fitted.add_labels(rows[:32:2], np.zeros(16))
    fitted.transform(later)


def test_rows_from_before_the_state_are_refused(fitted, log, row):
    with pytest.raises(ValueError, match="Use fit_transform for the training rows"):
        fitted.transform(log[0])
    with pytest.raises(ValueError, match="before the latest"):
        fitted.transform(row | {"time": row["time"] - DAY, "card": 1, "shop": "new"})


def test_a_request_that_was_overtaken_is_served_unless_its_own_key_moved_on(fitted, row):
    expected = values(fitted.transform(row))
    fitted.update(row | {"time": row["time"] + 5 * SECOND, "card": 101, "shop": "north"})
    np.testing.assert_array_equal(values(fitted.transform(row)), expected)
    with pytest.raises(ValueError, match="up to 5s before"):
        fitted.transform(row | {"shop": "north"})


def test_overtaking_ends_at_a_minute_and_plain_numbers_allow_none(fitted, row):
    fitted.update(row | {"time": row["time"] + 60 * SECOND, "card": 1, "shop": "new"})
    fitted.transform(row)
    with pytest.raises(ValueError, match="before the latest"):
        fitted.transform(row | {"time": row["time"] - SECOND / 2})
    with pytest.raises(ValueError, match="before the latest"):
        History(0, [1]).fit([[0, 1], [100, 1]]).transform([[99, 2]])


def test_stale_means_three_times_the_longest_gap_in_training():
    history = History(0, [1], half_lives=[2]).fit([[0, 1], [1, 1], [5, 1]])
    history.transform([[5 + 12, 1]])
    with pytest.warns(UserWarning, match="no rows for over 12,"):
        history.transform([[5 + 12.5, 1]])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda row: row | {"time": row["time"] - DAY}, "before the latest"),
        (lambda row: row | {"time": None}, "'time' is missing"),
        (lambda row: row | {"time": "yesterday"}, "'time'"),
        (lambda row: row | {"amount": "much"}, "'amount'"),
        (lambda row: row | {"shop": ["a"]}, "A key must be text or a number"),
        (lambda row: {name.replace("shop", "Shop"): row[name] for name in row}, "'Shop'"),
    ],
)
def test_a_failed_update_changes_nothing(fitted, row, spoil, message):
    before = state(fitted)
    for rows in (spoil(row), [row, spoil(row)]):
        with pytest.raises((ValueError, TypeError), match=message):
            fitted.update(rows)
    assert state(fitted) == before


def test_failed_labels_change_nothing(fitted, row):
    before = state(fitted)
    with pytest.raises(ValueError, match="not seen in fit: 2"):
        fitted.add_labels([row, row], [0, 2])
    with pytest.raises(ValueError, match="lacks the column 'shop'"):
        fitted.add_labels(pd.DataFrame([row]).drop(columns="shop"), [0])
    assert state(fitted) == before


def test_a_batch_without_rows_records_nothing(fitted, log):
    before = state(fitted)
    for batch in ([], log[0][:0]):
        fitted.update(batch).add_labels(batch, [])
    assert state(fitted) == before


def test_labels_need_only_times_and_keys(fitted, row):
    other = pickle.loads(pickle.dumps(fitted))
    fitted.add_labels(row, 1)
    other.add_labels(pd.DataFrame([row]).drop(columns="amount"), [1])
    assert state(fitted) == state(other)


def test_a_key_that_is_left_out_is_no_key(fitted, row):
    del row["card"]
    result = fitted.update(row).transform(row | {"time": row["time"] + SECOND})
    assert np.isnan([result[name] for name in result if "card's" in name]).all()
    assert result["days since shop's last row"] == pytest.approx(SECOND / DAY)


def test_readers_see_each_update_whole(fitted, row):
    """Every row has one new card and one new shop, so the two must always show the same past."""
    row |= {"card": 1, "shop": "new"}
    probe = row | {"time": row["time"] + 1000 * SECOND}

    def write():
        for k in range(300):
            own = row | {"time": row["time"] + k * SECOND}
            fitted.update([own, own | {"card": -k, "shop": f"shop {k}"}]).add_labels(own, 0)

    def read(source):
        seen = []
        while not writer.done():
            card, shop = np.split(values(source().transform(probe)), 2)
            np.testing.assert_array_equal(card, shop)
            seen.append(card[3])
        return seen

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as threads:
            writer = threads.submit(write)
            sources = [lambda: fitted, lambda: fitted, lambda: pickle.loads(pickle.dumps(fitted))]
            counts = list(threads.map(read, sources))
            writer.result()
    finally:
        sys.setswitchinterval(interval)
    assert all(each == sorted(each) for each in counts)
    assert len(set(counts[0])) > 1


def stream(first_day, n_days, cards):
    days = np.arange(first_day, first_day + n_days, 0.1)
    return pd.DataFrame({"day": days, "card": cards(np.arange(len(days)) + 10 * first_day)})


@pytest.mark.parametrize("cards", [lambda i: i % 7, lambda i: i], ids=["the same", "ever new"])
def test_the_state_does_not_grow_with_the_rows(cards):
    history = History("day", ["card"], half_lives=[1], label_delay=2)
    history.fit(stream(0, 20, cards), np.zeros(200))
    first = len(pickle.dumps(history))
    for day in range(20, 200, 2):
        rows = stream(day, 2, cards)
        history.update(rows).add_labels(rows, np.zeros(20))
    assert len(pickle.dumps(history)) < 1.5 * first
    assert history.n_keys_["card"] <= 10 * (10 * 1 + 2 + 1)


def test_a_long_half_life_does_not_let_counted_labels_pile_up():
    history = History("day", ["card"], half_lives=[1000], label_delay=0)
    history.fit(stream(0, 2, lambda i: i % 7), np.zeros(20))
    first = len(pickle.dumps(history))
    for day in range(2, 100, 2):
        rows = stream(day, 2, lambda i: i % 7)
        history.update(rows).add_labels(rows, np.zeros(20))
    assert len(pickle.dumps(history)) < 2 * first


def test_a_loaded_history_goes_on_as_the_first_does(fitted, row, tmp_path):
    joblib.dump(fitted, tmp_path / "history")
    loaded = [
        joblib.load(tmp_path / "history", mmap_mode="r"),
        skops.io.loads(skops.io.dumps(fitted), trusted=[History]),
    ]
    later = row | {"time": row["time"] + DAY / 2}
    expected = values(fitted.update(row).transform(later))
    for each in loaded:
        np.testing.assert_array_equal(values(each.update(row).transform(later)), expected)


def test_a_damaged_file_is_refused(fitted):
    saved = fitted.__getstate__()
    saved["_model"]["ledgers"][0]["records"][1, 8] += 1
    with pytest.raises(ValueError, match="damaged"):
        History.__new__(History).__setstate__(saved)


def test_a_save_holds_keys_but_no_other_text(log):
    X, y = log
    X["note"] = np.where(y, "call the bank", "nothing to do")
    saved = pickle.dumps(History("time", ["shop"]).fit(X))
    assert b"north" in saved and b"bank" not in saved


def test_many_rows_in_threads_get_the_features_of_few(log, monkeypatch):
    history = History("time", ["card", "shop"], label_delay="2D")
    expected = history.fit_transform(*log)
    monkeypatch.setattr("rarebag._features.history.logbook._ROWS_FOR_THREADS", 0)
    pd.testing.assert_frame_equal(history.fit_transform(*log), expected)


@pytest.mark.slow
def test_a_small_log_does_not_import_numba():
    code = """
import sys, numpy as np, rarebag
rarebag.History(0, [1]).fit_transform(np.column_stack([np.arange(2000), np.arange(2000) % 50]))
assert "numba" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
