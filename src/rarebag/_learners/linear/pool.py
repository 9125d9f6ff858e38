"""A pool of logistic regressions, which is itself one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logsumexp
from sklearn.utils import assert_all_finite

from rarebag._data import Block, Schema
from rarebag._data.column import NUMBER
from rarebag._learners.linear.design import LinearDesign
from rarebag._learners.pool import Estimates, Pool


def as_logistic_regression(coef: NDArray, intercept: Any, classes: Any = (0, 1)) -> Any:
    """Return a fitted ``LogisticRegression`` with these coefficients."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression()
    model.coef_, model.intercept_ = np.array(coef, ndmin=2), np.array(intercept, ndmin=1)
    model.classes_, model.n_features_in_ = np.array(classes), model.coef_.shape[1]
    return model


@dataclass(eq=False)
class LinearPool(Pool):
    """Members' coefficients for the columns of one design, in the user's units."""

    coefs: NDArray
    intercepts: NDArray
    design: LinearDesign
    fills_gaps: bool  # else it refuses them, as the user's own LogisticRegression would
    usual: NDArray | None = None  # the population's mean of each column of the design
    unused: list[int] = field(default_factory=list)  # the table's columns that were not fitted
    covariance: NDArray | None = None  # of the pool's coefficients, then its intercept
    penalty: float = 0.0
    error_kind: str = ""

    mixes = True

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

    def check(self, schema: Schema) -> None:
        super().check(schema)
        shape = (len(self.offsets), len(self.design.sources))
        if self.coefs.shape != shape or not np.isfinite(self.coef + self.intercept).all():
            raise ValueError("its coefficients do not match its columns")

    def select(self, members: slice | NDArray) -> Self:
        own = {name: getattr(self, name)[members] for name in ("offsets", "coefs", "intercepts")}
        return replace(self, **own)

    def raw_scores(self, block: Block) -> NDArray:
        return (self._expand(block) @ self.coefs.T + self.intercepts).T

    def score(self, block: Block) -> NDArray:
        is_plain = len(self.design.numeric) == len(self.coef) and self.design.limits is None
        if isinstance(block, np.ndarray) and is_plain:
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
        usual = design.centre if self.usual is None else self.usual
        typical = np.bincount(
            design.sources[: len(usual)], self.coef[: len(usual)] * usual, n_features
        )
        parts -= typical
        return np.column_stack([parts, np.full(n_rows, self.intercept + typical.sum())])

    def coefficients(self, schema: Schema) -> tuple[list[str], NDArray, float]:
        return self.design.names(schema), self.coef, self.intercept

    def encode(self, schema: Schema, pools: list, block: Block) -> Block:
        X = self._expand(block)
        if not self._needs_spare(schema):
            return X
        spare = np.zeros((X.shape[0], 1))
        return sparse.hstack([X, spare], "csr") if sparse.issparse(X) else np.hstack([X, spare])

    def to_logistic(self, schema: Schema, classes: NDArray, coefficients: Callable) -> Any:
        (coef, intercept), terms = coefficients(), self.design.terms(schema)
        if self._needs_spare(schema):
            coef = np.pad(coef, [(0, 0), (0, 1)])
            terms = [*terms, (self.design.labels[0], "spare", None)]
        plain = as_logistic_regression(coef, intercept, classes)
        plain.terms_ = terms
        if schema.names is not None and len(terms) == schema.n_features:
            plain.feature_names_in_ = np.array(schema.names, object)
        return plain

    def estimates(self, schema: Schema) -> Estimates:
        if self.covariance is None or self.usual is None:
            raise ValueError(
                'summary needs the standard errors that a fit keeps with estimator="logistic", '
                "outside textbook mode and for up to 600 terms. This model has none: fit it so."
            )
        sources, size = self.design.sources, len(self.coef)
        contrast = np.eye(size + 1)
        for j in schema.categories:
            levels = np.flatnonzero(sources == j)
            reference = levels[self.usual[levels[: len(schema.categories[j])]].argmax()]
            contrast[levels, reference] -= 1
            contrast[-1, reference] = 1
        errors = np.sqrt(np.einsum("ij,ij->i", contrast @ self.covariance, contrast).clip(0))
        errors[~contrast.any(axis=1)] = np.nan
        shown = [size, *np.flatnonzero(~np.isin(sources, self.unused))]
        names = [*self.design.names(schema), "intercept"]
        coefficients = contrast @ np.append(self.coef, self.intercept)
        return Estimates(
            [names[i] for i in shown],
            coefficients[shown],
            errors[shown],
            self.penalty,
            self.error_kind,
        )

    def moved_to(self, optimum: NDArray) -> Self:
        """Move every member alike, so that their mean has these coefficients and intercept."""
        coefs = self.coefs + (optimum[:-1] - self.coef)
        coefs[:, optimum[:-1] == 0] = 0  # rounding must not cross a bound
        return replace(self, coefs=coefs, intercepts=self.intercepts + optimum[-1] - self.intercept)

    def with_typical_levels(self, schema: Schema, slope: float) -> Self:
        """Return an equal pool in which a row of no known level has the levels' mean odds."""
        assert self.usual is not None
        coefs, intercepts = self.coefs.copy(), self.intercepts.copy()
        for j in schema.categories:
            levels = self.design.sources == j
            if self.usual[levels].sum() > 1 - 1e-9:  # else such rows were seen, and fitted
                typical = logsumexp(slope * self.coef[levels], b=self.usual[levels]) / slope
                coefs[:, levels] -= typical
                intercepts += typical
        return replace(self, coefs=coefs, intercepts=intercepts)

    def _expand(self, block: Block) -> Block:
        if not self.fills_gaps:
            assert_all_finite(block, input_name="X", estimator_name="LogisticRegression")
        return self.design.expand(block)

    def _needs_spare(self, schema: Schema) -> bool:
        """Tell whether the table has the design's width but other values, as with dates.

        scikit-learn would weigh those as they are. A column of zeros makes it refuse the table.
        """
        recoded = bool(schema.categories) or set(schema.kinds) != {NUMBER}
        recoded |= self.design.limits is not None
        return recoded and len(self.design.sources) == schema.n_features
