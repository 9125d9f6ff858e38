"""Members that are logistic regressions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from rarebag._execution import Table
from rarebag._members.classifier import fit_clone
from rarebag._members.protocol import Backend, Data, Job
from rarebag._plan import Target, pilot_sample
from rarebag._pool import LinearPool
from rarebag._pool.design import LinearDesign
from rarebag._table import Block, Schema

_DESIGN_ROWS = 30_000  # majority rows from which scales are learned
_MAX_NEWTON_COLUMNS = 150  # a Hessian costs the square of this for each row


class Line(NamedTuple):
    """A member: coefficients in the user's units, and the Hessian in standard ones."""

    coef: NDArray
    intercept: float
    hessian: NDArray | None = None


class LogisticBackend(Backend):
    """Fits the user's ``LogisticRegression`` as it is, or its own on a standardised design."""

    can_share = True

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def prepare(
        self, schema: Schema, table: Table, target: Target, rng: np.random.Generator
    ) -> None:
        super().prepare(schema, table, target, rng)
        if self.estimator is not None and schema.categories:
            column = LinearDesign.outline(schema).labels[min(schema.categories)]
            raise ValueError(
                f"Column {column!r} holds categories, which a LogisticRegression instance cannot "
                'read. Use estimator="logistic", which encodes them.'
            )
        sample = pilot_sample(target, rng, _DESIGN_ROWS)
        job = (table.take(sample.rows), sample.weight)
        [self.design] = table.run(LinearDesign.outline(schema).fitted, [job])
        if self.estimator is not None:
            self.design.flagged = self.design.flagged[:0]
        width, n_numeric = len(self.design.sources), len(self.design.numeric)
        self.centre = np.pad(self.design.centre, (0, width - n_numeric))
        self.scale = np.pad(self.design.scale, (0, width - n_numeric), constant_values=1)
        self.can_thin = self.estimator is None and width <= _MAX_NEWTON_COLUMNS

    def fit(self, train: Data, valid: Data | None, job: Job) -> Line:
        if self.estimator is not None:
            train = train._replace(X=train.X.astype(np.float64, copy=False))
            model = fit_clone(self.estimator, train, job.seed, self.weighted or not job.plain)
            return Line(model.coef_[0], model.intercept_[0] if model.fit_intercept else 0.0)
        from sklearn.linear_model import LogisticRegression

        X, centre = self._standardise(train.X)
        weight = train.weight / self.unit
        rate = np.average(train.y, weights=weight)
        model = LogisticRegression(
            solver="newton-cholesky" if self.can_thin else "newton-cg",
            tol=1e-3 * min(rate, 1 - rate),  # it bounds a mean over rows, most of them easy
            max_iter=200,
        ).fit(X, train.y, sample_weight=weight)
        coef, hessian = model.coef_[0] / self.scale, None
        if self.can_thin:
            p = expit(model.decision_function(X))
            rooted = np.column_stack([X, np.ones(len(p))]) * np.sqrt(weight * p * (1 - p))[:, None]
            hessian = rooted.T @ rooted + np.diag(np.append(np.ones(len(coef)), 1e-9))
        return Line(coef, model.intercept_[0] - centre @ coef, hessian)

    def pool(self, members: list, offsets: NDArray) -> LinearPool:
        coefs, intercepts, _ = zip(*members, strict=True)
        return LinearPool(offsets, np.array(coefs), np.array(intercepts), self.design)

    def gradient(self, member: Line, rows: Data) -> NDArray:
        X = self.design.expand(rows.X)
        residual = rows.weight * (expit(X @ member.coef + member.intercept) - rows.y) / self.unit
        total = residual.sum()
        return np.append((residual @ X - total * self.centre) / self.scale, total)

    def step(self, member: Line, gradient: NDArray) -> Line:
        assert member.hessian is not None
        step = np.linalg.solve(member.hessian, gradient)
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
