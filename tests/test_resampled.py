import numpy as np
import pandas as pd
import polars as pl
import pytest
import truth
from imblearn.combine import SMOTEENN
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE, SMOTENC, RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampler_pipeline
from imblearn.under_sampling import (
    ClusterCentroids,
    EditedNearestNeighbours,
    NearMiss,
    RandomUnderSampler,
    TomekLinks,
)
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from rarebag._learners.generic import refuse_class_weights
from rarebag._prior import correct_prior
from rarebag._resampling import ResampledClassifier


def simulate(n=12_000, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    risk = expit(X @ [1.2, -0.6] - 3.6)
    return X, (rng.random(n) < risk).astype(int), risk


X, y, risk = simulate()


def resampled(sampler=None, **settings):
    return ResampledClassifier(LogisticRegression(), sampler, random_state=0, **settings)


def risks(model, X=X):
    return model.predict_proba(X)[:, 1]


@parametrize_with_checks(
    [resampled(), resampled(correction="sigmoid")],
    expected_failed_checks=lambda _: (
        dict.fromkeys(
            [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
            "A sampler draws among rows, so a repeated row is not drawn as a heavier one is.",
        )
        | {"check_dtype_object": "Only the estimator reads values, and the bad row is not drawn."}
    ),
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("correction", "expected"),
    [(None, [0.8959, 0.2789, 0.10779]), ("auto", [0.8959, 0.0177, 0.01701])],
)
def test_reference_table(correction, expected):
    X, y = make_classification(
        20000, 8, n_informative=5, weights=[0.98], flip_y=0.01, random_state=0
    )
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.3, stratify=y, random_state=0
    )
    model = ResampledClassifier(
        LogisticRegression(max_iter=5000), RandomUnderSampler(random_state=0), correction=correction
    ).fit(X_train, y_train)
    p = risks(model, X_test)
    scores = roc_auc_score(y_test, p), p.mean(), brier_score_loss(y_test, p)
    assert list(map(round, scores, (4, 4, 5))) == expected
    assert len(model.sample_indices_) == 688
    assert model.offset_ == (correction and pytest.approx(3.6813, abs=5e-5))


def test_the_closed_form_is_correct_prior_far_into_the_tails():
    model, wide = resampled().fit(X, y), 4 * X
    assert_allclose(risks(model, wide), correct_prior(risks(model.estimator_, wide), 0.5, y.mean()))


@pytest.mark.parametrize(
    ("sampler", "correction"),
    [
        (None, "prior"),
        (RandomUnderSampler(sampling_strategy=0.2, replacement=True), "prior"),
        (RandomOverSampler(), "prior"),
        (
            make_sampler_pipeline(RandomOverSampler(sampling_strategy=0.2), RandomUnderSampler()),
            "prior",
        ),
        (RandomOverSampler(shrinkage=3), "sigmoid"),
        (make_sampler_pipeline(SMOTE(sampling_strategy=0.2), RandomUnderSampler()), "sigmoid"),
        (TomekLinks(), "sigmoid"),
        (EditedNearestNeighbours(), "sigmoid"),
        (NearMiss(), "sigmoid"),
        (ClusterCentroids(estimator=KMeans(max_iter=2, init="random", n_init=1)), "sigmoid"),
        (SMOTE(), "sigmoid"),
        (SMOTEENN(), "sigmoid"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_every_sampler_ends_near_the_true_risks(sampler, correction):
    model = resampled(sampler).fit(X, y)
    assert model.correction_ == correction
    assert risks(model).mean() == pytest.approx(risk.mean(), rel=0.12)
    if not isinstance(sampler, NearMiss):  # which spoils the ranking itself
        assert np.abs(risks(model) - risk).mean() < 0.25 * risk.mean()


def test_the_closed_form_is_wrong_after_near_miss():
    forced = resampled(NearMiss(), correction="prior").fit(X, y)
    fitted = resampled(NearMiss()).fit(X, y)
    assert np.mean((risks(fitted) - risk) ** 2) < np.mean((risks(forced) - risk) ** 2)


@pytest.mark.parametrize("correction", ["auto", "sigmoid", "isotonic"])
def test_a_forest_never_gives_certainty(correction):
    forest = RandomForestClassifier(5)
    p = risks(ResampledClassifier(forest, correction=correction, random_state=0).fit(X, y))
    assert 1e-9 < p.min() < p.max() < 1 - 1e-4


def test_a_classifier_without_probabilities_gets_a_fitted_map():
    model = ResampledClassifier(LinearSVC(), random_state=0).fit(X, y)
    assert np.abs(risks(model) - risk).mean() < 0.25 * risk.mean()


@pytest.mark.parametrize("correction", ["prior", "sigmoid"])
def test_the_event_may_be_the_first_class(correction):
    names = np.where(y, "fraud", "ok")
    model = resampled(correction=correction, prevalence={"fraud": 0.001}).fit(X, names)
    plain = resampled(correction=correction).fit(X, y)
    assert_allclose(
        model.predict_proba(X)[:, 0], correct_prior(risks(plain), y.mean(), 0.001), rtol=0.02
    )
    assert set(model.predict(X)) == {"ok"}


@pytest.mark.parametrize("sampler", [None, SMOTE(), TomekLinks()], ids=str)
def test_weights_set_the_level(sampler):
    model = ResampledClassifier(
        make_pipeline(StandardScaler(), LogisticRegression()), sampler, random_state=0
    )
    model.fit(X, y, sample_weight=np.where(y, 1, 10))
    expected = correct_prior(risk, 0.5, 1 / 11)
    assert risks(model).mean() == pytest.approx(expected.mean(), rel=0.2)


@pytest.mark.parametrize("correction", ["prior", "sigmoid"])
def test_rows_of_weight_zero_are_absent(correction):
    weight = np.arange(len(y)) % 3
    kept = weight > 0
    with_zeros = resampled(correction=correction).fit(X, y, weight)
    without = resampled(correction=correction).fit(X[kept], y[kept], weight[kept])
    assert_allclose(risks(with_zeros), risks(without))


def test_groups_are_held_out_whole():
    X, y, risk = simulate(4000)
    groups = np.arange(len(y)).repeat(4)
    model = ResampledClassifier(KNeighborsClassifier(1), TomekLinks(), random_state=0)
    model.fit(X[groups], y[groups], groups=groups)
    assert len(set(groups[model.sample_indices_])) == pytest.approx(3000, abs=2)
    assert risks(model, X).max() < 0.5 < risk.max()  # a leak would make one neighbour look perfect


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("sampler", [None, SMOTENC([1], sampling_strategy=0.1)], ids=["draw", "NC"])
def test_frames_reach_the_estimator_with_their_text(frame, sampler):
    table = frame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "up", "down")})
    one_hot = OneHotEncoder(sparse_output=False)
    encode = make_column_transformer((one_hot, ["kind"]), remainder="passthrough")
    model = ResampledClassifier(
        make_pipeline(encode, LogisticRegression()), sampler, random_state=0
    )
    p = risks(model.fit(table, y), table)
    assert p.mean() == pytest.approx(risk.mean(), rel=0.12)
    assert list(model.feature_names_in_) == ["size", "kind"]
    assert_array_equal(risks(model, table[["kind", "size"]]), p)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("sampler", [SMOTE(), TomekLinks()], ids=str)
def test_frames_equal_arrays(frame, sampler):
    table = frame({"a": X[:, 0], "b": X[:, 1]})
    assert_allclose(
        risks(resampled(sampler).fit(table, y), table), risks(resampled(sampler).fit(X, y))
    )


def test_a_failed_refit_leaves_the_old_model():
    model = resampled().fit(X, y)
    before = risks(model)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.full((len(y), 5), np.nan), np.where(y, "a", "b"))
    assert (model.n_features_in_, list(model.classes_)) == (2, [0, 1])
    assert_array_equal(risks(model), before)


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(class_weight="balanced"),
        LogisticRegression(class_weight={1: 9}),
        make_pipeline(StandardScaler(), LogisticRegression(class_weight={0: 1, 1: 9})),
        LGBMClassifier(is_unbalance=True),
        LGBMClassifier(scale_pos_weight=9),
        LGBMClassifier(neg_bagging_fraction=0.1, subsample_freq=1),
        GaussianNB(priors=np.array([0.9, 0.1])),
        GridSearchCV(LogisticRegression(), {"class_weight": [None, "balanced"]}),
        make_sampler_pipeline(SMOTE(), LogisticRegression()),
        BalancedRandomForestClassifier(),
        make_pipeline(StandardScaler(), BalancedRandomForestClassifier()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_closed_form_refuses_a_second_rebalancing(estimator):
    with pytest.raises(ValueError, match=r"rebalances.*correction='sigmoid'"):
        ResampledClassifier(estimator).fit(X, y)


def test_settings_that_shift_nothing_are_let_through():
    refuse_class_weights(resampled(SMOTE()))
    neutral = LGBMClassifier(
        n_estimators=5, scale_pos_weight=1.0, is_unbalance=False, class_weight={0: 2, 1: 2}
    )
    assert ResampledClassifier(neutral.set_params(verbose=-1), correction="prior").fit(X, y).offset_


def test_a_fitted_map_repairs_class_weights():
    weighted = LogisticRegression(class_weight={1: 9})
    model = ResampledClassifier(weighted, correction="sigmoid", random_state=0).fit(X, y)
    assert risks(model).mean() == pytest.approx(risk.mean(), rel=0.12)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (resampled(correction="platt"), "correction must be"),
        (resampled(correction=None, prevalence=0.01), "no effect"),
        (resampled(prevalence=4), r"pass 0\.04"),
        (resampled("smote"), "imbalanced-learn sampler"),
        (resampled(make_sampler_pipeline(StandardScaler(), SMOTE())), "Transformers go in front"),
        (ResampledClassifier("lightgbm"), "must be a classifier"),
        (ResampledClassifier(LinearSVC(), correction="prior"), "no probabilities"),
        (ResampledClassifier(KNeighborsClassifier()), "takes no sample_weight"),
    ],
)
def test_bad_settings_name_the_remedy(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, sample_weight=np.ones(len(y)))


