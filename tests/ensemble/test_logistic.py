import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from truth import COEF, draw, expected_loss, risk_of

from rarebag import BalancedBaggingCorrected
from rarebag._newton import Prior, in_memory, minimise, with_ones

pytestmark = pytest.mark.filterwarnings("error")


def fit(X, y, member="logistic"):
    return BalancedBaggingCorrected(member, random_state=0, n_jobs=1).fit(X, y)


@pytest.mark.parametrize(
    ("width", "form", "exact"),
    [
        (20, np.array, True),
        (20, np.array, False),
        (200, sparse.csr_matrix, False),
        (1500, sparse.csr_matrix, False),
    ],
)
def test_the_solver_finds_scikit_learn_s_optimum(width, form, exact):
    X, y, _ = draw(2000, 0.05, coef=np.resize(COEF, width) * (20 / width) ** 0.5)
    rng = np.random.default_rng(1)
    X, weight = form(X * (rng.random(X.shape) < 10 / width)), rng.uniform(0.1, 10, len(y))
    reference = LogisticRegression(solver="newton-cg", tol=1e-8, max_iter=500).fit(X, y, weight)
    prior = Prior(np.append(np.ones(width), 1e-9), np.zeros(width + 1))
    at = in_memory(with_ones(X), y == 1, weight, np.zeros(len(y)), exact=exact)
    coef = minimise(at, np.zeros(width + 1), prior)
    assert_allclose(coef, np.append(reference.coef_, reference.intercept_), atol=0.02)


@pytest.mark.parametrize("member", ["logistic", LogisticRegression()], ids=str)
def test_a_misspecified_model_matches_the_full_fit(member):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 6))
    risk = expit(-6 + X[:, 0] + X[:, 1] * X[:, 2] + np.abs(X[:, 3] + 1))
    y = rng.random(len(X)) < risk
    ours, full = (
        risk_of(model, X) for model in (fit(X, y, member), LogisticRegression().fit(X, y))
    )
    assert expected_loss(ours, risk) < 1.005 * expected_loss(full, risk)


@pytest.mark.slow
def test_many_categories_match_the_full_fit():
    rng = np.random.default_rng(0)
    codes = rng.geometric(0.08, (20_000, 4))
    risk = expit(-4 + rng.normal(0, 0.6, codes.max() + 1)[codes].sum(axis=1))
    X, y = pd.DataFrame(codes.astype(str), columns=list("abcd")), rng.random(len(risk)) < risk
    full = make_pipeline(OneHotEncoder(), LogisticRegression(max_iter=1000)).fit(X, y)
    assert expected_loss(risk_of(fit(X, y), X), risk) < 1.01 * expected_loss(risk_of(full, X), risk)


def test_an_instance_refuses_gaps_as_it_would_alone():
    X, y, _ = draw(1000)
    model = fit(X, y, LogisticRegression())
    X[3, 1] = np.nan
    for call in (model.predict, lambda X: fit(X, y, LogisticRegression())):
        with pytest.raises(ValueError, match="NaN"):
            call(X)
