"""Move the members' mean to the optimum on all rows, and measure its uncertainty."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from rarebag._data import Block, dense
from rarebag._learners.linear.scaling import Scaling
from rarebag._learners.task import Task, known_log_odds
from rarebag._learners.training import Training
from rarebag._newton import Local, Prior, gram, inverse, log_loss, minimise

MOST_TERMS = 600
_CHEAP = 3e8  # rows times terms squared, up to which the Hessian takes every row
_MOST_CLUSTERS = 2**13  # clusters that are merged at random stay independent
_ERROR_LEFT = 0.15  # in standard errors


@dataclass
class Optimum:
    """Coefficients on the common scale, with their covariance."""

    coef: NDArray
    covariance: NDArray
    error_kind: str


def fit_whole_table(
    start: NDArray, prior: Prior, scaling: Scaling, task: Task, training: Training
) -> Optimum:
    """Take Newton steps with the exact gradient, and the Hessian of the working sample."""
    target, sample = training.plan.target, training.plan.sample
    n_rows = len(target.y)
    if n_rows * min(len(start), training.store.row_values * 3) ** 2 <= _CHEAP:
        stands_for = np.ones(n_rows, np.float32)
    else:
        stands_for = np.zeros(n_rows, np.float32)
        stands_for[sample.rows] = sample.weight / target.weight_of(sample.rows)
    everywhere = np.broadcast_to(np.float32(1), n_rows)
    weight = everywhere if target.weight is None else target.weight / task.unit
    is_sampled = task.weighted and "counts" not in task.findings.together
    vectors = [target.y, weight, stands_for]
    if target.groups is not None:
        vectors.append((target.groups % _MOST_CLUSTERS).astype(np.uint16))
    last: dict = {}

    def at(coef: NDArray) -> Local:
        measure = partial(_measure, scaling, task, scaling.to_users_units(coef), is_sampled)
        parts = training.store.scan(measure, *vectors)
        last.update({name: sum(part[name] for part in parts) for name in parts[0]})
        return Local(last["loss"], last["gradient"], lambda: last["hessian"])

    def is_close(step: NDArray, hessian: NDArray) -> bool:
        errors = np.sqrt(inverse(hessian + np.diag(prior.precision)).diagonal())
        # A Newton step leaves an error of about its square; an inexact Hessian, a tenth of it.
        left = np.abs(step) * np.abs(step).clip(0.1, 1)
        return bool((left < _ERROR_LEFT * errors).all())

    coef = minimise(at, start, prior, is_close=is_close)
    bread = inverse(last["hessian"] + np.diag(prior.precision))
    if target.groups is not None:
        totals = dense(last["by_cluster"])
        totals = scaling.sums(totals[:, :-1], totals[:, -1])[totals.any(axis=1)]
        totals -= totals.mean(axis=0)
        meat, kind = totals.T @ totals * len(totals) / max(len(totals) - 1, 1), "cluster-robust"
    elif is_sampled:
        meat, kind = last["spread"], "robust"
    else:
        return Optimum(coef, bread / task.unit, "model-based")
    return Optimum(coef, bread @ (meat + np.diag(prior.precision)) @ bread, kind)


def _measure(
    scaling: Scaling,
    task: Task,
    coef: NDArray,
    is_sampled: bool,
    block: Block,
    y: NDArray,
    weight: NDArray,
    stands_for: NDArray,
    cluster: NDArray | None = None,
) -> dict:
    if not weight.all():
        block, y, stands_for = (values[weight > 0] for values in (block, y, stands_for))
        cluster, weight = None if cluster is None else cluster[weight > 0], weight[weight > 0]
    X = scaling.design.expand(block)
    scores = X @ coef[:-1] + coef[-1] + known_log_odds(task.offset, block)
    p = expit(scores)
    residual, drawn = weight * (p - y), np.flatnonzero(stands_for)
    terms = scaling(block if len(drawn) == len(y) else block[drawn])
    found = {
        "loss": log_loss(scores, y, weight),
        "gradient": scaling.sums(residual @ X, residual.sum()),
        "hessian": gram(terms, (stands_for * weight * p * (1 - p))[drawn]),
    }
    if cluster is not None:
        shape, rows = (_MOST_CLUSTERS, len(y)), np.arange(len(y) + 1)
        adder = sparse.csc_matrix((residual, cluster.astype(np.intp), rows), shape)
        sums = [sparse.csr_matrix(adder @ X), sparse.csr_matrix(adder.sum(axis=1))]
        found["by_cluster"] = sparse.hstack(sums, "csr")
    elif is_sampled:
        found["spread"] = gram(terms, (stands_for * residual**2)[drawn])
    return found
