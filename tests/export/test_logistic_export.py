import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import sparse
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

from rarebag import BalancedBaggingCorrected

pytestmark = pytest.mark.filterwarnings("error:X does not have valid feature names")


def assert_same(plain, model, X, given):
    assert np.abs(plain.decision_function(given) - model.decision_function(X)).max() < 1e-9
    assert np.abs(plain.predict_proba(given) - model.predict_proba(X)).max() < 1e-9
    assert (plain.predict(given) == model.predict(X)).all()


@pytest.mark.parametrize("estimator", ["logistic", LogisticRegression(C=0.1, fit_intercept=False)])
def test_a_numeric_table_goes_in_as_it_is(estimator, table, fit):
    X = table[0][["amount", "visits", "new"]].fillna(0)
    model = fit(X, table[1], estimator, prevalence={"fraud": 0.4})
    saved = pickle.dumps(model.to_logistic())
    assert b"rarebag" not in saved
    plain = pickle.loads(saved)
    assert type(plain) is LogisticRegression
    assert list(plain.classes_) == ["fraud", "ok"]
    assert_same(plain, model, X, X)
    with pytest.raises(ValueError, match="same order"):
        plain.predict(X.iloc[:, ::-1])
    with pytest.raises(ValueError, match="NaN"):
        plain.predict(X.assign(amount=np.nan))


def test_sparse_input_stays_sparse(table, fit):
    X = sparse.csr_matrix(table[0][["amount", "visits", "new"]].astype(float))
    model = fit(X, table[1], "logistic")
    assert sparse.issparse(model.encode(X))
    assert_same(model.to_logistic(), model, X, model.encode(X))


def test_terms_are_enough_to_encode_a_table(table, fit):
    model = fit(*table, "logistic")
    X = table[0][:200].assign(visits=[np.nan, 2] * 100, branch=pd.Categorical([30, 5] * 100))
    plain = model.to_logistic()
    rules = {
        "number": lambda column, value: column.astype(float).fillna(value),
        "missing": lambda column, _: column.isna(),
        "equals": lambda column, value: column.isin([value]),
    }
    by_hand = np.column_stack([rules[rule](X[name], value) for name, rule, value in plain.terms_])
    np.testing.assert_array_equal(model.encode(X).toarray(), by_hand)
    assert_same(plain, model, X, model.encode(X))
    np.testing.assert_array_equal(plain.coef_, model.coef_)


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(
    "odd",
    [
        lambda n: pd.date_range("2024", periods=n, freq="h"),
        lambda n: pd.to_timedelta(np.arange(n), "s"),
        lambda n: pd.Categorical([7] * n),
        lambda n: pd.Categorical(np.arange(n) % 3),
        lambda n: np.full(n, np.nan),
        lambda n: np.where(np.arange(n) % 5, 1.0, np.nan),
    ],
)
def test_a_table_that_needs_encoding_is_refused_raw(odd, table, fit):
    y = table[1]
    X = pd.DataFrame({"visits": table[0]["visits"], "odd": odd(len(y))})
    model = fit(X, y, "logistic")
    plain = model.to_logistic()
    assert_same(plain, model, X, model.encode(X))
    assert len(plain.terms_) == plain.n_features_in_
    with pytest.raises(ValueError, match="has 2 features"):
        plain.predict(X.assign(odd=7.0))  # polars and Arrow turn dates into numbers unasked


def test_onnx_runtime_agrees_to_float32_precision(table, fit):
    model = fit(*table, "logistic")
    inputs = model.encode(table[0]).toarray().astype(np.float32)
    graph = to_onnx(model.to_logistic(), inputs[:1], options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    labels, p = session.run(None, {"X": inputs})
    np.testing.assert_allclose(p, model.predict_proba(table[0]), atol=1e-5)
    assert (labels == model.predict(table[0])).all()


def test_what_cannot_be_exact_raises(table, fit):
    model = fit(*table, "logistic")
    with pytest.raises(ValueError, match="isotonic"):
        model.recalibrate(*table, "isotonic").to_logistic()
    with pytest.raises(ValueError, match="use to_logistic"):
        model.to_lightgbm()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_time_effect_is_exported_and_explained(container, n_classes):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=6000), rng.uniform(0, 100, 6000)]
    is_event = rng.logistic(size=6000) < X[:, 0] + 2 * (X[:, 1] > 60) - 4
    y = np.where(is_event, n_classes - 1, rng.integers(n_classes - 1, size=6000))
    model = BalancedBaggingCorrected("logistic", time=1, random_state=0).fit(container(X), y)
    new = np.array([[0, 20], [0, 80], [0, 500], [0, np.nan]])
    early, late, future, missing = model.predict_risk(container(new))
    assert late > 3 * early
    assert future == missing

    plain, inputs = model.to_logistic(), model.encode(container(new))
    assert_same(plain, model, container(new), inputs)
    assert len(plain.terms_) == len(model.coef_names_) == inputs.shape[1]
    _, rule, (ends, values) = plain.terms_[-1]
    assert rule == "steps"
    by_hand = np.take(values, np.searchsorted(ends, new[:, 1]))
    np.testing.assert_array_equal(sparse.csr_matrix(inputs).toarray()[:, -1], by_hand)
    assert model.feature_importances_[1] > 0.2
    if n_classes == 2:
        parts = sparse.csr_matrix(model.predict_contributions(container(new))).toarray()
        np.testing.assert_allclose(parts.sum(axis=1), model.decision_function(container(new)))
        assert parts[0, 1] < 0 < parts[1, 1]
        assert model.summary().time == "x1"
