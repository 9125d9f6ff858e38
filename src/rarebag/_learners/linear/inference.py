"""Estimates of the true coefficients, and their covariance.

The ridge penalty that predicts best shrinks coefficients by more than their standard errors, so
these come from a fit of their own. Firth's penalty (1993) removes the leading bias of maximum
likelihood, and keeps a level without events finite.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._data import dense
from rarebag._learners.linear.scaling import Scaling
from rarebag._learners.linear.whole_table import Measured, Sums, WholeTable, leaves_little_error
from rarebag._newton import FLAT, Local, Prior, inverse, minimise

_ALIASED = 1e-8  # the share of a term's sum of squares that earlier terms leave unexplained
_SLIGHT_BIAS = 0.2  # in standard errors; it costs a 95% interval half a point of coverage
_SMALL_STEP = 0.15  # in log-odds; the errors, measured before the last step, are then right to 8%
# Every fit pays for Firth's, which can take hundreds of passes with separable or collinear levels.
_FEWEST_PASSES, _MOST_WORK = 6, 2 * 10**9  # rows times terms squared; about a second
_LONGEST_STEP = 3.0  # in log-odds, for one level


class _UnsettledError(Exception):
    """Firth's fit has used up its passes over the rows."""


class Inference(NamedTuple):
    """The design's coefficients and then the intercept, in the user's units."""

    method: str
    coef: NDArray
    covariance: NDArray
    fixed: list[int]  # the terms that a monotonic constraint holds at zero
    n_clusters: int


def infer(
    table: WholeTable,
    scaling: Scaling,
    ridge: NDArray,
    last_pass: Measured,
    *,
    signs: NDArray,
    is_penalised: bool,
    n_events: float,
    rows_per_unit: float,
    usual: NDArray,
) -> Inference | None:
    """Return the estimates, starting from the `ridge` fit and its last pass over the rows.

    A unit of weight counts as `rows_per_unit` observations. `usual` has the terms' means.
    Where Firth's fit takes too long, a fit that is hardly penalised stands as it is, and a
    penalised one has no estimates.
    """
    kept = _identified(last_pass.sums.hessian, scaling, usual)
    scaling, sums, signs = scaling.only(kept[:-1]), last_pass.sums.only(kept), signs[kept]
    projection = inverse(sums.hessian) @ last_pass.sums.hessian[kept]

    def reduced(coef: NDArray) -> NDArray:  # the same scores, without the terms that others imply
        return np.where((signs != 0) & (coef[kept] == 0), 0.0, projection @ coef)

    method, coef, added = "maximum likelihood", reduced(ridge), 0.0
    passes = _MOST_WORK // (len(table.vectors[0]) * len(kept) ** 2)
    has_bias = not _has_little_bias(sums.hessian * rows_per_unit, n_events)
    if is_penalised or (has_bias and passes >= _FEWEST_PASSES):
        start, passes = Measured(reduced(last_pass.coef), sums), max(passes, _FEWEST_PASSES)
        with suppress(_UnsettledError):
            coef, sums, added = _fit_firth(table, scaling, start, signs, 1 / rows_per_unit, passes)
            method = "Firth"
    if is_penalised and method != "Firth":
        return None
    if table.error_kind == "model-based":
        # Firth's fit expects half an event more for each term, which overstates the information.
        excess = len(kept) / (2 * n_events) if method == "Firth" else 0.0
        covariance, n_clusters = inverse(sums.hessian * rows_per_unit) * (1 + excess), 0
    else:
        covariance, n_clusters = _sandwich(scaling, sums, added, n_events, rows_per_unit)
    in_units = scaling.to_users_units
    return Inference(
        method=method,
        coef=in_units(coef),
        covariance=in_units(in_units(covariance).T),
        fixed=scaling.fitted[((signs != 0) & (coef == 0))[:-1]].tolist(),
        n_clusters=n_clusters,
    )


