"""A pool of logistic regressions, which is itself one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._pool.base import Pool
from rarebag._pool.design import LinearDesign
from rarebag._table import Block


def as_logistic_regression(coef: NDArray, intercept: float, classes: Any = (0, 1)) -> Any:
    """Return a fitted ``LogisticRegression`` with these coefficients."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression()
    model.coef_, model.intercept_ = np.array([coef]), np.array([intercept])
    model.classes_, model.n_features_in_ = np.array(classes), len(coef)
    return model


@dataclass(eq=False)
class LinearPool(Pool):
    """Members' coefficients for the columns of one design, in the user's units."""

    coefs: NDArray
    intercepts: NDArray
    design: LinearDesign

    @property
    def estimators(self) -> list:
        return list(map(as_logistic_regression, self.coefs, self.intercepts))

    @cached_property
    def coef(self) -> NDArray:
        """The pool's coefficients."""
        return self.coefs.mean(axis=0)

    @cached_property
    def intercept(self) -> float:
        """The pool's intercept, at the natural rate."""
        return float(np.mean(self.intercepts - self.offsets))

    def raw_scores(self, block: Block) -> NDArray:
        return (self.design.expand(block) @ self.coefs.T + self.intercepts).T

    def score(self, block: Block) -> NDArray:
        if isinstance(block, np.ndarray) and len(self.design.numeric) == len(self.coef):
            scores = np.einsum("ij,j", block, self.coef) + self.intercept
            if np.isfinite(scores).all():
                return scores
        return self.design.expand(block) @ self.coef + self.intercept

    def importances(self) -> NDArray:
        """Return the size of a feature's effect, for a change of one scale or one category."""
        design = self.design
        effects = self.coef.copy()
        effects[: len(design.scale)] *= design.scale
        return np.sqrt(np.bincount(design.sources, effects**2) / np.maximum(design.n_levels, 1))

    def contributions(self, block: Block) -> Any:
        design, (n_rows, n_features) = self.design, block.shape
        parts = design.expand(block)
        if isinstance(parts, np.ndarray) and len(self.coef) == n_features:
            parts *= self.coef
        else:
            terms = (self.coef, (np.arange(len(self.coef)), design.sources))
            parts = parts @ sparse.csr_matrix(terms, (len(self.coef), n_features))
        if sparse.issparse(block):  # measuring from the mean would make the result dense
            return sparse.hstack([parts, np.full((n_rows, 1), self.intercept)], "csr")
        parts = parts.toarray() if sparse.issparse(parts) else parts
        typical = np.zeros(n_features)
        typical[design.numeric] = self.coef[: len(design.centre)] * design.centre
        parts -= typical
        return np.column_stack([parts, np.full(n_rows, self.intercept + typical.sum())])
