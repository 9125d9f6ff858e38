"""Calibrate the pool from the members' held-out scores."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rarebag._model.maps import fit_sigmoid, sigmoid_with_mean
from rarebag._prior import Sigmoid, weights_at_rate


def calibrate_pool(scores: NDArray, held_out: NDArray, y: NDArray, weight: NDArray) -> Sigmoid:
    """Fit a sigmoid to single members, and adapt it to their mean.

    `scores` and `held_out` have a row for each member. The pool has trained on every row, so it
    has no held-out scores of its own; but it is a member less that member's noise, and noise
    flattens a calibration slope by a known factor.
    """
    pool, rate = scores.mean(axis=0), np.average(y, weights=weight)
    if not held_out.any():  # too few events to judge a slope by
        return sigmoid_with_mean(1.0, pool, weight, rate)
    member, row = np.nonzero(held_out)
    # The folds that were held out need not have the table's rate, least of all with groups.
    held_weight = weights_at_rate(y[row], weight[row], rate)
    single = fit_sigmoid(scores[member, row], y[row], held_weight)
    p = expit(single(pool))
    focus = weight * p * (1 - p) + 1e-300
    spread = np.average((pool - np.average(pool, weights=focus)) ** 2, weights=focus)
    noise = np.average(scores.var(axis=0), weights=focus)
    gain = 1 + noise / max(spread, noise, 1e-12)
    level = np.average(expit(single(scores)).mean(axis=0), weights=weight)
    return sigmoid_with_mean(single.slope * gain, pool, weight, level)
