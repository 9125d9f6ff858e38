"""A pool of logistic regressions, which is itself one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import assert_all_finite

from rarebag._data import Block, Schema
from rarebag._data.column import NUMBER
from rarebag._learners.linear.design import LinearDesign
from rarebag._learners.pool import Pool
from rarebag._prior import Sigmoid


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
    fills_gaps: bool  # else it refuses them, as the user's own LogisticRegression would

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
        return (self._expand(block) @ self.coefs.T + self.intercepts).T

    def score(self, block: Block) -> NDArray:
        if isinstance(block, np.ndarray) and len(self.design.numeric) == len(self.coef):
            scores = np.einsum("ij,j", block, self.coef) + self.intercept
            if np.isfinite(scores).all():
                return scores
        return self._expand(block) @ self.coef + self.intercept

    def importances(self) -> NDArray:
        """Return the size of a feature's effect, for a change of one scale or one category."""
        design = self.design
        effects = self.coef.copy()
        effects[: len(design.scale)] *= design.scale
        return np.sqrt(np.bincount(design.sources, effects**2) / np.maximum(design.n_levels, 1))

    def contributions(self, block: Block) -> Any:
        design, (n_rows, n_features) = self.design, block.shape
        parts = self._expand(block)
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

    def coefficients(self, schema: Schema) -> tuple[list[str], NDArray, float]:
        return self.design.names(schema), self.coef, self.intercept

    def encode(self, schema: Schema, block: Block) -> Block:
        X = self._expand(block)
        if not self._needs_spare(schema):
            return X
        spare = np.zeros((X.shape[0], 1))
        return sparse.hstack([X, spare], "csr") if sparse.issparse(X) else np.hstack([X, spare])

    def to_logistic(self, schema: Schema, line: Sigmoid, classes: NDArray) -> Any:
        coef, terms = line.slope * self.coef, self.design.terms(schema)
        if self._needs_spare(schema):
            coef, terms = np.append(coef, 0.0), [*terms, (self.design.labels[0], "spare", None)]
        plain = as_logistic_regression(coef, line(self.intercept), classes)
        plain.terms_ = terms
        if schema.names is not None and len(coef) == schema.n_features:
            plain.feature_names_in_ = np.array(schema.names, object)
        return plain

    def _expand(self, block: Block) -> Block:
        if not self.fills_gaps:
            assert_all_finite(block, input_name="X", estimator_name="LogisticRegression")
        return self.design.expand(block)

    def _needs_spare(self, schema: Schema) -> bool:
        """Tell whether the table has the design's width but other values, as with dates.

        scikit-learn would weigh those as they are. A column of zeros makes it refuse the table.
        """
        recoded = bool(schema.categories) or set(schema.kinds) != {NUMBER}
        return recoded and len(self.design.sources) == schema.n_features
