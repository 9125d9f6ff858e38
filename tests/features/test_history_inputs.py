"""History gives the same features however a log is spelled, and refuses what it cannot read."""

import datetime as dt

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rarebag import BalancedBaggingCorrected, History

pytestmark = pytest.mark.filterwarnings("ignore:History has recorded")


def history(**changes):
    settings = {"time": "time", "keys": ["card", ("card", "shop")], "label_delay": "2D"}
    return History(**settings | changes)


def new_columns(result):
    return result.iloc[:, 4:].astype(np.float32).reset_index(drop=True)


def test_every_kind_of_table_comes_back_as_it_came(log, kind):
    (X, y), (make, read) = log, kind
    X.loc[::7, "shop"] = X.loc[::9, "amount"] = None
    reference, own = history(), history()
    for call, rows in (("fit_transform", slice(300)), ("transform", slice(300, None))):
        table, labels = X[rows].reset_index(drop=True), [y[rows]] * (call == "fit_transform")
        result = getattr(own, call)(make(table), *labels)
        expected = getattr(reference, call)(table, *labels)
        assert type(result) is type(make(table))
        assert list(read(result)) == list(own.get_feature_names_out())
        pd.testing.assert_frame_equal(new_columns(read(result)), new_columns(expected))


@pytest.mark.parametrize("make", [np.asarray, sparse.csr_matrix, pd.DataFrame, np.ndarray.tolist])
def test_columns_without_names_and_a_time_that_is_a_number(log, make):
    X, y = log
    days = (X["time"] - X["time"][0]) / pd.Timedelta("1D")
    array = np.column_stack([days, X["card"], X["amount"]])
    result = History(0, [1], half_lives=[3], label_delay=2).fit_transform(make(array), y)
    expected = history(keys=["card"], half_lives=["3D"]).fit_transform(X, y)
    result = result.toarray() if sparse.issparse(result) else np.asarray(result)
    np.testing.assert_allclose(result[:, 3:], new_columns(expected), rtol=1e-5)


RESPELLINGS = {
    "text times": lambda X: X.astype({"time": str}),
    "text numbers": lambda X: X.astype({"card": str, "amount": str}),
    "floats": lambda X: X.astype({"card": float}),
    "nullable": lambda X: X.convert_dtypes(),
    "categories": lambda X: X.astype(dict.fromkeys(["time", "card", "shop"], "category")),
    "padded": lambda X: X.assign(shop=X["shop"].mask(X.index % 2 == 0, X["shop"] + " ")),
    "reordered": lambda X: X[X.columns[::-1]],
}


@pytest.mark.parametrize("respell", RESPELLINGS.values(), ids=RESPELLINGS)
def test_spelling_changes_no_feature(log, respell):
    X, y = log
    clean, own = history(), history()
    expected = clean.fit_transform(X[:300], y[:300])
    result = own.fit_transform(respell(X[:300]), y[:300])
    pd.testing.assert_frame_equal(new_columns(result), new_columns(expected))
    later = clean.transform(X[300:])
    for result in (own.transform(X[300:]), clean.transform(respell(X[300:]))):
        pd.testing.assert_frame_equal(new_columns(result), new_columns(later))
    row = clean.transform(respell(X).to_dict("records")[300])
    np.testing.assert_array_equal(list(row.values())[4:], new_columns(later).iloc[0])


def test_rows_keep_their_order_and_index(log):
    X, y = log
    order = np.random.default_rng(0).permutation(len(X))
    X.index = [f"row {i // 2}" for i in range(len(X))]
    expected = history().fit_transform(X, y).iloc[order]
    pd.testing.assert_frame_equal(history().fit_transform(X.iloc[order], y[order]), expected)


def test_keys_that_differ_stay_apart_and_blank_ones_are_none():
    cards = pd.array([2**60, 2**60 + 1, None, 2**60 + 1, None], "Int64")
    codes = ["007", "7", " ", "7", ""]
    X = pd.DataFrame({"day": range(5), "card": cards, "code": codes})
    result = History("day", ["card", "code"], half_lives=5).fit_transform(X)
    for key in ("card", "code"):
        np.testing.assert_array_equal(
            np.sign(result[f"{key}'s rows over 5"]), [0, 0, np.nan, 1, np.nan]
        )


@pytest.mark.parametrize(
    "spell",
    [
        lambda y: np.where(y, "fraud", "ok"),
        lambda y: pd.Series(y == 1),
        lambda y: 2 * y - 1,
        lambda y: np.where(y, np.where(np.arange(len(y)) % 2, "lost", "stolen"), "fine"),
    ],
)
def test_the_event_is_any_label_but_the_most_common(log, spell):
    X, y = log
    is_known = X.index % 5 > 0
    expected = history().fit_transform(X, np.where(is_known, y, np.nan))
    labels = pd.Series(spell(y)).convert_dtypes().where(is_known)
    pd.testing.assert_frame_equal(history().fit_transform(X, labels), expected)


