import numpy as np
import pandas as pd
import pytest
import sklearn
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.compose import make_column_transformer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from truth import assert_honest, draw, risk_of

from rarebag import BalancedBaggingCorrected

X, y, risk = draw(4000, 0.05)
REPEATS_DIFFER = "Repeated rows are dealt to different members, and a weighted row to one."


@parametrize_with_checks(
    [
        BalancedBaggingCorrected(n_jobs=1),
        BalancedBaggingCorrected("logistic", n_jobs=1),
        BalancedBaggingCorrected(LogisticRegression(), n_jobs=1),
        BalancedBaggingCorrected(DecisionTreeClassifier(max_depth=3), n_jobs=1),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": REPEATS_DIFFER,
        "check_sample_weight_equivalence_on_sparse_data": REPEATS_DIFFER,
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_behind_a_column_transformer(make):
    table = pd.DataFrame(X, columns=list("abcd")).assign(shop=np.where(X[:, 3] > 0, "p", "q"))
    columns = make_column_transformer((OneHotEncoder(), ["shop"]), remainder=StandardScaler())
    p = cross_val_predict(make_pipeline(columns, make()), table, y, cv=3, method="predict_proba")
    assert_honest(p[:, 1], risk, level=0.2, tilt=0.3, least_skill=0.65)


@pytest.mark.parametrize(
    ("member", "name", "poor", "good"),
    [(LGBMClassifier(num_leaves=4), "n_estimators", 1, 40), (LogisticRegression(), "C", 1e-6, 1.0)],
)
def test_a_search_over_the_members_parameters(member, name, poor, good):
    model = BalancedBaggingCorrected(member, calibration=None, random_state=0, n_jobs=1)
    search = GridSearchCV(model, {f"estimator__{name}": [poor, good]}, scoring="neg_log_loss", cv=2)
    assert search.fit(X, y).best_params_ == {f"estimator__{name}": good}


def test_a_pipeline_as_the_member_gets_the_user_s_own_table():
    table = pd.DataFrame(X, columns=list("abcd")).assign(shop=np.where(X[:, 3] > 0, "p", "q"))
    columns = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = BalancedBaggingCorrected(make_pipeline(columns, LogisticRegression()), random_state=0)
    assert_honest(risk_of(model.fit(table, y, np.ones(len(y))), table), risk, 0.2, 0.25)


def test_weights_and_groups_are_routed(make):
    weight, groups = np.random.default_rng(0).uniform(0.5, 2, len(y)), np.arange(len(y)) // 40
    with sklearn.config_context(enable_metadata_routing=True):
        model = make().set_fit_request(sample_weight=True, groups=True)
        folds = cross_validate(
            model.set_score_request(sample_weight=False),
            X,
            y,
            cv=GroupKFold(2),
            params={"sample_weight": weight, "groups": groups},
            return_estimator=True,
            return_indices=True,
        )
    rows = folds["indices"]["train"][0]
    direct = make().fit(X[rows], y[rows], weight[rows], groups[rows])
    assert_array_equal(risk_of(folds["estimator"][0], X), risk_of(direct, X))


def test_a_pipeline_transforms_the_validation_rows(make):
    X_val, y_val, _ = draw(2000, 0.05, seed=1)
    raw, raw_val = 100 * X + 7, 100 * X_val + 7
    with sklearn.config_context(enable_metadata_routing=True):
        model = make().set_fit_request(X_val=True, y_val=True)
        pipeline = Pipeline(
            [("scale", StandardScaler()), ("model", model)], transform_input=["X_val"]
        )
        p = pipeline.fit(raw, y, X_val=raw_val, y_val=y_val).predict_proba(raw)
    scale = StandardScaler().fit(raw).transform
    direct = make().fit(scale(raw), y, X_val=scale(raw_val), y_val=y_val)
    assert_array_equal(p, direct.predict_proba(scale(raw)))


def test_cut_offs(make):
    labels = np.where(y, "fraud", "ok")
    fixed = FixedThresholdClassifier(make(), threshold=0.1, pos_label="fraud").fit(X, labels)
    assert_array_equal(fixed.predict(X) == "fraud", risk_of(fixed, X, "fraud") >= 0.1)
    tuned = TunedThresholdClassifierCV(make(), cv=2).fit(X, y)
    assert 0.02 < tuned.best_threshold_ < 0.12  # balanced accuracy is best at the base rate


def test_inspection_tools_find_the_true_effects(make):
    model = make().fit(X, y)
    drops = permutation_importance(model, X, y, scoring="neg_log_loss", n_repeats=1, random_state=0)
    assert drops.importances_mean.argmax() == model.feature_importances_.argmax() == 0
    rising, falling = (
        partial_dependence(model, X[:500], [j], grid_resolution=3)["average"][0] for j in (0, 1)
    )
    assert (np.diff(rising) > 0).all()
    assert (np.diff(falling) < 0).all()


def test_more_classes_through_one_vs_rest(make):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(16_000, 3))
    truth = softmax(features * [0, 1.2, 1.2] + [0, -3.5, -4.5], axis=1)
    labels = (rng.random((16_000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    model = OneVsRestClassifier(make()).fit(features[:12_000], labels[:12_000])
    p, truth = model.predict_proba(features[12_000:]), truth[12_000:]
    assert_allclose(p.mean(axis=0), truth.mean(axis=0), rtol=0.15)
    assert np.sum(truth * np.log(p)) / np.sum(truth * np.log(truth)) < 1.05
