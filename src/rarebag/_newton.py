"""Ridge logistic regression by Newton's method.

scikit-learn's solvers stop on the mean gradient, which is tiny from the start where events are
rare, and its conjugate gradients crawl on overlapping categories.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import entr, expit, logit

from rarebag._prior import Sigmoid

_TOLERANCE = 1e-2  # twice the loss still to gain, in events; sampling noise is 1 a coefficient
_MAX_GUESSED_COLUMNS, _GUESS_ROWS = 1000, 2000
_HESSIAN_ROWS = 2**14
FLAT = 1e-9  # a precision that only keeps the Hessian invertible


class Prior(NamedTuple):
    """By coefficient: the precision of a normal prior around zero, and any sign it must have."""

    precision: NDArray
    signs: NDArray


class Local(NamedTuple):
    """The log loss around some coefficients. The Hessian is a matrix, or else ``(X, curve)``."""

    loss: float
    gradient: NDArray
    hessian: Callable[[], Any]


def with_ones(X: Any) -> Any:
    """Append the intercept's column."""
    ones = np.ones((X.shape[0], 1))
    return (
        sparse.hstack([X, sparse.csr_matrix(ones)], "csr") if sparse.issparse(X) else np.c_[X, ones]
    )


def log_loss(scores: NDArray, y: NDArray, weight: NDArray) -> float:
    """Return the weighted sum of the rows' log losses."""
    return weight @ (
        np.maximum(np.where(y, -scores, scores), 0) + np.log1p(np.exp(-np.abs(scores)))
    )


def gram(X: Any, weight: NDArray) -> NDArray:
    """Return the weighted sum of the rows' outer products."""
    total = np.zeros((X.shape[1], X.shape[1]))
    for start in range(0, len(weight), _HESSIAN_ROWS):  # in blocks, to spare a copy of X
        rows = slice(start, start + _HESSIAN_ROWS)
        roots = np.sqrt(weight[rows])
        rooted = sparse.diags(roots) @ X[rows] if sparse.issparse(X) else X[rows] * roots[:, None]
        product = rooted.T @ rooted
        total += product.toarray() if sparse.issparse(product) else product
    return total


def quadratic_forms(X: Any, matrix: NDArray) -> NDArray:
    """Return ``x @ matrix @ x`` for each row."""
    forms = np.empty(X.shape[0])
    for start in range(0, len(forms), _HESSIAN_ROWS):
        rows = X[start : start + _HESSIAN_ROWS]
        products = rows.multiply(rows @ matrix) if sparse.issparse(X) else rows * (rows @ matrix)
        forms[start : start + _HESSIAN_ROWS] = np.ravel(products.sum(axis=1))
    return forms


def in_memory(X: Any, y: NDArray, weight: NDArray, offset: NDArray, *, exact: bool) -> Callable:
    """Return the function from coefficients to the `Local` loss of these rows.

    Unless `exact`, the Hessian is never formed, which suits many sparse columns.
    """

    def at(coef: NDArray) -> Local:
        scores = X @ coef + offset
        p = expit(scores)
        curve = weight * p * (1 - p)
        hessian = partial(gram, X, curve) if exact else lambda: (X, curve)
        return Local(log_loss(scores, y, weight), (weight * (p - y)) @ X, hessian)

    return at