def _identified(hessian: NDArray, scaling: Scaling, usual: NDArray) -> NDArray:
    """Return the terms that no earlier ones imply, and the intercept.

    A category's commonest level comes last, so that it is the one to go.
    """
    design, fitted = scaling.design, scaling.fitted
    is_level = design.n_levels[design.sources[fitted]] > 0
    order = np.lexsort((usual[fitted] * is_level, design.sources[fitted] * is_level, is_level))
    order = np.append(len(fitted), order)
    sizes = np.sqrt(hessian.diagonal()).clip(1e-150)
    correlations = (hessian / sizes / sizes[:, None])[np.ix_(order, order)]
    left = np.linalg.cholesky(correlations + _ALIASED / 1000 * np.eye(len(order))).diagonal() ** 2
    return np.sort(order[left > _ALIASED])


def _has_little_bias(hessian: NDArray, n_events: float) -> bool:
    """Tell whether maximum likelihood will do.

    It is off by half its variance for a flag, and by half the terms per event for the intercept.
    """
    errors = np.sqrt(inverse(hessian).diagonal())
    return max(errors[:-1].max(initial=0), len(errors) / np.sqrt(n_events)) / 2 < _SLIGHT_BIAS


def _fit_firth(
    table: WholeTable,
    scaling: Scaling,
    start: Measured,
    signs: NDArray,
    strength: float,
    passes_left: int,
) -> tuple[NDArray, Sums, Any]:
    """Return the coefficients, the sums there, and the added rows' gradient products."""
    is_indicator = np.append(scaling.fitted >= len(scaling.design.numeric), False)
    latest: Any = None

    def at(coef: NDArray) -> Local:
        nonlocal latest, passes_left
        if (passes_left := passes_left - 1) < 0:
            raise _UnsettledError
        sums = start.sums if np.array_equal(coef, start.coef) else table.sums(scaling, coef)
        sign, log_determinant = np.linalg.slogdet(sums.hessian)
        if latest is not None and sign <= 0:  # a step so long that a term's rows are all certain
            return Local(np.inf, sums.gradient, lambda: sums.hessian)
        added = table.leverage_sums(scaling, coef, sums.hessian)
        latest = sums, strength**2 * added.gradient_products
        gradient = sums.gradient + strength * added.gradient
        # A rare level has little curvature, and a free step would overshoot by far. The damping
        # fades with the gradient. Numbers get none: it would stall those that are correlated.
        diagonal = strength * added.hessian_diagonal + np.abs(gradient) / _LONGEST_STEP
        loss = sums.loss - strength * log_determinant / 2
        return Local(loss, gradient, lambda: sums.hessian + np.diag(is_indicator * diagonal))

    def is_close(step: NDArray, hessian: NDArray) -> bool:
        return np.abs(step).max() < _SMALL_STEP and leaves_little_error(step, hessian / strength)

    prior = Prior(np.full(len(signs), FLAT), signs)
    coef = minimise(at, start.coef, prior, tolerance=1e-2 * strength, is_close=is_close)
    sums, added_products = latest
    return coef, sums, added_products


def _sandwich(
    scaling: Scaling, sums: Sums, added: Any, n_events: float, rows_per_unit: float
) -> tuple[NDArray, int]:
    """Return the robust covariance, and the number of groups that it rests on, if any."""
    bread = inverse(sums.hessian)
    n_terms, n_clusters, n_independent = len(bread), 0, n_events
    if not sparse.issparse(sums.by_cluster):
        meat = sums.gradient_products + added
    else:
        totals = dense(sums.by_cluster)
        totals = scaling.sums(totals[:, :-1], totals[:, -1])[totals.any(axis=1)]
        totals -= totals.mean(axis=0)
        n_clusters, n_independent = len(totals), min(len(totals), n_independent)
        meat = totals.T @ totals * n_clusters / max(n_clusters - 1, 1) + added
    # The sandwich is too small with few groups or few events. As Morel, Bokossa and Neerchal (2003)
    # do for groups, add a share of the model-based covariance, times the mean design effect.
    share = min(0.5, n_terms / max(n_independent - n_terms, 1))
    design_effect = max(1 / rows_per_unit, np.trace(bread @ meat) / n_terms)
    return bread @ meat @ bread + share * design_effect * bread, n_clusters
