import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from rarebag import BalancedBaggingCorrected


@pytest.fixture(scope="session")
def table():
    """Numbers and categories, with gaps, and labels whose event is the first class.

    The numbers are exact in float32, so that ONNX takes the same branches.
    """
    rng, n = np.random.default_rng(0), 4000
    X = pd.DataFrame(
        {
            "amount": np.where(rng.random(n) < 0.1, np.nan, np.round(64 * rng.normal(size=n)) / 64),
            "channel": pd.Categorical(
                rng.choice(["web", "shop", 'a "b"\n\\', "", "電話", None], n),
                ["web", "unused", "電話", "", "shop", 'a "b"\n\\'],
            ),
            "visits": rng.poisson(3, n),
            "branch": pd.Categorical(rng.choice([30, -4, 1, 2**40], n), [30, 2**40, 1, -4]),
            "new": rng.random(n) < 0.3,
        }
    )
    risk = X["amount"].fillna(1) + 2 * (X["channel"] == "web") + 1.5 * (X["branch"] == 30)
    return X, np.where(rng.random(n) < expit(risk + 0.2 * X["visits"] - 5.5), "fraud", "ok")


@pytest.fixture(scope="session")
def fit():
    def fit(X, y, estimator="lightgbm", **settings):
        return BalancedBaggingCorrected(estimator, 3, random_state=0, **settings).fit(X, y)

    return fit
