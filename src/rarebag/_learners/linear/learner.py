"""Fit logistic members."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from rarebag._data import Block, Schema, Target
from rarebag._learners.generic import fit_clone
from rarebag._learners.learner import Job, Learner
from rarebag._learners.linear.design import LinearDesign
from rarebag._learners.linear.newton import fit_ridge, solve
from rarebag._learners.linear.pool import LinearPool
from rarebag._plan import pilot_sample
from rarebag._runtime import Data, RowStore

_DESIGN_ROWS = 30_000  # majority rows from which scales are learned
_FEW_VALUES = 10
_MAX_NEWTON_COLUMNS = 150  # a Hessian costs the square of this for each row


class Line(NamedTuple):
    """A member: coefficients in the user's units, and the Hessian in standard ones."""

    coef: NDArray
    intercept: float
    hessian: NDArray | None = None


class LinearLearner(Learner):
    """Fits the user's ``LogisticRegression`` as it is, or its own on a standardised design."""

    can_share = True

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def prepare(
        self, schema: Schema, store: RowStore, target: Target, rng: np.random.Generator
    ) -> None:
        super().prepare(schema, store, target, rng)
        if self.estimator is not None and schema.categories:
            column = LinearDesign.outline(schema).labels[min(schema.categories)]
            raise ValueError(
                f"Column {column!r} holds categories, which a LogisticRegression instance cannot "
                'read. Use estimator="logistic", which encodes them.'
            )
        sample = pilot_sample(target, rng, _DESIGN_ROWS)
        job = (LinearDesign.outline(schema), store.take(sample.rows), sample.weight)
        [self.design] = store.run(_learn_design, [job])
        if self.estimator is not None:
            self.design.flagged = self.design.flagged[:0]
        width, n_numeric = len(self.design.sources), len(self.design.numeric)
        self.centre = np.pad(self.design.centre, (0, width - n_numeric))
        self.scale = np.pad(self.design.scale, (0, width - n_numeric), constant_values=1)
        self.can_thin = self.estimator is None and width <= _MAX_NEWTON_COLUMNS

    def fit(self, train: Data, valid: Data | None, job: Job) -> Line:
        if self.estimator is not None:
            train = train._replace(X=train.X.astype(np.float64, copy=False))
            model = fit_clone(self.estimator, train, job.seed, self.weighted or job.reweighted)
            return Line(model.coef_[0], model.intercept_[0] if model.fit_intercept else 0.0)
        X, centre = self._standardise(train.X)
        fitted, hessian = fit_ridge(X, train.y, train.weight / self.unit, exact=self.can_thin)
        coef = fitted[:-1] / self.scale
        return Line(coef, fitted[-1] - centre @ coef, hessian)

    def pool(self, members: list, offsets: NDArray) -> LinearPool:
        coefs, intercepts, _ = zip(*members, strict=True)
        return LinearPool(
            offsets, np.array(coefs), np.array(intercepts), self.design, self.estimator is None
        )

    def gradient(self, member: Line, rows: Data) -> NDArray:
        X = self.design.expand(rows.X)
        residual = rows.weight * (expit(X @ member.coef + member.intercept) - rows.y) / self.unit
        total = residual.sum()
        return np.append((residual @ X - total * self.centre) / self.scale, total)

    def step(self, member: Line, gradient: NDArray) -> Line:
        assert member.hessian is not None
        step = solve(member.hessian, gradient)
        # Sampling noise alone gives a decrement below one a coefficient. Far more means outliers,
        # for which the sample's Hessian does not hold.
        step /= max(1, np.sqrt(step @ gradient / len(step)))
        change = step[:-1] / self.scale
        return Line(member.coef - change, member.intercept - step[-1] + self.centre @ change)

    def _standardise(self, block: Block) -> tuple[Block, NDArray]:
        """Return the design on a common scale, and what was subtracted from its columns."""
        X = self.design.expand(block)
        if self.can_thin and sparse.issparse(X):
            X = X.toarray()
        if not sparse.issparse(X):
            X -= self.centre
            X /= self.scale
            return X, self.centre
        # Only columns with an entry in every row can be centred without filling the matrix.
        centre = np.where(X.getnnz(axis=0) == X.shape[0], self.centre, 0)
        X.data = (X.data - centre[X.indices]) / self.scale[X.indices]
        return X, centre


def _learn_design(outline: LinearDesign, block: Block, weight: NDArray) -> LinearDesign:
    design = outline.fitted(block, weight)
    # A column's only values may be tiny by chance, and a later, usual one would then swamp its
    # row. Such columns take at least the scale that is typical among them.
    counts = np.asarray((block != 0).sum(axis=0)).ravel()[design.numeric]
    few = counts < _FEW_VALUES
    if (seen := few & (counts > 0)).any():
        design.scale[few] = np.maximum(design.scale[few], np.median(design.scale[seen]))
    return design
