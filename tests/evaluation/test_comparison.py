import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import TomekLinks
from scipy.special import expit
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, StratifiedKFold, TimeSeriesSplit, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from rarebag._evaluation import compare
from rarebag._evaluation.comparison.folds import Folds, Run
from rarebag._evaluation.comparison.methods import FULL_DATA
from rarebag._evaluation.comparison.rivals import FullDataLightGBM
from rarebag._evaluation.comparison.verdict import paired_differences, write_verdict


def simulate(n=4000, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    risk = expit(X @ [1.5, -0.8, 0] - 4)
    return X, (rng.random(n) < risk).astype(int), risk


X, y, risk = simulate()


def quick(X=X, y=y, **options):
    defaults = {"estimator": "logistic", "cv": 2, "n_draws": 1, "n_jobs": 1, "verbose": False}
    return compare(X, y, **defaults | options)


def by_method(result):
    return pd.DataFrame(result.table).set_index("method")


@pytest.mark.parametrize("backend", ["lightgbm", "logistic"])
def test_the_standard_methods(backend):
    result = quick(estimator=backend, n_draws=2)
    table = by_method(result)
    ensembles = ["ensemble", "ensemble, derived features"][: 1 + (backend == "lightgbm")]
    assert list(table.index) == ["full data", "one draw", "one draw, corrected", *ensembles]
    raw, corrected = table.loc["one draw"], table.loc["one draw, corrected"]
    assert raw.average_precision == pytest.approx(corrected.average_precision)
    assert raw.predicted_observed > 4
    assert table.predicted_observed.drop("one draw").between(0.6, 1.7).all()
    share = y.mean() / (1 - y.mean())
    assert list(table.majority_used) == pytest.approx(
        [1, share, share, 1, 1][: len(table)], abs=0.002
    )
    assert corrected.spread > 0
    assert pl.DataFrame(result.table).shape == (len(table), 11)
    assert max(map(len, repr(result).splitlines())) <= 120


def test_scores_equal_scikit_learns_cross_validation():
    cv = StratifiedKFold(4)
    row = by_method(quick(cv=cv, estimators=[GaussianNB()])).loc["GaussianNB"]
    scoring = ["average_precision", "roc_auc", "neg_log_loss"]
    expected = cross_validate(GaussianNB(), X, y, cv=cv, scoring=scoring)
    assert [row.average_precision, row.auroc, -row.log_loss] == pytest.approx(
        [expected[f"test_{name}"].mean() for name in scoring], rel=0.003
    )


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["lightgbm", "logistic"])
def test_pure_noise_scores_the_base_rate(backend):
    noise = np.random.default_rng(1).permutation(y)
    result = quick(y=noise, estimator=backend, samplers=[SMOTE(), RandomOverSampler()])
    assert by_method(result).average_precision.between(0.7 * y.mean(), 1.4 * y.mean()).all()
    assert "better than chance" in result.verdict


@pytest.mark.parametrize("cv", [2, GroupKFold(2)])
def test_groups_do_not_leak(cv):
    groups = np.arange(1500).repeat(3)
    noise = np.random.default_rng(1).random(1500) < 0.06
    memory = {"memory": KNeighborsClassifier(1)}
    grouped = quick(X[groups], noise[groups], groups=groups, cv=cv, estimators=memory)
    leaking = quick(X[groups], noise[groups], estimators=memory)
    assert grouped.table[-1]["average_precision"] < 0.1 < leaking.table[-1]["average_precision"]


def test_time_ordered_splits_score_their_test_rows_alone():
    result = quick(cv=TimeSeriesSplit(3))
    assert result.event_rate == pytest.approx(y[1000:].mean())
    assert sum(row["rows"] for row in result.curves["ensemble"].bins) == 3000


def test_weights_count_in_fitting_and_scoring():
    weight = np.where(y, 1.0, 5.0) * (np.arange(len(y)) % 7 > 0)
    result = quick(sample_weight=weight)
    assert result.event_rate == pytest.approx(np.average(y, weights=weight))
    assert by_method(result).predicted_observed.drop("one draw").between(0.7, 1.4).all()


def test_weights_need_no_requests_under_metadata_routing():
    options = {"sample_weight": 1.0 + y, "samplers": [SMOTE()]}
    with config_context(enable_metadata_routing=True):
        routed = quick(**options)
    assert routed.differences == quick(**options).differences


def test_the_rarer_class_is_the_event():
    named, plain = quick(y=np.where(y, "fraud", "ok")), quick()
    assert named.pos_label == "fraud"
    assert list(by_method(named).average_precision) == pytest.approx(
        list(by_method(plain).average_precision), abs=0.02
    )


@pytest.mark.parametrize(
    ("frame", "backend"), [(pd.DataFrame, "logistic"), (pl.DataFrame, "lightgbm")]
)
def test_text_and_missing_values_work_with_every_sampler(frame, backend):
    table = frame(
        {"a": X[:, 0], "b": np.where(X[:, 1] > 0, "up", "down"), "c": np.where(y[::-1], np.nan, 1)}
    )
    result = quick(table, estimator=backend, samplers=[SMOTE(), TomekLinks()])
    assert (by_method(result).auroc > 0.7).all()


