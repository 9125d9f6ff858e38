import copy
import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from saved.make import as_table, row_sums
from sklearn.naive_bayes import GaussianNB

from rarebag import BalancedBaggingCorrected
from rarebag._model import saving

BACKENDS = ["lightgbm", "logistic"]
SAVED = Path(__file__).with_name("saved")


def make_rows(n, rate=0.03):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3))
    return X, rng.logistic(size=n) < X[:, 0] + np.log(rate / (1 - rate))


@pytest.fixture(scope="module", params=[*BACKENDS, "isotonic", "classifier"])
def fitted(request):
    X, y = make_rows(3000)
    y, kind = np.where(y, "fraud", "ok").astype(object), request.param
    if kind == "classifier":
        return BalancedBaggingCorrected(GaussianNB(), random_state=0).fit(X, y), X
    X = pd.DataFrame(
        {
            "amount": np.where(X[:, 1] > 1, np.nan, X[:, 0]),
            "channel": np.where(X[:, 0] > 1, "web", "shop"),
            "branch": pd.Categorical(X[:, 2].astype(int)),
        }
    )
    model = BalancedBaggingCorrected(
        kind if kind in BACKENDS else "lightgbm", prevalence={"fraud": 0.001}, random_state=0
    ).fit(X, y)
    return (model.recalibrate(X, y, "isotonic") if kind == "isotonic" else model), X


def through_joblib(model, path, mmap_mode=None):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode)


def through_skops(model, path):
    skops.io.dump(model, path)
    return skops.io.load(path, trusted=[BalancedBaggingCorrected])


@pytest.mark.parametrize(
    "round_trip",
    [
        pytest.param(lambda model, _: pickle.loads(pickle.dumps(model)), id="pickle"),
        pytest.param(lambda model, _: copy.deepcopy(model), id="deepcopy"),
        pytest.param(lambda model, path: through_joblib(model, path, "r"), id="mmap"),
        through_joblib,
        through_skops,
    ],
)
def test_a_round_trip_changes_nothing(fitted, round_trip, tmp_path):
    model, X = fitted
    loaded = round_trip(model, tmp_path / "model")
    assert repr(loaded) == repr(model)
    for method in ("predict_proba", "predict_members", "predict"):
        result = getattr(loaded, method)(X)
        assert type(result) is np.ndarray
        np.testing.assert_array_equal(result, getattr(model, method)(X))
    for name in ("subsets_", "estimators_samples_", "offsets_"):
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name))
    rate = {"fraud": 0.2}
    np.testing.assert_array_equal(
        loaded.with_prevalence(rate).predict_proba(X), model.with_prevalence(rate).predict_proba(X)
    )


@pytest.mark.parametrize("estimator", BACKENDS)
def test_a_memory_mapped_model_explains_and_exports(estimator, tmp_path):
    X, y = make_rows(3000)
    model = BalancedBaggingCorrected(estimator, random_state=0).fit(X, y)
    loaded = through_joblib(model, tmp_path / "model", "r")
    np.testing.assert_array_equal(loaded.predict_contributions(X), model.predict_contributions(X))
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    exports = (getattr(m, f"to_{estimator}")() for m in (loaded, model))
    np.testing.assert_array_equal(*(plain.predict(X) for plain in exports))


def test_an_unfitted_model_round_trips():
    loaded = pickle.loads(pickle.dumps(BalancedBaggingCorrected("logistic", 4)))
    assert len(loaded.fit(*make_rows(2000)).estimators_) == 4


@pytest.mark.parametrize("estimator", BACKENDS)
def test_the_state_is_plain_data_without_rows_or_caches(estimator):
    X, y = make_rows(3000)
    table = pd.DataFrame(X).assign(key=[f"person {i}" for i in range(len(X))])
    model = BalancedBaggingCorrected(estimator, random_state=0).fit(table, y)
    saved = pickle.dumps(model)
    model.predict_contributions(table), model.predict_proba(table), model.feature_importances_
    assert len(pickle.dumps(model)) == len(saved)
    assert b"person" not in saved
    assert not any(value.tobytes() in saved for value in X[:, 0])

    def check(value):
        if isinstance(value, (dict, list)):
            for item in value.values() if isinstance(value, dict) else value:
                check(item)
        elif isinstance(value, np.ndarray):
            assert value.dtype != object
        else:
            assert isinstance(value, (str, int, float, np.number, type(None)))

    check(model.__getstate__())


@pytest.mark.parametrize(
    ("rate", "settings"),
    [(0.01, {}), (0.5, {}), (0.02, {"n_estimators": 260, "hard_negatives": 0})],
)
def test_the_state_takes_under_two_bytes_a_row(rate, settings):
    X, y = make_rows(40_000, rate)
    model = BalancedBaggingCorrected("logistic", random_state=0, **settings).fit(X[:, :1], y)
    saved = pickle.dumps(model)
    assert len(saved) < 2 * len(X)
    np.testing.assert_equal(pickle.loads(saved).estimators_samples_, model.estimators_samples_)


def test_a_newer_format_says_to_upgrade(fitted, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(saving, "FORMAT_VERSION", saving.FORMAT_VERSION + 1)
        saved = pickle.dumps(fitted[0])
    with pytest.raises(ValueError, match=r"newer rarebag.*Upgrade"):
        pickle.loads(saved)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("version", range(1, saving.FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", [*BACKENDS, "isotonic", "resampled"])
def test_models_saved_in_every_format_still_predict_the_same(name, version):
    path = SAVED / f"format{version}-{name}.pickle"
    expected = json.loads(path.with_suffix(".json").read_text())
    model = pickle.loads(path.read_bytes())
    p = model.predict_proba(as_table(expected["rows"]))
    np.testing.assert_allclose(p, expected["probabilities"], rtol=1e-9)
    assert row_sums(model) == expected["row_sums"]
