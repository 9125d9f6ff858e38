"""`compare` forwards in time, against a champion, and with each key's history."""

from datetime import timedelta

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline

from rarebag import BalancedBaggingCorrected, History, WordRisk, calibration_report, compare

rng = np.random.default_rng(0)
card = rng.integers(60, size=3000)
X = pd.DataFrame({"x": rng.normal(size=3000), "card": card * 1.0})
X["at"] = pd.Timestamp("2026") + pd.to_timedelta(rng.integers(60, size=3000), "D")
y = rng.random(3000) < expit(-3.5 + 1.5 * X.x.to_numpy() + 2 * (card % 7 == 0))


def backtest(X=X, y=y, **options):
    defaults = {"estimator": "logistic", "time": "at", "cv": 2, "n_draws": 1, "verbose": False}
    return compare(X, y, n_jobs=1, **defaults | options)


def make_spy(seen):
    class Spy(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_, self.training_ = np.unique(y), X
            return self

        def predict_proba(self, X):
            seen.append((self.training_, X))
            return np.full((len(X), 2), 0.5)

    return Spy()


@pytest.mark.parametrize(("frame", "gap"), [(pd.DataFrame, "7D"), (pl.from_pandas, timedelta(7))])
def test_the_gap_lies_between_training_and_test_rows(frame, gap):
    seen = []
    backtest(frame(X), gap=gap, estimators=[make_spy(seen)])
    assert [test["at"].min() - train["at"].max() for train, test in seen] == [timedelta(8)] * 2


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_a_frozen_champion_is_scored_as_it_is_in_each_period():
    champion = BalancedBaggingCorrected("logistic", time=None).fit(X, rng.permutation(y))
    result = backtest(estimators={"champion": FrozenEstimator(champion)}, baseline="champion")
    periods = pd.DataFrame(result.periods)
    assert periods.groupby("method").size().tolist() == [2] * 5
    for row in periods[periods.method == "champion"].itertuples():
        own = X["at"].between(row.start, row.end).to_numpy()
        risk = champion.predict_risk(X[own])
        assert (row.rows, row.events) == (own.sum(), y[own].sum())
        assert [row.average_precision, row.auroc, row.log_loss] == pytest.approx(
            [score(y[own], risk) for score in (average_precision_score, roc_auc_score, log_loss)]
        )
        assert row.predicted_observed == pytest.approx(risk.sum() / y[own].sum())
    assert "beats the baseline 'champion'" in result.verdict
    assert {row["method"] for row in result.differences} == {
        "full data", "one draw, corrected", "ensemble"
    }  # fmt: skip

    matplotlib.use("agg")
    figure = result.plot()
    figure.canvas.draw()
    drawn = [line.get_ydata() for line in figure.axes[3].lines]
    assert np.ravel(drawn) == pytest.approx(periods.average_precision.to_numpy())
    plt.close(figure)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_period_without_events_has_a_log_loss_and_no_ranking():
    last = backtest(y=y & (X["at"] < "2026-02-05").to_numpy()).periods[-1]
    assert (last["events"], np.isnan(last["auroc"]), last["log_loss"] > 0) == (0, True, True)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("delay", "gap"), [("3D", "3D"), ("0D", None), (None, "10D")])
def test_a_history_gives_test_rows_the_features_that_they_would_get_in_serving(delay, gap):
    history = History("at", ["card"], values=["x"], half_lives=["5D"], label_delay=delay)
    seen = []
    backtest(gap=gap, estimators=[make_pipeline(history, make_spy(seen))])
    causal = history.fit_transform(X, y)
    assert len(seen) == 2
    for _, test in seen:
        pd.testing.assert_frame_equal(test, causal.loc[test.index], rtol=1e-4)


def test_a_history_is_refused_on_shuffled_folds():
    with pytest.raises(ValueError, match="Pass its column as time"):
        backtest(time=None, estimators=[make_pipeline(History("at", ["card"]), make_spy([]))])


def test_a_pipeline_may_start_with_word_risk():
    hint = np.where(rng.random(len(y)) < np.where(y, 0.8, 0.05), "stolen", "fine")
    notes = X.assign(note=[f"call {i % 9} says {word}" for i, word in enumerate(hint)])
    words = make_pipeline(WordRisk(["note"]), BalancedBaggingCorrected("logistic"))
    result = backtest(notes, estimators={"words": words})
    assert result.table[-1]["average_precision"] > backtest().table[-1]["average_precision"] + 0.1


def test_every_entry_point_takes_the_class_of_least_weight_for_the_event():
    labels, weight = np.where(y, "a", "b"), np.where(y, 100.0, 1.0)
    model = BalancedBaggingCorrected("logistic").fit(X, labels, sample_weight=weight)
    report = calibration_report(labels, model.predict_proba(X), sample_weight=weight)
    result = backtest(y=labels, sample_weight=weight)
    assert model.event_ == report.pos_label == result.pos_label == "b"