def test_progress_is_shown_by_default(capsys):
    compare(X, y, estimator="logistic", cv=2, n_draws=1, n_jobs=1)
    assert "ensemble" in capsys.readouterr().err


def test_names_stay_apart_and_stay_text():
    result = quick(estimators={"<i>": DummyClassifier()}, samplers=[SMOTE(), SMOTE(k_neighbors=3)])
    assert [row["method"] for row in result.table][4:] == ["SMOTE", "SMOTE 2", "<i>"]
    assert "<i>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": LogisticRegression()}, "estimators="),
        ({"estimators": [LinearSVC()]}, "predict_proba"),
        ({"estimators": {"ensemble": GaussianNB()}}, "taken"),
        ({"samplers": [GaussianNB()]}, "sampler"),
        ({"estimators": [GaussianNB().fit(X, y)]}, "FrozenEstimator"),
        ({"estimators": [make_pipeline(GaussianNB()).fit(X, y)]}, "FrozenEstimator"),
        ({"estimators": [FrozenEstimator(GaussianNB().fit(X, y + 5))]}, r"fitted on \[5, 6\]"),
        ({"baseline": "champion"}, "one of the names"),
        ({"gap": "7D"}, "gap needs time"),
        ({"time": 0, "gap": "7D"}, "plain numbers"),
        ({"time": 0, "gap": -1}, "zero or more"),
        ({"time": 0, "gap": 100}, "before a gap of 100"),
        ({"n_draws": 0}, "n_draws"),
        ({"cv": 1}, "between 2"),
        ({"cv": []}, "no splits"),
        ({"cv": [(np.arange(3000), np.arange(2000, 4000))]}, "trains on"),
        ({"cv": [(np.flatnonzero(y == 0)[:99], np.arange(2000, 4000))]}, "0 events"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        quick(**options)


def differences_of(y, baseline, rival, groups=None):
    folds = Folds(np.zeros((len(y), 1)), y, groups=groups, cv=3, rng=np.random.RandomState(0))
    tested = np.concatenate([split.test for split in folds.splits])
    scores = {FULL_DATA: baseline, "rival": rival}
    runs = {name: Run(p[None, tested], 1, 1, 1) for name, p in scores.items()}
    return folds, paired_differences(folds, runs, FULL_DATA)


@pytest.mark.slow
@pytest.mark.parametrize(("n_rows", "copies"), [(2000, 1), (2000, 5), (450, 1)])
def test_equally_good_models_are_seldom_told_apart(n_rows, copies):
    false_calls = 0
    for seed in range(150):
        _, y, risk = simulate(n_rows, seed)
        noisy = expit(np.log(risk) + np.random.default_rng(seed + 999).normal(size=(2, n_rows)))
        rows = np.arange(n_rows).repeat(copies)
        _, found = differences_of(y[rows], *noisy[:, rows], groups=rows)
        false_calls += any(row["outcome"] != "cannot tell" for row in found)
    assert false_calls / 150 <= 0.06


blurred = expit(np.log(risk) + np.random.default_rng(5).normal(0, 2, len(risk)))


@pytest.mark.parametrize(
    ("labels", "baseline", "rival", "headline"),
    [
        (y, risk, blurred, "The full-data model wins"),
        (y, blurred, risk, "Use 'rival'"),
        (y, risk, risk, "The data cannot tell the full-data model from 'rival'"),
        (y, blurred, risk / 1000, "No method wins outright"),
        (y * (y.cumsum() < 8), risk, blurred, "The data cannot tell: only 7"),
    ],
    ids=["full", "rival", "tie", "mixed", "few"],
)
def test_the_verdict_follows_the_evidence(labels, baseline, rival, headline):
    row = {"fit_seconds": 1, "auroc": 0.9, "average_precision": 0.3, "predicted_observed": 9.0}
    table = [{"method": name} | row for name in (FULL_DATA, "one draw", "rival")]
    folds, differences = differences_of(labels, baseline, rival)
    assert write_verdict(folds, table, differences, FULL_DATA).startswith(headline)


def test_the_full_data_rival_stops_early_near_the_true_risks():
    X, y, risk = simulate(20_000)
    model = FullDataLightGBM(n_jobs=1, random_state=0).fit(X, np.where(y, "fraud", "ok"))
    assert 20 < model.booster_.num_trees() < 500
    assert np.abs(model.predict_proba(X)[:, 0] - risk).mean() < 0.3 * risk.mean()


def test_with_time_each_period_is_predicted_from_its_past():
    seen = []

    class Spy(GaussianNB):
        def fit(self, X, y):
            self.latest_ = X[:, -1].max()
            return super().fit(X, y)

        def predict_proba(self, X):
            seen.append((self.latest_, X[:, -1].min(), X[:, -1].max()))
            return super().predict_proba(X)

    table = np.c_[X, np.random.default_rng(0).integers(40, size=len(y))]
    options = {"estimator": "logistic", "estimators": [Spy()], "n_draws": 1, "verbose": False}
    compare(table, y, time=table.shape[1] - 1, cv=3, **options)
    assert [first - latest for latest, first, _ in seen] == [1, 1, 1]
    assert seen[-1][2] == 39
