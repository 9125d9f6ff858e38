import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from truth import TEXTBOOK, with_events

from rarebag import BalancedBaggingCorrected
from rarebag._fit import stages

X, y, _ = with_events(20, 200)
BAD = {
    "estimator": ["xgboost", None, LogisticRegression, LinearSVC()],
    "n_estimators": [0, -1, 2.5, True, "many", None, 201, 10**9],
    "sampling_strategy": [0, -1.0, np.nan, np.inf, 1e308, "majority", {0: 5}, None],
    "hard_negatives": [-1, 0.1, "all", 201],
    "calibration": ["isotonic", True],
    "early_stopping": [10, "yes", None],
    "n_jobs": [0, 1.5, "all"],
    "verbose": ["yes"],
    "random_state": ["seed", -1, 1.5],
}


@pytest.mark.parametrize(("name", "value"), [(k, v) for k in BAD for v in BAD[k]], ids=str)
def test_a_bad_parameter_is_named(name, value):
    model = BalancedBaggingCorrected(**{name: value})
    with pytest.raises(ValueError, match=name):
        model.fit(X, y)


def test_parameters_as_lightgbm_and_numpy_users_write_them(make, capfd):
    model = make(n_estimators=np.int64(3), early_stopping=np.False_, verbose=-1)
    assert len(model.set_params(random_state=np.random.default_rng(0)).fit(X, y).subsets_) == 3
    assert capfd.readouterr() == ("", "")


def test_a_ratio_and_a_count_must_agree(make):
    with pytest.raises(ValueError, match=r"sampling_strategy=1.0.* 10 members.*n_estimators=3"):
        make(n_estimators=3, sampling_strategy=1.0).fit(X, y)
    assert len(make(n_estimators=10, sampling_strategy=1.0).fit(X, y).estimators_) == 10


def test_textbook_mode_refuses_five_events_in_a_million_rows(make):
    labels = np.arange(10**6) < 5
    with pytest.raises(ValueError, match=r"199,999 members.*limit"):
        make(**TEXTBOOK).fit(np.zeros((10**6, 1)), labels)


@pytest.mark.parametrize(
    "request_", [{"calibration": "sigmoid"}, {"early_stopping": True}], ids=str
)
def test_an_explicit_holdout_needs_events_and_groups(request_):
    model, few = BalancedBaggingCorrected(**request_, n_jobs=1), with_events(4, 200)
    with pytest.raises(ValueError, match="events, and there are 4"):
        model.fit(few.X, few.y)
    with pytest.raises(ValueError, match="groups"):
        model.fit(X, y, groups=y)
    assert model.fit(few.X, few.y, X_val=X, y_val=y).predict(X).shape == y.shape


@pytest.mark.parametrize(
    ("member", "settings", "message"),
    [
        (LogisticRegression(class_weight="balanced"), {}, "class_weight"),
        (make_pipeline(LogisticRegression(class_weight={1: 9})), {}, "class_weight"),
        (LGBMClassifier(class_weight="balanced"), {}, "class_weight"),
        (LGBMClassifier(is_unbalance=True), {}, "is_unbalance"),
        (LGBMClassifier(scale_pos_weight=5), {}, "scale_pos_weight"),
        (LGBMClassifier(objective="regression"), {}, "objective"),
        (LGBMClassifier(boosting_type="dart"), {"early_stopping": True}, "early_stopping"),
        ("logistic", {"early_stopping": True}, "early_stopping"),
        (GaussianNB(), {"hard_negatives": 5}, "hard_negatives"),
    ],
)
def test_members_that_cannot_work_are_refused(member, settings, message):
    with pytest.raises(ValueError, match=message):
        BalancedBaggingCorrected(member, **settings).fit(X, y)


def test_weights_for_a_member_that_takes_none():
    with pytest.raises(ValueError, match="takes no sample_weight"):
        BalancedBaggingCorrected(KNeighborsClassifier()).fit(X, y, 1.0 + y)


def test_a_logistic_regression_instance_is_sent_to_the_named_backend_for_text():
    table = pd.DataFrame({"x": X[:, 0], "shop": np.where(X[:, 1] > 0, "a", "b")})
    with pytest.raises(ValueError, match=r"'shop'.*estimator=\"logistic\""):
        BalancedBaggingCorrected(LogisticRegression()).fit(table, y)


def test_nested_parameters_need_an_instance(make):
    with pytest.raises(ValueError, match="Pass an instance"):
        make().set_params(estimator__C=1)
    assert make().set_params(estimator=LogisticRegression(), estimator__C=3).estimator.C == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": 0 * y}, "one class"),
        ({"y": np.arange(220)}, "220 classes, and the limit"),
        ({"y": np.where(np.arange(220) == 5, np.nan, y)}, "missing"),
        ({"y": y[1:]}, "inconsistent numbers"),
        ({"sample_weight": y}, "positive weight"),
        ({"sample_weight": y - 0.5}, "Negative"),
        ({"groups": y[1:]}, "inconsistent numbers"),
        ({"X_val": X}, "y_val"),
        ({"y_val": y}, "X_val"),
        ({"sample_weight_val": y}, "X_val"),
        ({"X_val": X[:, :2], "y_val": y}, "features"),
        ({"X_val": X, "y_val": 0 * y}, "y_val: y holds one class"),
        ({"X_val": X, "y_val": y + 1}, "y_val.*not seen in fit"),
        ({"X_val": X, "y_val": y[1:]}, "y_val"),
    ],
)
def test_bad_data_is_named(make, changes, message):
    with pytest.raises(ValueError, match=message):
        make().fit(**{"X": X, "y": y} | changes)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_a_failed_fit_leaves_the_old_model_whole(make, monkeypatch, failure):
    model, unfitted = make().fit(X, y), make()
    before = model.predict_proba(X)

    def fail(*args):
        raise failure

    monkeypatch.setattr(stages.Profile, "of", fail)
    for estimator in (model, unfitted):
        with pytest.raises(failure):
            estimator.fit(X[:, :2], np.where(y, "fraud", "ok"))
    assert_array_equal(model.predict_proba(X), before)
    assert (model.classes_.tolist(), model.n_features_in_) == ([0, 1], 3)
    with pytest.raises(NotFittedError):
        unfitted.predict(X)
