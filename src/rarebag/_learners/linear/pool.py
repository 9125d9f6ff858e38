"""A pool of logistic regressions, which is itself one."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logsumexp
from sklearn.utils import assert_all_finite

from rarebag._data import Block, Schema, column_of
from rarebag._data.column import NUMBER
from rarebag._learners.forms import Estimates
from rarebag._learners.linear.design import LinearDesign
from rarebag._learners.pool import Pool
from rarebag._learners.time_effect import TimeEffect

SLIGHT_PENALTY = 0.05  # it keeps a level without events finite, and moves nothing else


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
    penalty: float = 0.0
    time_effect: TimeEffect | None = None
    # The rest is for `summary`. Terms are the design's columns, and then the intercept.
    method: str = ""
    estimated: NDArray | None = None
    covariance: NDArray | None = None
    error_kind: str = ""
    fixed: list[int] = field(default_factory=list)  # terms that a constraint holds at zero
    n_clusters: int = 0
    training_rate: float | None = None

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

    def with_time_effect(self, effect: TimeEffect) -> Self:
        return replace(self, time_effect=effect)

    def negated(self) -> Self:
        effect = self.time_effect
        return replace(
            self,
            offsets=-self.offsets,
            coefs=0.0 - self.coefs,  # which leaves no -0.0
            intercepts=-self.intercepts,
            time_effect=effect and replace(effect, values=-effect.values),
            estimated=None if self.estimated is None else 0.0 - self.estimated,
            training_rate=self.training_rate and 1 - self.training_rate,
        )

    def select(self, members: slice | NDArray) -> Self:
        own = {name: getattr(self, name)[members] for name in ("offsets", "coefs", "intercepts")}
        return replace(self, **own)

    def raw_scores(self, block: Block) -> NDArray:
        return (self._expand(block) @ self.coefs.T + self.intercepts).T + self._by_time(block)

    def score(self, block: Block) -> NDArray:
        level = self.intercept + self._by_time(block)
        is_plain = len(self.design.numeric) == len(self.coef) and self.design.limits is None
        if isinstance(block, np.ndarray) and is_plain:
            scores = np.einsum("ij,j", block, self.coef) + level
            if np.isfinite(scores).all():
                return scores
        return self._expand(block) @ self.coef + level

    def importances(self) -> NDArray:
        """Return the size of a feature's effect, for a change of one scale or one category."""
        design = self.design
        effects = self.coef.copy()
        effects[: len(design.scale)] *= design.scale
        sizes = np.sqrt(np.bincount(design.sources, effects**2) / np.maximum(design.n_levels, 1))
        if (effect := self.time_effect) is not None:
            spread = effect.values - np.average(effect.values, weights=effect.shares)
            sizes[effect.column] += np.sqrt(np.average(spread**2, weights=effect.shares))
        return sizes

    def contributions(self, block: Block) -> Any:
        design, (n_rows, n_features) = self.design, block.shape
        parts = self._expand(block)
        if isinstance(parts, np.ndarray) and len(self.coef) == n_features:
            parts *= self.coef
        else:
            terms = (self.coef, (np.arange(len(self.coef)), design.sources))
            parts = parts @ sparse.csr_matrix(terms, (len(self.coef), n_features))
        baseline = self.intercept
        if (effect := self.time_effect) is not None:
            mean = np.average(effect.values, weights=effect.shares)
            by_time = (
                self._by_time(block) - mean,
                np.full(n_rows, effect.column),
                range(n_rows + 1),
            )
            added = sparse.csr_matrix(by_time, parts.shape)
            parts, baseline = (
                parts + (added if sparse.issparse(parts) else added.toarray()),
                baseline + mean,
            )
        if sparse.issparse(block):  # measuring from the mean would make the result dense
            return sparse.hstack([parts, np.full((n_rows, 1), baseline)], "csr")
        parts = parts.toarray() if sparse.issparse(parts) else parts
        usual = design.centre if self.usual is None else self.usual
        typical = np.bincount(
            design.sources[: len(usual)], self.coef[: len(usual)] * usual, n_features
        )
        parts -= typical
        return np.column_stack([parts, np.full(n_rows, baseline + typical.sum())])

    def coefficients(self, schema: Schema, pools: list) -> tuple[list[str], NDArray, float]:
        names, timed = self.design.names(schema), _with_time_effect(pools)
        for k, pool in timed.items():
            of_class = f" on class {k}" if len(pools) > 1 else ""
            names.append(f"effect of {self.design.labels[pool.time_effect.column]}{of_class}")
        return (
            names,
            np.append(self.coef, [pool is self for pool in timed.values()]),
            self.intercept,
        )

    def encode(self, schema: Schema, pools: list, block: Block) -> Block:
        X = self._expand(block)
        more = [pool._by_time(block) for pool in _with_time_effect(pools).values()]
        if not more and self._needs_spare(schema):
            more = [np.zeros(X.shape[0])]
        if not more:
            return X
        last = np.column_stack(more)
        return sparse.hstack([X, last], "csr") if sparse.issparse(X) else np.hstack([X, last])

    def to_logistic(
        self, schema: Schema, pools: list, classes: NDArray, coef: NDArray, intercept: NDArray
    ) -> Any:
        terms = self.design.terms(schema)
        effects = [pool.time_effect for pool in _with_time_effect(pools).values()]
        for effect in effects:
            steps = (effect.ends.tolist(), effect.values.tolist())
            terms.append((self.design.labels[effect.column], "steps", steps))
        if not effects and self._needs_spare(schema):
            coef = np.pad(coef, [(0, 0), (0, 1)])
            terms = [*terms, (self.design.labels[0], "spare", None)]
        plain = as_logistic_regression(coef, intercept, classes)
        plain.terms_ = terms
        if schema.names is not None and len(terms) == schema.n_features:
            plain.feature_names_in_ = np.array(schema.names, object)
        return plain

    def estimates(self, schema: Schema) -> Estimates:
        if not self.error_kind or self.usual is None:
            raise ValueError(
                'summary needs the standard errors that a fit keeps with estimator="logistic", '
                "outside textbook mode and for up to 600 terms. This model has none: fit it so."
            )
        sources, size = self.design.sources, len(self.coef)
        contrast = np.eye(size + 1)  # from the terms to their differences from the reference levels
        for j in schema.categories:
            levels = np.flatnonzero(sources == j)
            reference = levels[self.usual[levels[: len(schema.categories[j])]].argmax()]
            contrast[levels, reference] -= 1
            contrast[-1, reference] = 1
        shown = [size, *np.flatnonzero(~np.isin(sources, self.unused))]
        contrast, names = contrast[shown], [*self.design.names(schema), "intercept"]
        fitted, estimated = np.append(self.coef, self.intercept), self.estimated
        if estimated is None and self.covariance is not None and self.penalty <= SLIGHT_PENALTY:
            estimated = fitted  # format 2 keeps the covariance of the pool's own coefficients
        errors = np.full(len(shown), np.nan)
        if estimated is not None and self.covariance is not None:
            errors = np.sqrt(np.einsum("ij,ij->i", contrast @ self.covariance, contrast).clip(0))
        remarks = np.select(
            [~contrast.any(axis=1), np.isin(shown, self.fixed), errors == 0],
            ["reference", "fixed", "aliased"],
            default="",
        )
        effect = self.time_effect
        return Estimates(
            terms=[names[i] for i in shown],
            fitted=contrast @ fitted,
            estimated=None if estimated is None else contrast @ estimated,
            errors=np.where(remarks == "", errors, np.nan),
            remarks=remarks.tolist(),
            method=self.method or ("ridge" if estimated is None else "maximum likelihood"),
            error_kind=self.error_kind,
            n_clusters=self.n_clusters,
            training_rate=self.training_rate,
            penalty=self.penalty,
            time=None if effect is None else self.design.labels[effect.column],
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

    def _by_time(self, block: Block) -> NDArray | float:
        effect = self.time_effect
        return 0.0 if effect is None else effect(column_of(block, effect.column))

    def _expand(self, block: Block) -> Block:
        if not self.fills_gaps:
            used = np.delete(np.arange(block.shape[1]), self.unused)
            values = block[:, used] if len(self.unused) else block
            assert_all_finite(values, input_name="X", estimator_name="LogisticRegression")
        return self.design.expand(block)

    def _needs_spare(self, schema: Schema) -> bool:
        """Tell whether the table has the design's width but other values, as with dates.

        scikit-learn would weigh those as they are. A column of zeros makes it refuse the table.
        """
        recoded = bool(schema.categories) or set(schema.kinds) != {NUMBER}
        recoded |= self.design.limits is not None
        return recoded and len(self.design.sources) == schema.n_features


def _with_time_effect(pools: list) -> dict[int, Any]:
    """Return the pools that have one, by their place. Each adds an input to the export."""
    return {k: pool for k, pool in enumerate(pools) if pool.time_effect is not None}
