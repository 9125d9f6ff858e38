"""What users ask of their own members is honoured or refused, and never dropped in silence."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTENC
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder
from truth import TEXTBOOK, assert_honest, draw

from rarebag import BalancedBaggingCorrected, ResampledClassifier

X, y, risk = draw(6000)


def fit(estimator, table=X, weight=None, groups=None, **settings):
    model = BalancedBaggingCorrected(estimator, **{"random_state": 0} | settings)
    return model.fit(table, y, weight, groups)


def test_an_instance_s_metric_stops_it_and_its_importance_type_is_used():
    by_loss, by_error = (fit(LGBMClassifier(metric=name)) for name in (None, "binary_error"))
    assert by_error.n_iter_.mean() != by_loss.n_iter_.mean()
    with pytest.raises(ValueError, match="no metric"):
        fit(LGBMClassifier(metric="f1"))
    for kind in ("split", "gain"):
        model = fit(LGBMClassifier(n_estimators=10, importance_type=kind))
        totals = sum(member.feature_importance(kind) for member in model.estimators_)
        assert_allclose(model.feature_importances_, totals / totals.sum(), rtol=1e-5)


@pytest.mark.parametrize("member", [LGBMClassifier(n_estimators=20), LogisticRegression(C=0.1)])
def test_the_scale_of_the_weights_changes_nothing(member):
    weight = np.random.default_rng(1).uniform(1, 2, len(y))
    small, large = (fit(member, weight=w).predict_risk(X) for w in (weight / weight.sum(), weight))
    assert_allclose(small, large, rtol=0.01)


@pytest.mark.parametrize(
    ("params", "settings"),
    [
        ({}, {"n_estimators": 1}),
        ({}, {"hard_negatives": 0, "early_stopping": False}),
        ({"boosting_type": "dart"}, {}),
    ],
)
def test_no_tree_takes_a_wild_step(params, settings):
    rare = draw(60_000, 0.001)
    member = LGBMClassifier(n_estimators=15, **params)
    model = BalancedBaggingCorrected(member, random_state=0, **settings).fit(rare.X, rare.y)
    assert np.ptp(model.predict_members(rare.X)) < 15


@pytest.mark.parametrize("params", [{"data_sample_strategy": "goss"}, {"use_quantized_grad": True}])
def test_settings_that_follow_the_threads_get_one_thread(monkeypatch, params):
    monkeypatch.setattr("rarebag._runtime.memory._VALUES_PER_THREAD", 100)
    member = LGBMClassifier(n_estimators=25, **params)
    one, four = (fit(member, n_estimators=2, n_jobs=n).predict_risk(X) for n in (1, 4))
    assert_array_equal(one, four)


def test_a_threaded_member_keeps_to_n_jobs():
    model = fit(KNeighborsClassifier(n_jobs=-1), n_jobs=1)
    assert {member.n_jobs for member in model.estimators_} == {1}


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_a_search_member_keeps_groups_whole(cv):
    rng = np.random.default_rng(0)
    who = rng.integers(800, size=4000)
    noise, labels = rng.normal(size=(800, 3))[who], (rng.random(800) < 0.1)[who]
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}, scoring="roc_auc", cv=cv)
    model = BalancedBaggingCorrected(search, 2, random_state=0).fit(noise, labels, groups=who)
    assert max(member.best_score_ for member in model.estimators_) < 0.65


def test_groups_that_leave_no_folds_are_refused():
    for groups in (np.zeros(len(y)), y):
        with pytest.raises(ValueError, match="groups leave no rows"):
            fit("lightgbm", groups=groups)


def test_what_would_ignore_or_redo_the_resampling_is_refused():
    frozen = FrozenEstimator(LogisticRegression().fit(X, y))
    for model in (ResampledClassifier(frozen), BalancedBaggingCorrected(frozen)):
        with pytest.raises(ValueError, match="never fitted"):
            model.fit(X, y)
    with pytest.raises(ValueError, match="FunctionSampler"):
        fit(make_pipeline(FunctionSampler(), LogisticRegression()))


@pytest.mark.skipif("multi_class" not in LogisticRegression().get_params(), reason="it is gone")
def test_a_multinomial_member_has_its_whole_log_odds():
    model = fit(LogisticRegression(multi_class="multinomial"), **TEXTBOOK)
    assert_honest(model.predict_risk(X), risk, level=0.25, tilt=0.2)


def test_the_riskiest_rows_of_smooth_members_keep_their_order():
    far = np.outer(np.arange(4, 12), [1.2, -0.8, 0.5, 0])
    member = LinearDiscriminantAnalysis()
    for model in (fit(member), ResampledClassifier(member).fit(X, y)):
        assert (np.diff(model.decision_function(far)) > 1).all()


def test_a_few_events_cannot_recalibrate():
    with pytest.raises(ValueError, match="at least 10 events"):
        fit("logistic").recalibrate(X[:100], y[:100])


@pytest.mark.parametrize(
    "params",
    [
        {"categorical_feature": np.array([3])},
        {"max_leaves": 600, "min_child_samples": 1},
        {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1, "min_split_gain": 1e9},
    ],
)
def test_ordinary_settings_fit_and_explain(params):
    table = np.c_[X[:, :3], np.arange(len(y)) % 5]
    model = fit(LGBMClassifier(n_estimators=5, **params), table)
    parts = model.predict_contributions(table[:20])
    assert_allclose(parts.sum(axis=1), model.decision_function(table[:20]), atol=1e-8)


def test_a_progress_bar_works_under_any_backend():
    with joblib.parallel_config("multiprocessing"):
        model = fit("logistic", verbose=1, n_jobs=2)
    assert_array_equal(model.predict_risk(X), fit("logistic").predict_risk(X))


def test_smotenc_takes_names_on_polars():
    table = pd.DataFrame(X, columns=list("abcd")).assign(d=np.where(X[:, 3] > 0, "p", "q"))
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), [3]), remainder="passthrough"
    )
    model = ResampledClassifier(
        make_pipeline(encode, LogisticRegression()), SMOTENC(["d"]), random_state=0
    )
    found, expected = (model.fit(t, y).predict_risk(t) for t in (pl.from_pandas(table), table))
    assert_allclose(found, expected, rtol=1e-3)


class CopiesItsList(ClassifierMixin, BaseEstimator):
    """Like CatBoost with `cat_features`, which scikit-learn's `clone` refuses."""

    def __init__(self, columns):
        self.columns = list(columns)

    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X[:, self.columns], y)
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X[:, self.columns])


def test_a_member_that_copies_its_parameters_is_cloned():
    assert_honest(fit(CopiesItsList([0, 1, 2])).predict_risk(X), risk, level=0.2)
