"""The event, cut-offs, single rows and reasons."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from truth import BACKENDS, draw

from rarebag import BalancedBaggingCorrected, ResampledClassifier

X, y, risk = draw(6000)
MAKERS = {
    "lightgbm": lambda **more: BalancedBaggingCorrected(random_state=0, **more),
    "logistic": lambda **more: BalancedBaggingCorrected("logistic", random_state=0, **more),
    "resampled": lambda **more: ResampledClassifier(LogisticRegression(), random_state=0, **more),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


@pytest.mark.parametrize(
    "labels", [(0, 1), (1, 0), ("ok", "fraud"), ("good", "late"), (True, False)]
)
def test_the_event_is_the_rare_class_whatever_its_label(make, labels):
    model = make().fit(X, np.take(labels, y))
    assert model.event_ == labels[1]
    assert np.abs(model.predict_risk(X) - risk).mean() < 0.015
    other = make(pos_label=labels[0]).fit(X, np.take(labels, y))
    assert_allclose(other.predict_risk(X), 1 - model.predict_risk(X), atol=1e-12)


def test_the_event_is_the_class_that_is_rare_in_use(make):
    rows = np.r_[np.flatnonzero(y), np.flatnonzero(y == 0)[:60]]
    labels = np.where(y, "fraud", "ok")[rows]
    assert make(prevalence={"fraud": 0.01}).fit(X[rows], labels).event_ == "fraud"
    assert make(prevalence=0.01, pos_label="fraud").fit(X[rows], labels).event_ == "fraud"
    with pytest.raises(ValueError, match="not among"):
        make(pos_label="Fraud").fit(X[rows], labels)


def test_a_cut_off_stays_with_its_copy(make):
    model = make().fit(X, np.where(y, "fraud", "ok"))
    cut = np.sort(model.predict_risk(X))[-300]
    flagging = pickle.loads(pickle.dumps(model.with_threshold(cut)))
    assert type(flagging) is type(model)
    assert (model.threshold_, flagging.threshold_) == (None, cut)
    assert_array_equal(flagging.predict(X) == "fraud", model.predict_risk(X) >= cut)
    assert flagging.with_prevalence({"fraud": 0.1}).threshold_ == cut
    assert_array_equal(flagging.with_threshold(None).predict(X), model.predict(X))
    for bad in (5, np.nan, "0.1", [0.1, 0.2]):
        with pytest.raises(ValueError, match="from 0 to 1"):
            model.with_threshold(bad)


@pytest.fixture(scope="module")
def orders():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"amount": (50 * np.exp(X[:, 0])).round(2), "items": rng.poisson(2, 6000)})
    table["channel"] = rng.choice(["web", "shop", None], 6000)
    table["zone"] = pd.Categorical(rng.choice([10, 20], 6000))
    table["gift"] = rng.random(6000) < 0.2
    table["born"] = pd.Timestamp("1950") + pd.to_timedelta(rng.integers(20_000, size=6000), "D")
    score = X[:, 0] + 2 * (table.channel == "web") + table.gift + (table.born.dt.year - 1975) / 30
    return table, np.where(rng.random(6000) < expit(score - 5), "fraud", "ok")


@pytest.fixture(scope="module", params=BACKENDS)
def model(request, orders):
    return BalancedBaggingCorrected(request.param, random_state=0).fit(*orders)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 5990), st.sets(st.integers(0, 5), max_size=5))
@pytest.mark.filterwarnings("ignore:A row lacks")
def test_json_rows_equal_the_table(model, orders, start, absent):
    table = orders[0][start : start + 3]
    dropped = [table.columns[j] for j in absent]
    text = table.drop(columns=dropped).assign(id=7).to_json(orient="records", date_format="iso")
    rows = json.loads(text)
    expected = model.predict_risk(table.assign(**dict.fromkeys(dropped)))
    assert_allclose(model.predict_risk(rows), expected)
    assert_allclose([model.predict_risk(row)[0] for row in rows], expected)
    assert model.predict_proba(rows[0]).shape == (1, 2)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({}, "none of the model's columns"),
        ([{"amount": 1}, {"order": {"amount": 1}}], "Row 1 has none"),
        ({"Amount": 5, "items": 1}, "'Amount'.*'amount'"),
        ({"amount": "lots"}, "amount"),
        ({"amount": [1, 2]}, "amount"),
        ([{"amount": 1}, [1]], "mixes"),
    ],
)
def test_an_unclear_row_is_refused(model, rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.predict_risk(rows)


@pytest.mark.parametrize("form", [lambda t: t, pl.from_pandas, lambda t: t.to_dict("records")])
def test_reasons_are_the_largest_pushes_with_the_user_s_values(model, orders, form):
    table = orders[0].iloc[np.argsort(-model.predict_risk(orders[0]))[:30]]
    reasons = pd.DataFrame(model.explain(form(table[table.columns[::-1]]), top=2))
    assert list(reasons) == ["row", "column", "value", "contribution"]
    pushes = -model.predict_contributions(table)[:, :-1]  # "fraud" is the first class
    assert_allclose(reasons.contribution, -np.sort(-pushes)[:, :2].ravel())
    assert list(reasons.value) == [table[r.column].iloc[r.row] for r in reasons.itertuples()]
    assert {"amount", "channel"} <= set(reasons.column)


def test_the_baseline_is_a_typical_row_of_the_population(model, orders):
    parts = model.predict_contributions(orders[0])
    assert np.abs(parts[:, :-1].mean(axis=0)).max() < 0.08
    assert parts[0, -1] == pytest.approx(model.decision_function(orders[0]).mean(), abs=0.1)


@pytest.mark.parametrize("backend", BACKENDS)
def test_reasons_for_arrays_give_positions_and_are_fit_for_json(backend):
    model = MAKERS[backend]()
    for form in (np.asarray, sparse.csr_matrix):
        [reason] = model.fit(form(X), y).explain(form([[3.0, 0, 0, 0]]), top=1)
        assert json.loads(json.dumps(reason)).items() >= {"column": 0, "value": 3.0}.items()


@pytest.mark.filterwarnings("error:A row lacks")
@pytest.mark.parametrize("backend", BACKENDS)
def test_an_ignored_column_never_causes_an_error(backend, orders):
    table = orders[0].assign(key=[f"order-{i}" for i in range(6000)], row=np.arange(6000))
    model = MAKERS[backend]().fit(table, orders[1])
    later = orders[0][:20]
    expected = model.predict_risk(table[:20])
    for X in (later, later.assign(key=[[1]] * 20, row="lots")):
        assert_array_equal(model.predict_risk(X), expected)
        assert_allclose(model.predict_risk(X.assign(id=7).to_dict("records")), expected)
        assert model.explain(X[:1])


def test_a_misspelled_key_is_reported(model, orders):
    row = orders[0][:1].rename(columns={"amount": "amuont"}).to_dict("records")[0]
    with pytest.warns(UserWarning, match="'amuont' a misspelling of 'amount'"):
        model.predict_risk(row)


@pytest.mark.parametrize("names", [("ok", "fraud"), ("good", "late"), (1, 0)])
def test_the_event_never_changes_after_the_fit(make, names):
    model, event = make().fit(X, np.take(names, y)), names[1]
    mostly_events = np.r_[np.flatnonzero(y), np.flatnonzero(y == 0)[:60]]
    later = [
        model.with_prevalence({event: 0.9}),
        model.with_prevalence({names[0]: 0.1}),
        model.recalibrate(X[mostly_events], np.take(names, y[mostly_events])),
    ]
    for own in [*later, *pickle.loads(pickle.dumps(later))]:
        assert own.event_ == event
        assert_array_equal(own.predict_risk(X), own.predict_proba(X)[:, sorted(names).index(event)])
        assert (own.predict_risk(X) > model.predict_risk(X)).all()
    assert model.set_params(pos_label=names[0]).event_ == event
