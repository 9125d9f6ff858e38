import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from saved.make import SAVED, as_table, expectations, row_sums
from sklearn.naive_bayes import GaussianNB

from rarebag import BalancedBaggingCorrected
from rarebag import _saving as saving

BACKENDS = ["lightgbm", "logistic"]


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
    np.testing.assert_equal(loaded.offsets_, model.offsets_)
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


def test_a_newer_format_says_to_upgrade(fitted, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(saving, "FORMAT_VERSION", saving.FORMAT_VERSION + 1)
        saved = pickle.dumps(fitted[0])
    with pytest.raises(ValueError, match=r"newer rarebag.*Upgrade"):
        pickle.loads(saved)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", sorted(SAVED.glob("*.pickle")), ids=lambda path: path.stem)
def test_models_saved_in_every_format_still_predict_the_same(path):
    expected, model = expectations(path), pickle.loads(path.read_bytes())
    X = as_table(expected["rows"])
    for own in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(own.predict_proba(X), expected["probabilities"], rtol=1e-9)
        assert own.event_ == "fraud"
    if path.stem.startswith("format1"):
        assert row_sums(model) == expected["row_sums"]
    else:
        assert model.predict(X).tolist() == expected["labels"]


def test_the_current_format_has_its_saved_models():
    assert len(list(SAVED.glob(f"format{saving.FORMAT_VERSION}-*.pickle"))) >= 5


@pytest.mark.parametrize("estimator", BACKENDS)
def test_a_save_neither_grows_with_the_table_nor_tells_its_events(estimator):
    settings = {"n_estimators": 4, "oob_score": True, "random_state": 0}
    if estimator == "lightgbm":
        settings["estimator_params"] = {"n_estimators": 3, "num_leaves": 2}
    small, large = (
        pickle.dumps(BalancedBaggingCorrected(estimator, **settings).fit(*make_rows(n)))
        for n in (5000, 300_000)
    )
    assert len(large) < 1.1 * len(small)
    for name in ("subsets_", "estimators_samples_"):
        with pytest.raises(AttributeError, match="not kept in a saved model"):
            getattr(pickle.loads(large), name)


def test_a_mapped_model_does_not_change_with_its_file(fitted, tmp_path):
    model, X = fitted
    joblib.dump(model, path := tmp_path / "model.joblib")
    mapped = joblib.load(path, mmap_mode="r")
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    np.testing.assert_array_equal(mapped.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("name", ["lightgbm", "logistic", "classes"])
def test_skops_needs_to_trust_only_the_public_name(name):
    saved = skops.io.dumps(pickle.loads((SAVED / f"format2-{name}.pickle").read_bytes()))
    assert skops.io.get_untrusted_types(data=saved) == ["rarebag.BalancedBaggingCorrected"]
