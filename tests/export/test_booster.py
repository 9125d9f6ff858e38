import datetime as dt
import pickle
import subprocess
import sys
from decimal import Decimal

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
import shap
from hypothesis import example, given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

from rarebag import BalancedBaggingCorrected


@pytest.fixture(scope="module")
def model(table, fit):
    return fit(*table, prevalence={"fraud": 0.002})


def assert_same(booster, model, X, given=None):
    given = X if given is None else given
    assert np.abs(booster.predict(given, raw_score=True) - model.decision_function(X)).max() < 1e-9
    assert np.abs(booster.predict(given) - model.predict_proba(X)[:, 1]).max() < 1e-9


def test_it_takes_the_frame_and_matches_categories_by_value(model, table):
    X, booster = table[0], model.to_lightgbm()
    assert type(booster) is lightgbm.Booster
    assert booster.feature_name() == list(X)
    assert booster.feature_importance()[[1, 3]].all()
    assert_same(booster, model, X)
    assert_same(booster, model, X, model.encode(X))
    later = X[:50].assign(
        channel=pd.Categorical(["web", "new"] * 25), branch=pd.Categorical([0, 30] * 25)
    )
    assert_same(booster, model, later)
    gain = booster.feature_importance("gain")
    np.testing.assert_allclose(gain / gain.sum(), model.feature_importances_)


