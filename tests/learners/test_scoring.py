"""Both engines, and the explainer, against LightGBM itself."""

from unittest.mock import patch

import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit

from rarebag._learners.trees import Forest
from rarebag._learners.trees.export import model_text
from rarebag._learners.trees.scoring import compiled, explainer, interpreted, scorer, shapley
from rarebag._learners.trees.trees import Member, Trees

CATEGORICAL = [2, 3]
ODD = [np.nan, np.inf, -np.inf, 0.0, -0.0, -1, -0.5, -7, 0.999, 1.5, 31.9, 32, 700, 1e300, 1e-40]
LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "float32": lambda X: X.clip(-1e30, 1e30).astype(np.float32),
    "strided": lambda X: np.repeat(X, 2, axis=1)[::-2, ::2],
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "one row": lambda X: X[:1],
    "few rows": lambda X: X[:6].clip(-1e30, 1e30).astype(np.float32),
    "sparse": sparse.csr_matrix,
}


def make_rows(rng, n, n_levels=5, missing=0.1):
    X = rng.normal(size=(n, 6))
    X[:, 1] *= rng.random(n) < 0.5
    X[:, 2], X[:, 3], X[:, 5] = rng.integers(0, n_levels, n), rng.integers(0, 3, n), 1
    signal = np.sin(9 * X[:, 0]) + X[:, 1] * X[:, 4] + np.sin(X[:, 2] ** 2) + (X[:, 3] == 0)
    holes = rng.random(X.shape) < missing * np.array([1, 1, 1, 0, 0, 0])
    X[holes] = np.nan
    X[:2, 4] = np.inf, -np.inf
    return X, rng.logistic(size=n) < 2 * signal + holes @ [2, -2, 2, 0, 0, 0]


def train(X, y, rounds, **params):
    loose = {"min_data_in_leaf": 1, "min_data_per_group": 1, "cat_smooth": 0.1, "num_threads": 1}
    params = {"objective": "binary", "verbosity": -1, **loose, **params}
    return lightgbm.train(params, lightgbm.Dataset(X, y, categorical_feature=CATEGORICAL), rounds)


def parsed(texts):
    return [model_text.parse(text)[0] for text in texts]


def forest_of(texts):
    return Forest(np.zeros(len(texts)), list(map(Member, parsed(texts))), 6)


def awkward_rows(rng, X, texts):
    """Return rows in which many values are odd, or lie on or next to a threshold."""
    X, trees = X[rng.integers(len(X), size=300)], Trees.join(parsed(texts))
    feature, limit = trees.feature, trees.threshold
    for j, column in enumerate(X.T):
        on = limit[(feature == j) & (np.abs(limit) > 1e-30)]  # LightGBM rounds tiny inputs to 0
        for values in (ODD, [*on, *np.nextafter(on, np.inf), 0]):
            rows = rng.random(len(X)) < 0.2
            column[rows] = rng.choice(values, rows.sum())
    return X


