import pickle

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from saved.make import SAVED, as_table, expectations
from scipy import sparse
from scipy.special import expit
from truth import BACKENDS, draw

from rarebag import BalancedBaggingCorrected

ODD_NAME = r"<b>$\cost{$"


def payments(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"amount": rng.lognormal(3, 1, n_rows), ODD_NAME: rng.normal(size=n_rows)})
    X["tries"] = np.where(rng.random(n_rows) < 0.2, np.nan, rng.poisson(1, n_rows))
    X["country"] = rng.choice(list("ABCDEFGHIJKLMNOP"), n_rows, p=np.arange(16, 0, -1) / 136)
    X["shop"] = np.char.add("s", rng.zipf(1.3, n_rows).astype(str))
    X["at"] = pd.Timestamp("2026") + pd.to_timedelta(np.sort(rng.random(n_rows)) + seed, "W")
    score = np.log(X.amount) + 0.7 * X[ODD_NAME] + 0.5 * X.tries.fillna(0) + 2 * (X.country == "C")
    return X, rng.random(n_rows) < expit(score - 8.5)


@pytest.fixture(scope="module", params=BACKENDS)
def model(request):
    fitted = BalancedBaggingCorrected(request.param, random_state=0).fit(*payments(20_000))
    return pickle.loads(pickle.dumps(fitted))


@pytest.mark.slow
@pytest.mark.parametrize(("n_rows", "tries"), [(1, 40), (30, 40), (500, 40), (150_000, 2)])
def test_later_rows_of_the_same_population_are_ok(model, n_rows, tries):
    oks = [model.drift_report(payments(n_rows, seed + 1)[0]).ok for seed in range(tries)]
    assert np.mean(oks) >= 0.95


@pytest.mark.parametrize("column", ["amount", ODD_NAME])
def test_rounding_errors_do_not_show_as_shares(model, column):
    X = payments(500, 1)[0]
    findings = [row["finding"] for row in model.drift_report(X.assign(**{column: 1e9})).columns]
    assert "100% out of range, was 0%" in findings


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [300, 2000])
def test_a_small_training_table_raises_no_alarms(n_rows):
    later = payments(20_000, 99)[0]
    models = (BalancedBaggingCorrected(random_state=s).fit(*payments(n_rows, s)) for s in range(20))
    assert np.mean([model.drift_report(later).ok for model in models]) >= 0.95


@pytest.mark.parametrize(
    ("name", "change", "finding"),
    [
        ("amount", lambda v: v * 100, "out of range"),
        ("amount", lambda v: v / 2.2, "lower values"),
        ("amount", lambda v: v * np.nan, "100% missing"),
        ("amount", lambda v: v * 0, "out of range|lower"),
        ("tries", lambda v: v.fillna(0), "missing"),
        (ODD_NAME, lambda v: v.mask(v.index % 3 == 0), "missing"),
        ("country", lambda v: v + "X", "100% unseen"),
        ("country", lambda v: v.mask(v.notna()), "100% missing"),
        ("country", lambda v: v.replace("A", "C"), "other levels"),
    ],
)
def test_a_broken_feed_is_named_from_500_rows(model, name, change, finding):
    X = payments(500, 1)[0]
    report = model.drift_report(X.assign(**{name: change(X[name])}))
    table = pd.DataFrame(report.columns)
    assert not report.ok
    assert list(table.column[table.drifted]) == [name]
    assert table.finding[table.drifted].str.contains(finding).all()
    assert table.column[0] == name
    assert table.importance[1:].is_monotonic_decreasing


def test_a_column_that_does_not_matter_is_listed_but_raises_no_alarm():
    X, y, _ = draw(20_000)
    model = BalancedBaggingCorrected("logistic").fit(np.c_[X, np.zeros(len(y))], y)
    report = model.drift_report(np.c_[X, np.ones(len(y))])
    assert report.ok
    assert (report.columns[0]["column"], report.columns[0]["drifted"]) == (4, True)


@pytest.mark.parametrize("share", [0.01, 0.001])
@pytest.mark.parametrize("kind", ["flag", "inverted flag", "level"])
def test_a_rare_value_that_holds_much_of_the_risk_is_missed_when_it_goes(kind, share):
    rng = np.random.default_rng(0)
    x, is_listed = rng.normal(size=120_000), rng.random(120_000) < share
    y = rng.random(len(x)) < np.where(is_listed, 0.5, expit(np.log(share / 3) + x))
    usual = {"flag": 0, "inverted flag": 1, "level": rng.choice(list("abcdefghijklmnop"), len(x))}
    rare = {"flag": 1, "inverted flag": 0, "level": "z"}
    X = pd.DataFrame({"x": x, "listed": np.where(is_listed, rare[kind], usual[kind])})
    model = BalancedBaggingCorrected(random_state=0).fit(X[:60_000], y[:60_000])
    assert all(model.drift_report(X[60_000:][:size]).ok for size in (50, 1000, 60_000))
    dead = model.drift_report(X.assign(listed=usual[kind])[60_000:])
    assert not dead.ok
    assert [row["column"] for row in dead.columns if row["drifted"]] == ["listed"]