def test_without_a_delay_no_label_is_used(log):
    X, y = log
    result = history(label_delay=None).fit_transform(X, y)
    assert not [name for name in result if "event" in name]
    pd.testing.assert_frame_equal(result, history().fit_transform(X, y)[result.columns])
    with pytest.raises(ValueError, match="Set label_delay"):
        history(label_delay=None).fit(X).add_labels(X, y)


@pytest.mark.parametrize("delay", ["48h", "2 days", dt.timedelta(2), np.timedelta64(2, "D")])
def test_durations_have_several_spellings(log, delay):
    expected = history().fit_transform(*log)
    pd.testing.assert_frame_equal(history(label_delay=delay).fit_transform(*log), expected)


def test_auto_follows_amounts_but_not_flags_or_counters(log):
    X, y = log
    noise = {f"x{j}": X["amount"] + j for j in range(12)}
    fitted = history().fit(X.assign(row=X.index + 5000, is_big=X["amount"] > 50, **noise), y)
    assert fitted.values_ == ["amount", *list(noise)[:9]]
    # A card's rows are a median of two days apart, and the log has forty.
    assert fitted.half_lives_["card"] == ["2D", "5D", "10D"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"time": "when"}, "time has 'when', which is neither"),
        ({"keys": ["card", ("shop", "till")]}, "keys has 'till'"),
        ({"values": ["sum"]}, "values has 'sum'"),
        ({"keys": []}, "at least one column"),
        ({"keys": ["card", "card"]}, "two columns named"),
        ({"time": "shop"}, "must hold dates or numbers"),
        ({"values": ["shop"]}, "must hold numbers"),
        ({"time": "amount"}, "holds plain numbers"),
        ({"half_lives": ["0D"]}, "above zero"),
        ({"half_lives": []}, "above zero"),
        *[
            ({"label_delay": bad}, 'label_delay has .* such as "7D"')
            for bad in (7, "7", "1M", "soon", "-1D", dt.timedelta(-1), True, pd.NaT)
        ],
    ],
)
def test_bad_parameters_are_named(log, changes, message):
    with pytest.raises(ValueError, match=message):
        history(**changes).fit(*log)


def test_bad_training_data_is_named(log):
    X, y = log
    with pytest.raises(ValueError, match=r"'time' is missing in 1 row\(s\), first at position 5"):
        history().fit(X.assign(time=X["time"].mask(X.index == 5)), y)
    with pytest.raises(ValueError, match="requires y"):
        history().fit(X)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        history().fit(X, y[1:])
    with pytest.raises(ValueError, match="no time scale"):
        history().fit(X.assign(time=X["time"][0]), y)


def partitioned(X, y, n_partitions=5):
    frame = dd.from_pandas(X.assign(label=y), npartitions=n_partitions)
    return frame[list(X)], frame["label"]


def test_dask_gives_the_features_that_memory_does(log):
    X, y = log
    X["time"] = X["time"].dt.floor("D")  # so that ties cross partitions
    in_memory, on_dask = history(), history()
    expected = in_memory.fit_transform(X[:200], y[:200])
    result = on_dask.fit_transform(*partitioned(X[:200], y[:200]))
    for _ in range(2):
        pd.testing.assert_frame_equal(result.compute(), expected, check_dtype=False)
    table, labels = partitioned(X[200:300], y[200:300])
    on_dask.update(table).add_labels(table, labels)
    in_memory.update(X[200:300]).add_labels(X[200:300], y[200:300])
    later = partitioned(X[300:], y[300:])[0]
    result = on_dask.transform(later[later.index.to_series() // 20 != 17])  # one is empty
    on_dask.update(X[300:])  # the lazy result does not see this
    expected = in_memory.transform(X[300:].drop(range(340, 360)))
    pd.testing.assert_frame_equal(result.compute(), expected, check_dtype=False)


def test_the_ensemble_trains_on_the_lazy_result(log, tmp_path):
    X, y = log
    dd.from_pandas(X.assign(label=y), npartitions=4).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    lazy = history().fit_transform(frame[list(X)], frame["label"])
    features = history().fit_transform(X, y)
    risks = [
        BalancedBaggingCorrected("logistic", random_state=0, n_jobs=1)
        .fit(*data)
        .predict_risk(features)
        for data in ((lazy, frame["label"]), (features, y))
    ]
    np.testing.assert_allclose(*risks, rtol=1e-3)


def test_partitions_out_of_order_are_refused_and_change_nothing(log):
    X, y = log
    fitted = history().fit(X[:200], y[:200])
    before = fitted.__getstate__()["checksum"]
    swapped = pd.concat([X[300:], X[200:300]], ignore_index=True)
    with pytest.raises(ValueError, match="partition 1 starts before"):
        fitted.update(dd.from_pandas(swapped, npartitions=2))
    assert fitted.__getstate__()["checksum"] == before