@st.composite
def forests(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_levels, missing = draw(st.sampled_from([2, 33, 300])), draw(st.sampled_from([0, 0.2]))
    boosters = []
    for _ in range(draw(st.integers(1, 3))):
        X, y = make_rows(rng, 1000, n_levels, missing)
        params = {
            "num_leaves": draw(st.sampled_from([2, 7, 40, 256])),
            "min_gain_to_split": draw(st.sampled_from([0, 0, 0, 1e9])),  # the last leaves one leaf
            "max_bin": draw(st.sampled_from([7, 1000])),
            "use_missing": draw(st.booleans()),
        }
        boosters.append(train(X, y, draw(st.integers(1, 6)), **params))
    texts = [booster.model_to_string() for booster in boosters]
    return (
        boosters,
        texts,
        draw(st.sampled_from(list(LAYOUTS.values())))(awkward_rows(rng, X, texts)),
    )


def use(engine, user=scorer):
    """Force an engine; with None, the one that needs no Numba and suits the job."""
    return patch.multiple(user.kernels, ready=engine, patience=np.inf)


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


@settings(max_examples=60, deadline=None, derandomize=True)
@given(forests())
def test_the_engines_equal_lightgbm_and_each_other_to_the_last_bit(forest):
    boosters, texts, X = forest
    expected = [booster.predict(X.copy(), raw_score=True) for booster in boosters]
    found = []
    for engine in (None, interpreted, compiled):
        with use(engine), patch.object(scorer, "_STEPS_OF_A_CALL", np.inf):
            found.append(scorer.Scorer(list(map(Member, parsed(texts)))).by_member(X))
        np.testing.assert_allclose(found[-1], expected, rtol=0, atol=1e-10)
        np.testing.assert_array_equal(found[-1], found[0])


@settings(max_examples=30, deadline=None, derandomize=True)
@given(forests())
def test_contributions_equal_lightgbms(forest):
    boosters, texts, X = forest
    expected = np.mean([b.predict(dense(X).copy(), pred_contrib=True) for b in boosters], axis=0)
    for engine in (None, shapley):
        with use(engine, explainer):
            parts = forest_of(texts).contributions(X)
        assert sparse.issparse(parts) == sparse.issparse(X)
        np.testing.assert_allclose(dense(parts), expected, atol=1e-9)


@pytest.fixture(scope="module")
def large():
    """Full trees with hundreds of thresholds on one feature, and rows for several chunks."""
    rng = np.random.default_rng(0)
    X, y = make_rows(rng, 6000, 300)
    booster = train(X, y, 15, num_leaves=256, max_bin=4000, min_data_in_bin=1)
    text = booster.model_to_string()
    [trees] = parsed([text])
    assert len(set(trees.threshold[trees.feature == 0])) > 2 * 255
    assert trees.n_splits.max() == 255
    return booster, text, np.vstack([X, awkward_rows(rng, X, [text])])


@pytest.mark.parametrize("engine", [interpreted, compiled])
@pytest.mark.parametrize("chunk_bytes", [1, 2**22])
def test_many_thresholds_and_sums_by_leaf(large, engine, chunk_bytes):
    booster, text, X = large
    scores, leaves = booster.predict(X, raw_score=True), booster.predict(X, pred_leaf=True)
    weight = np.random.default_rng(0).random(len(X))
    with use(engine), patch.object(scorer, "_CHUNK_BYTES", chunk_bytes):
        forest = scorer.Scorer(list(map(Member, parsed([text]))))
        np.testing.assert_allclose(forest.total(X), scores, rtol=0, atol=1e-11)
        totals = forest.leaf_totals(X, weight)
    sizes = forest.program.n_splits + 1
    expected = np.concatenate(
        [np.bincount(own, weight, n) for own, n in zip(leaves.T, sizes, strict=True)]
    )
    np.testing.assert_allclose(totals, expected, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("max_bin", [15, 60, 255, 1000])
def test_batches_of_many_trees_are_the_same_on_both_engines(dtype, max_bin):
    rng = np.random.default_rng(max_bin)
    X, y = make_rows(rng, 2500)
    X[:, 4] = np.exp(8 * X[:, 4].clip(-5, 5))  # its thresholds crowd into a few cells of the index
    boosters = [train(X, y, 12, num_leaves=size, max_bin=max_bin) for size in (2, 5, 16, 70)]
    texts = [booster.model_to_string() for booster in boosters]
    X = np.vstack([X, awkward_rows(rng, X, texts)]).clip(-1e30, 1e30).astype(dtype)
    expected = [booster.predict(X, raw_score=True) for booster in boosters]
    found = []
    for engine in (interpreted, compiled):
        with use(engine):
            forest = scorer.Scorer(list(map(Member, parsed(texts))))
            found.append(np.vstack([forest.by_member(X), forest.total(X)]))
            alone = [forest.total(row[None])[0] for row in X[-30:]]
        np.testing.assert_array_equal(alone, found[-1][-1, -30:])
        np.testing.assert_allclose(found[-1], [*expected, sum(expected)], rtol=0, atol=1e-10)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(
    "params",
    [
        {"linear_tree": True},
        {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1},
        {"zero_as_missing": True},
        {"num_leaves": 300},
        {"sigmoid": 0.3},
        {"objective": "cross_entropy"},
    ],
    ids=str,
)
def test_models_beyond_the_engines_still_match_lightgbm(params):
    rng = np.random.default_rng(0)
    X, y = make_rows(rng, 3000)
    booster = train(X[2:], y[2:], 4, **params)
    pool = forest_of(texts := [booster.model_to_string()])
    X = awkward_rows(rng, X, texts).clip(-1e3, 1e3)
    np.testing.assert_allclose(expit(pool.score(X)), booster.predict(X), atol=1e-12)
    if "linear_tree" in params:
        with pytest.raises(ValueError, match="linear_tree"):
            pool.contributions(X)
    else:
        np.testing.assert_allclose(pool.contributions(X).sum(axis=1), pool.score(X), atol=1e-9)