@pytest.mark.parametrize(
    ("backend", "n_levels"),
    [("lightgbm", 900), ("lightgbm", 8000), ("logistic", 250), ("logistic", 8000)],
)
def test_a_column_of_many_levels_drifts_only_when_they_change(backend, n_levels):
    rng, n_train = np.random.default_rng(0), n_levels * 5 // 2
    merchant = rng.integers(n_levels, size=n_train + 20_000)
    X = pd.DataFrame({"x": rng.normal(size=len(merchant)), "merchant": merchant.astype(str)})
    X["merchant"] = "m" + X.merchant
    effect = 2.5 if n_levels > 1000 else 5  # a small table needs more for trees to use the column
    y = rng.random(len(X)) < expit(-4 + X.x + effect * (merchant % 10 == 0))
    model = BalancedBaggingCorrected(backend, random_state=0).fit(X[:n_train], y[:n_train])
    for rows in (X[n_train:], X[-500:], X[:n_train]):
        report = model.drift_report(rows)
        assert report.ok, report
        assert not report.columns[0]["drifted"]
    renamed = model.drift_report(X.assign(merchant="new " + X.merchant)[n_train:])
    assert renamed.columns[0]["finding"].startswith("100% unseen")


@pytest.mark.parametrize("name", ["lightgbm", "logistic", "classes"])
def test_a_profile_saved_in_format_2_still_reports(name):
    path = SAVED / f"format2-{name}.pickle"
    model, X = pickle.loads(path.read_bytes()), as_table(expectations(path)["rows"])
    assert model.drift_report(X).ok
    broken = model.drift_report(X.assign(amount=np.nan))
    assert not broken.ok
    assert broken.columns[0]["finding"].startswith("100% missing")


@pytest.mark.parametrize("name", ["horizon", "trend"])
def test_columns_that_format_2_knew_to_rise_have_not_drifted_when_they_do(name):
    path = SAVED / f"format2-{name}.pickle"
    model, X = pickle.loads(path.read_bytes()), as_table(expectations(path)["rows"])
    later = pd.concat([X] * 20).assign(balance=9000.0, ticket=90_000)
    for own in (model, pickle.loads(pickle.dumps(model))):
        drifted = {row["column"]: row["drifted"] for row in own.drift_report(later).columns}
        assert not drifted["balance"] and not drifted["ticket"]
        broken = own.drift_report(later.assign(balance=np.nan)).columns
        assert any(row["drifted"] for row in broken if row["column"] == "balance")


@pytest.mark.parametrize("backend", BACKENDS)
def test_neither_one_later_night_nor_a_column_that_is_not_read_is_drift(backend):
    rng = np.random.default_rng(0)
    hours = rng.integers(24 * 60, size=10_000)
    X = pd.DataFrame({"x": rng.normal(size=len(hours)), "row": np.arange(len(hours))})
    X["at"] = pd.Timestamp("2026") + pd.to_timedelta(hours, "h")
    y = rng.random(len(X)) < expit(-5 + X.x + 2 * (hours % 24 < 4) + 1.5 * (hours > 1000))
    model = BalancedBaggingCorrected(backend, random_state=0).fit(X, y)
    night = X.assign(at=pd.Timestamp("2026-03-05 02:00"), row=X.row + len(X))
    report = model.drift_report(night)
    assert report.ok
    assert not any(row["drifted"] for row in report.columns)
    assert report.mean_risk == pytest.approx(model.predict_risk(night).mean())
    assert report.mean_risk > 2 * report.training_risk


def test_a_shift_in_risk_is_seen_where_no_column_shifts_alone():
    X, y, _ = draw(20_000)
    model = BalancedBaggingCorrected(random_state=0).fit(sparse.csr_matrix(X), y)
    X[:, 1] = -X[:, 0]
    report = model.drift_report(sparse.csr_matrix(X))
    assert report.risk_drifted
    assert not report.ok
    assert not any(row["drifted"] for row in report.columns)
    assert report.mean_risk > 1.5 * report.training_risk


@pytest.mark.filterwarnings("error::UserWarning")
def test_names_stay_text_in_print_html_and_plot(model):
    matplotlib.use("agg")
    report = model.drift_report(payments(500, 1)[0].to_dict("records"))
    assert ODD_NAME in repr(report)
    assert "<b>" not in report._repr_html_()
    ax = report.plot()
    ax.figure.canvas.draw()
    assert any(ODD_NAME in label.get_text() for label in ax.get_yticklabels())
    plt.close(ax.figure)
