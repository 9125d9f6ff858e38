"""Ridge logistic regression by Newton's method.

scikit-learn's solvers stop on the mean gradient, which is tiny from the start where events are
rare, and its conjugate gradients crawl on overlapping categories.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, logit

from rarebag._data import Block

_TOLERANCE = 1e-2  # twice the loss still to gain, in events; sampling noise is 1 a coefficient
_MAX_GUESSED_COLUMNS, _GUESS_ROWS = 1000, 2000
_HESSIAN_ROWS = 2**14


def fit_ridge(X: Block, y: NDArray, weight: NDArray, exact: bool) -> tuple[NDArray, NDArray | None]:
    """Return the coefficients, the intercept last, under a standard normal prior on the others.

    With `exact`, `X` is dense and narrow, and the Hessian is formed and returned too.
    """
    ones, sign = np.ones((len(y), 1)), np.where(y, -1.0, 1.0)
    X = sparse.hstack([X, sparse.csr_matrix(ones)], "csr") if sparse.issparse(X) else np.c_[X, ones]
    prior, coef = np.ones(X.shape[1]), np.zeros(X.shape[1])
    prior[-1], coef[-1] = 1e-9, logit(np.average(y, weights=weight))

    def loss(scores: NDArray, coef: NDArray) -> float:
        softplus = np.maximum(sign * scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        return weight @ softplus + prior @ coef**2 / 2

    scores, hessian = X @ coef, None
    best = loss(scores, coef)
    for _ in range(100):
        p = expit(scores)
        gradient, curve = (weight * (p - y)) @ X + prior * coef, weight * p * (1 - p)
        if exact:
            hessian = np.diag(prior)
            for start in range(0, len(y), _HESSIAN_ROWS):  # in blocks, to spare a copy of X
                rows = slice(start, start + _HESSIAN_ROWS)
                rooted = X[rows] * np.sqrt(curve[rows])[:, None]
                hessian += rooted.T @ rooted
            step = solve(hessian, gradient)
        else:
            step = _rough_step(X, curve, prior, gradient)
        change, size = X @ step, 1.0
        while (trial := loss(scores - size * change, coef - size * step)) > best and size > 1e-12:
            size /= 2
        scores, coef, best = scores - size * change, coef - size * step, trial
        if step @ gradient < _TOLERANCE or size <= 1e-12:
            break
    return coef, hessian


def solve(hessian: NDArray, gradient: NDArray) -> NDArray:
    """Return the Newton step, even where rounding has left the Hessian singular."""
    return np.linalg.solve(hessian + np.diag(1e-12 * hessian.diagonal()), gradient)


def _rough_step(X: Block, curve: NDArray, prior: NDArray, gradient: NDArray) -> NDArray:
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
        ridge = np.full(width, 1 + total[-1] / count)
        factor = cho_factor(picked.T @ picked * (total[-1] / count) + np.diag(ridge))
        guess = operator(partial(cho_solve, factor, check_finite=False))
    hessian = operator(lambda v: transposed @ (curve * (X @ v)) + prior * v)
    return cg(hessian, gradient, rtol=0.1, maxiter=200, M=guess)[0]
