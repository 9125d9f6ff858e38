"""The log loss of all rows, wherever they are kept, and its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from rarebag._data import Block
from rarebag._learners.linear.scaling import Scaling
from rarebag._learners.task import Offset, Task, offsets_of
from rarebag._learners.training import Training
from rarebag._newton import Local, Prior, gram, inverse, log_loss, minimise, quadratic_forms
from rarebag._runtime import RowStore

MOST_TERMS = 600  # each Newton step inverts a matrix of this size
_CHEAP = 3e8  # rows times terms squared, up to which the Hessian takes every row
_MOST_CLUSTERS = 2**13  # clusters that are merged at random stay independent
_ERROR_LEFT = 0.15  # in standard errors


class Sums(NamedTuple):
    """Sums over rows at some coefficients. The Hessian may be estimated from the working sample."""

    loss: float
    gradient: NDArray
    hessian: NDArray
    gradient_products: Any = 0.0  # the rows' gradients' outer products, with sampling weights
    by_cluster: Any = 0.0  # each group's gradient, for the design's columns and the intercept

    def only(self, kept: NDArray) -> "Sums":
        """Return the sums for some of the terms."""
        square, products = np.ix_(kept, kept), self.gradient_products
        return self._replace(
            gradient=self.gradient[kept],
            hessian=self.hessian[square],
            gradient_products=products[square] if np.ndim(products) else products,
        )


class Measured(NamedTuple):
    """Some coefficients, and the sums there."""

    coef: NDArray
    sums: Sums


class LeverageSums(NamedTuple):
    """Sums over the rows that Firth's method adds: half of each class for a unit of leverage."""

    gradient: NDArray
    hessian_diagonal: NDArray
    gradient_products: Any = 0.0


@dataclass(frozen=True, eq=False)
class WholeTable:
    """All rows, with weights in events of mean weight."""

    store: RowStore
    offset: Offset | None
    vectors: list[NDArray]  # y, weight, the rows that each stands for in the Hessian, any cluster
    error_kind: str
    counts_rows: bool  # a weight is a number of equal rows, and no sampling weight

    @classmethod
    def of(cls, training: Training, task: Task, n_terms: int) -> Self:
        """Return the rows of this fit."""
        target, sample = training.assignment.target, training.assignment.sample
        n_rows = len(target.y)
        # A sparse product costs about three times as much for each value as a dense one.
        if n_rows * min(n_terms, training.store.row_values * 3) ** 2 <= _CHEAP:
            stands_for = np.ones(n_rows, np.float32)
        else:
            stands_for = np.zeros(n_rows, np.float32)
            stands_for[sample.rows] = sample.weight / target.weight_of(sample.rows)
        everywhere = np.broadcast_to(np.float32(1), n_rows)
        weight = everywhere if target.weight is None else target.weight / task.unit
        is_sampled = task.weighted and not task.counted
        vectors = [target.y, weight, stands_for]
        error_kind = "robust" if is_sampled else "model-based"
        if target.groups is not None:
            vectors.append((target.groups % _MOST_CLUSTERS).astype(np.uint16))
            error_kind = "cluster-robust"
        return cls(training.store, task.offset, vectors, error_kind, counts_rows=not is_sampled)

    def sums(self, scaling: Scaling, coef: NDArray) -> Sums:
        """Return the loss and its derivatives, in one pass."""
        measure = partial(_sums, scaling, self.offset, self.error_kind, coef)
        return Sums._make(self._total(measure))

    def leverage_sums(self, scaling: Scaling, coef: NDArray, hessian: NDArray) -> LeverageSums:
        """Return what Firth's method adds to them, in another."""
        measure = partial(
            _leverage_sums, scaling, self.offset, self.error_kind, coef, inverse(hessian)
        )
        return LeverageSums._make(self._total(measure))

    def fit_ridge(self, scaling: Scaling, start: NDArray, prior: Prior) -> tuple[NDArray, Measured]:
        """Return the coefficients of least loss and penalty, and the last pass's on the way."""
        latest: Any = None

        def at(coef: NDArray) -> Local:
            nonlocal latest
            sums = self.sums(scaling, coef)
            latest = Measured(coef, sums)
            return Local(sums.loss, sums.gradient, lambda: sums.hessian)

        def is_close(step: NDArray, hessian: NDArray) -> bool:
            return leaves_little_error(step, hessian + np.diag(prior.precision))

        coef = minimise(at, start, prior, is_close=is_close)
        return coef, latest

    def _total(self, measure: Callable) -> list:
        return [sum(parts) for parts in zip(*self.store.scan(measure, *self.vectors), strict=True)]


def leaves_little_error(step: NDArray, hessian: NDArray) -> bool:
    """Tell whether this Newton step ends within a small part of a standard error of the optimum."""
    errors = np.sqrt(inverse(hessian).diagonal())
    # A Newton step leaves an error of about its square; an inexact Hessian, a tenth of it.
    left = np.abs(step) * np.abs(step).clip(0.1, 1)
    return bool((left < _ERROR_LEFT * errors).all())


def _sums(
    scaling: Scaling,
    offset: Offset | None,
    error_kind: str,
    coef: NDArray,
    block: Block,
    y: NDArray,
    weight: NDArray,
    stands_for: NDArray,
    cluster: NDArray | None = None,
) -> Sums:
    if not weight.all():
        block, y, stands_for = (values[weight > 0] for values in (block, y, stands_for))
        cluster, weight = None if cluster is None else cluster[weight > 0], weight[weight > 0]
    X, coef = scaling.design.expand(block), scaling.to_users_units(coef)
    scores = X @ coef[:-1] + coef[-1] + offsets_of(offset, block)
    p = expit(scores)
    residual, drawn = weight * (p - y), np.flatnonzero(stands_for)
    terms = scaling.terms(X if len(drawn) == len(y) else X[drawn])
    sums = Sums(
        loss=log_loss(scores, y, weight),
        gradient=scaling.sums(residual @ X, residual.sum()),
        hessian=gram(terms, (stands_for * weight * p * (1 - p))[drawn]),
    )
    if cluster is not None:
        shape, rows = (_MOST_CLUSTERS, len(y)), np.arange(len(y) + 1)
        adder = sparse.csc_matrix((residual, cluster.astype(np.intp), rows), shape)
        totals = [sparse.csr_matrix(adder @ X), sparse.csr_matrix(adder.sum(axis=1))]
        return sums._replace(by_cluster=sparse.hstack(totals, "csr"))
    if error_kind == "robust":
        return sums._replace(gradient_products=gram(terms, (stands_for * residual**2)[drawn]))
    return sums


def _leverage_sums(
    scaling: Scaling,
    offset: Offset | None,
    error_kind: str,
    coef: NDArray,
    inverse_hessian: NDArray,
    block: Block,
    y: NDArray,
    weight: NDArray,
    stands_for: NDArray,
    cluster: NDArray | None = None,
) -> LeverageSums:
    weight = weight * stands_for
    if not weight.all():
        block, weight = block[weight > 0], weight[weight > 0]
    terms: Any = scaling(block)
    p = expit(terms @ coef + offsets_of(offset, block))
    variance = p * (1 - p)
    leverage = weight * variance * quadratic_forms(terms, inverse_hessian)
    squares = terms.power(2) if sparse.issparse(terms) else terms**2
    sums = LeverageSums((leverage * (p - 0.5)) @ terms, (leverage * variance) @ squares)
    if error_kind == "model-based":
        return sums
    return sums._replace(gradient_products=gram(terms, leverage * (0.5 - variance)))