@pytest.mark.slow
@pytest.mark.parametrize("n_events", [200, 600])
def test_one_draw_of_trees_has_the_right_level(n_events):
    coef = np.append(truth.COEF, np.zeros(8))
    new, levels = truth.draw(40_000, 0.01, seed=99, coef=coef), []
    for seed in range(4):
        X, y, _ = truth.draw(100 * n_events, 0.01, seed, coef)
        model = ResampledClassifier(LGBMClassifier(verbose=-1, n_jobs=1), random_state=seed)
        levels.append(model.fit(X, y).predict_risk(new.X).mean() / y.mean())
        assert model.correction_ == "sigmoid"
    assert np.abs(np.subtract(levels, 1)).max() < 0.1


def test_it_recalibrates_and_moves_to_another_prevalence():
    (X, y, _), later = truth.draw(6000), truth.draw(6000, 0.1, seed=1)
    model = ResampledClassifier(LogisticRegression(), random_state=0).fit(X, y)
    moved = model.with_prevalence(0.1).predict_risk(later.X)
    np.testing.assert_allclose(moved, correct_prior(model.predict_risk(later.X), y.mean(), 0.1))
    fresh = model.recalibrate(later.X, later.y)
    assert fresh.predict_risk(later.X).mean() == pytest.approx(later.y.mean())
    assert (model.correction_, fresh.correction_) == ("prior", "sigmoid")