def minimise(
    at: Callable[[NDArray], Local],
    coef: NDArray,
    prior: Prior,
    *,
    tolerance: float = _TOLERANCE,
    is_close: Callable | None = None,
) -> NDArray:
    """Return the coefficients of least loss and penalty, starting from `coef`.

    The last step is taken on trust, once twice its gain is under `tolerance`, or
    ``is_close(step, hessian)``.
    """

    def feasible(coef: NDArray) -> NDArray:
        return np.where(prior.signs * coef < 0, 0.0, coef)

    def total(local: Local, coef: NDArray) -> float:
        return local.loss + prior.precision @ coef**2 / 2

    local = at(coef := feasible(coef))
    for _ in range(100):
        gradient, hessian = local.gradient + prior.precision * coef, local.hessian()
        free = ~((coef == 0) & (prior.signs * gradient > 0))
        while True:  # a coefficient on its bound stays there if the step would push it over
            step = _step(hessian, prior.precision, gradient, free)
            if not (pinned := free & (coef == 0) & (prior.signs * step > 0)).any():
                break
            free &= ~pinned
        if step @ gradient < tolerance or (is_close and is_close(step, hessian)):
            return feasible(coef - step)
        best, size = total(local, coef), 1.0
        while total(local := at(trial := feasible(coef - size * step)), trial) > best:
            if (size := size / 4) < 1e-9:
                return coef
        coef = trial
    return coef


def fit_on_scores(
    scores: NDArray,
    y: NDArray,
    weight: NDArray,
    *,
    offset: NDArray | float = 0.0,
    slope_precision: float = FLAT,
) -> Sigmoid:
    """Regress `y` on the scores, with a normal prior of this precision on a slope of 1."""
    centre = np.average(scores, weights=weight)
    centred = np.asarray(scores, np.float64) - centre
    terms = np.array([centred, np.ones(len(y))]).T
    # With the scores in the offset, the prior is around zero: the coefficient is the slope less 1.
    at = in_memory(terms, y, weight, centred + offset, exact=True)
    prior = Prior(precision=np.array([slope_precision, FLAT]), signs=np.zeros(2))
    # Scores that are about right converge from the identity in a step or two, and others from a
    # constant.
    identity = np.array([0.0, centre])
    rate = np.average(y, weights=weight)
    constant = np.array([-1.0, logit(rate) - np.mean(offset)])
    constant_loss = weight.sum() * (entr(rate) + entr(1 - rate))
    is_near = log_loss(scores + offset, y, weight) < constant_loss + slope_precision / 2
    change, level = minimise(at, identity if is_near else constant, prior, tolerance=1e-7)
    return Sigmoid(slope=float(1 + change), intercept=float(level - (1 + change) * centre))


def inverse(hessian: NDArray) -> NDArray:
    """Invert a Hessian, even where rounding has left it singular."""
    return np.linalg.inv(hessian + np.diag(1e-12 * hessian.diagonal()))


def _step(hessian: Any, precision: NDArray, gradient: NDArray, free: NDArray) -> NDArray:
    step = np.zeros_like(gradient)
    if isinstance(hessian, np.ndarray):
        matrix = (hessian + np.diag(precision + 1e-12 * hessian.diagonal()))[np.ix_(free, free)]
        step[free] = np.linalg.solve(matrix, gradient[free])
    else:
        X, curve = hessian
        step[free] = _rough_step(
            X if free.all() else X[:, free], curve, precision[free], gradient[free]
        )
    return step


def _rough_step(X: Any, curve: NDArray, prior: NDArray, gradient: NDArray) -> NDArray:
    """Return nearly the Newton step, by conjugate gradients."""
    from scipy.linalg import cho_factor, cho_solve
    from scipy.sparse.linalg import LinearOperator, cg

    width, transposed, guess = len(prior), X.T, None
    operator = partial(LinearOperator, (width, width), dtype=np.float64)
    if width <= _MAX_GUESSED_COLUMNS:
        # Categories overlap heavily, which stalls the iteration. The Hessian of a few rows, picked
        # in proportion to their curvature, undoes most of that.
        total, count = np.cumsum(curve), _GUESS_ROWS
        picked = X[np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)]
        picked = picked.toarray() if sparse.issparse(picked) else picked
        ridge = np.maximum(prior, 1) + total[-1] / count
        factor = cho_factor(picked.T @ picked * (total[-1] / count) + np.diag(ridge))
        guess = operator(partial(cho_solve, factor, check_finite=False))
    hessian = operator(lambda v: transposed @ (curve * (X @ v)) + prior * v)
    return cg(hessian, gradient, rtol=0.1, maxiter=200, M=guess)[0]