@pytest.mark.slow
def test_a_saved_file_predicts_the_same_without_rarebag(model, table, tmp_path):
    X = table[0]
    model.to_lightgbm().save_model(tmp_path / "model.txt")
    X.to_pickle(tmp_path / "X.pickle")
    script = """import sys; sys.modules["rarebag"] = sys.modules["sklearn"] = None
import lightgbm, numpy, pandas
booster = lightgbm.Booster(model_file="model.txt")
numpy.save("p.npy", booster.predict(pandas.read_pickle("X.pickle")))"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert np.abs(np.load(tmp_path / "p.npy") - model.predict_proba(X)[:, 1]).max() < 1e-9
    assert_same(pickle.loads(pickle.dumps(model.to_lightgbm())), model, X)


def test_later_calibration_is_folded_in(model, table):
    X, y = table
    for changed in (model.with_prevalence({"fraud": 0.3}), model.recalibrate(X, y)):
        assert_same(changed.to_lightgbm(), changed, X)


@pytest.mark.parametrize(
    "params",
    [
        {"sigmoid": 0.7},
        {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1},
        {"boosting_type": "dart"},
        {"objective": "cross_entropy"},
        {"zero_as_missing": True},
        {"monotone_constraints": [-1, 0, -1, 0, 0]},
        {"min_child_samples": 10_000},
        {"min_split_gain": 30},
    ],
    ids=str,
)
def test_unusual_members_export_exactly(params, table, fit):
    model = fit(*table, LGBMClassifier(n_estimators=12, **params))
    booster, X = model.to_lightgbm(), table[0][:300]
    assert_same(booster, model, X)
    np.testing.assert_allclose(
        booster.predict(X, pred_contrib=True), model.predict_contributions(X), atol=1e-9
    )
    assert booster.dump_model()["tree_info"]


def test_textbook_offsets_and_sparse_input():
    rng = np.random.default_rng(0)
    X = sparse.random(1500, 12, 0.4, "csr", np.float32, rng)
    y = rng.random(1500) < 0.03 + 0.4 * X[:, 0].toarray().ravel()
    model = BalancedBaggingCorrected(
        LGBMClassifier(n_estimators=5),
        sampling_strategy=1.0,
        calibration=None,
        early_stopping=False,
    ).fit(X, y)
    assert_same(model.to_lightgbm(), model, X)
    assert sparse.issparse(model.encode(X))
    assert_same(model.to_lightgbm(), model, X, model.encode(X))


def test_inner_nodes_hold_the_mean_of_their_leaves(model):
    def total(node):
        if "leaf_value" in node:
            return np.array([node["leaf_count"], node["leaf_count"] * node["leaf_value"]])
        count, amount = sums = total(node["left_child"]) + total(node["right_child"])
        assert node["internal_count"] == count
        assert node["internal_value"] == pytest.approx(amount / count, rel=1e-5, abs=1e-12)
        return sums

    for tree in model.to_lightgbm().dump_model()["tree_info"]:
        total(tree["tree_structure"])


@pytest.mark.filterwarnings("ignore:LightGBM binary classifier")
def test_shap_agrees_with_the_contributions(model, table):
    X = table[0][:100]
    explainer = shap.TreeExplainer(model.to_lightgbm())
    values, parts = explainer.shap_values(X), model.predict_contributions(X)
    np.testing.assert_allclose(values, parts[:, :-1], atol=1e-9)
    np.testing.assert_allclose(explainer.expected_value, parts[0, -1], atol=1e-9)


def test_shap_can_walk_the_trees_itself(table, fit):
    X = table[0][["amount", "visits", "new"]].astype(float)
    model = fit(X, table[1])
    explainer = shap.TreeExplainer(model.to_lightgbm(), X[:30])
    total = explainer.shap_values(X[:30]).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(total, model.decision_function(X[:30]), atol=1e-5)


def test_onnx_runtime_agrees_to_float32_precision(model, table):
    X = table[0][:1000].copy()
    X.loc[:20, ["channel", "branch"]] = np.nan
    X["visits"] = X["visits"].mask(X.index % 9 == 0)
    types = [("X", FloatTensorType([None, 5]))]
    graph = convert_lightgbm(model.to_lightgbm(), initial_types=types, zipmap=False)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    [p] = session.run(["probabilities"], {"X": model.encode(X).astype(np.float32)})
    np.testing.assert_allclose(p, model.predict_proba(X), atol=1e-5)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.text(max_size=6), min_size=5, max_size=5, unique=True))
@example(["a b", "a_b", "a,b", "a_b_0", ""])
@example(["x\nTree=0", "Tree", 'q"[]{}:\\', "金額=€", "\0\r\t"])
@example(["end of trees", "parameters:", "pandas_categorical:[]", "a" * 300, "=="])
def test_any_column_names_survive(table, fit, tmp_path_factory, names):
    X = table[0][:1000].set_axis(names, axis=1)
    model = fit(X, table[1][:1000], LGBMClassifier(n_estimators=3))
    path = tmp_path_factory.mktemp("names") / "model.txt"
    model.to_lightgbm().save_model(path)
    booster = lightgbm.Booster(model_file=path)
    assert_same(booster, model, X)
    saved = booster.dump_model()["feature_names"]
    assert len(set(saved)) == 5
    assert all(new == old for new, old in zip(saved, names, strict=True) if old.isidentifier())


DAYS = [dt.datetime(2024, 1, day) for day in (1, 2, 3)]


def spelled(values, dtype="category"):
    return lambda level: pd.Series(values, dtype=dtype).take(level).array


@pytest.mark.parametrize(
    ("make", "direct"),
    [
        (spelled([True, False, None]), True),
        (spelled([0.5, 2.0, -7.25]), True),
        (spelled([2**63 + 1, 2**63 + 2, 0]), True),
        (spelled([1, 5, None], "Int32"), True),
        (spelled([True, False, None], "boolean"), True),
        (spelled([np.nan] * 3, float), True),
        (lambda level: pd.Categorical(level, [2, 1, 0], ordered=True), True),
        (spelled(["a", "b", "c"], object), False),
        (spelled(DAYS, None), False),
        (spelled(DAYS), False),
        (spelled([dt.timedelta(days) for days in (1, 2, 3)], None), False),
        (spelled([Decimal("0.1"), Decimal("0.2"), Decimal("0.3")]), False),
        (spelled([None] * 3), False),
        (lambda level: pd.cut(level, 3), False),
        (lambda level: pd.Categorical([f"id{i}" for i in range(len(level))]), False),
    ],
)
def test_a_raw_frame_is_read_right_or_refused(make, direct, table, fit):
    X, y = table
    level = np.where(y == "fraud", 0, np.arange(len(y)) % 3)
    X = pd.DataFrame({"odd": make(level), **X})
    model = fit(X, y, LGBMClassifier(n_estimators=4))
    booster = model.to_lightgbm()
    assert_same(booster, model, X, model.encode(X))
    if direct:
        assert_same(booster, model, X)
    else:
        with pytest.raises((ValueError, TypeError), match=r"do not match|pandas dtypes|promoted"):
            booster.predict(X)


def test_retyped_frames_are_refused(model, table, fit):
    X, y = table
    with pytest.raises(ValueError, match="do not match"):
        model.to_lightgbm().predict(X.astype({"branch": "int64"}))
    numeric = fit(X[["visits"]], y).to_lightgbm()
    with pytest.raises(ValueError, match="do not match"):
        numeric.predict(X[["visits"]].astype("category"))


def test_encode_reads_any_library_and_order(model, table):
    X = table[0][:100]
    columns = {name: X[name].astype(object).replace({np.nan: None}).tolist() for name in X}
    other = pl.DataFrame(dict(reversed(columns.items())))
    np.testing.assert_array_equal(model.encode(other), model.encode(X))


def test_what_cannot_be_exact_raises(model, table, fit):
    X, y = table
    with pytest.raises(ValueError, match="isotonic"):
        model.recalibrate(X, y, "isotonic").to_lightgbm()
    with pytest.raises(ValueError, match="linear_tree"):
        fit(X, y, LGBMClassifier(n_estimators=3, linear_tree=True)).to_lightgbm()
    with pytest.raises(ValueError, match="use to_lightgbm"):
        model.to_logistic()
    other = fit(X[["visits"]], y, GaussianNB())
    for call in (other.to_lightgbm, other.to_logistic, lambda: other.encode(X[["visits"]])):
        with pytest.raises(ValueError, match="members"):
            call()


def test_onnx_agrees_where_zero_is_missing(table, fit):
    X = table[0]
    model = fit(X, table[1], LGBMClassifier(n_estimators=20, zero_as_missing=True))
    types = [("X", FloatTensorType([None, 5]))]
    graph = convert_lightgbm(model.to_lightgbm(), initial_types=types, zipmap=False)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    [p] = session.run(["probabilities"], {"X": model.encode(X).astype(np.float32)})
    np.testing.assert_allclose(p, model.predict_proba(X), atol=1e-5)
