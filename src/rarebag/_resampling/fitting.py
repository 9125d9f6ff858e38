"""Fit a classifier on resampled rows, and find the curve that repairs its scores."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import clone

from rarebag._data import Outcomes, deal_folds, hold_out, most_folds, take_rows
from rarebag._learners.generic import fit_with, log_odds, resolution_of, seeded
from rarebag._learners.generic.cloning import final_step
from rarebag._metrics import as_counts, log_losses
from rarebag._model import CALIBRATORS
from rarebag._model.maps import fit_sigmoid, sigmoid_with_mean
from rarebag._plan import first_sample
from rarebag._prior import Sigmoid, prior_offset, weights_at_rate
from rarebag._resampling.samplers import resample

_CHECK_FOLDS, _CHECK_ROWS = 5, 50_000
_FEWEST_TO_CHECK, _EVENTS_PER_TERM = 20, 10


class Draw(NamedTuple):
    """A classifier, and the resampled rows that it was fitted on."""

    estimator: Any
    resolution: int
    sampler: Any
    rows: NDArray  # -1 where the sampler made one up
    offset: float  # what resampling added to the log-odds, if it was uniform

    def scores(self, X: Any) -> NDArray:
        """Return the uncorrected log-odds."""
        return log_odds(self.estimator, X, self.resolution)


@dataclass
class Draws:
    """Fits clones of one classifier behind one sampler, on any part of a table."""

    estimator: Any
    sampler: Any
    X: Any
    outcomes: Outcomes
    rng: np.random.RandomState

    def __post_init__(self) -> None:
        self.target = self.outcomes.target()
        self.row_weight = self.target.weight_of(np.arange(len(self.target.y)))

    def fit(self, train: NDArray | None = None) -> Draw:
        """Resample some rows, or else all that count, and fit a clone on them."""
        target, row_weight, classes = self.target, self.row_weight, self.outcomes.classes
        train = np.flatnonzero(row_weight) if train is None else train
        X = self.X if len(train) == len(row_weight) else take_rows(self.X, train)
        sample = resample(sampler := clone(self.sampler), X, classes[self.outcomes.codes[train]])
        made_up, is_second = sample.rows < 0, sample.y == classes[1]
        if is_second.all() or not is_second.any():
            raise ValueError(f"{type(sampler).__name__} left one class only. Use a milder sampler.")
        rows = np.where(made_up, -1, train[sample.rows])
        class_mean = [row_weight[train][target.y[train] == side].mean() for side in (False, True)]
        weight = np.where(made_up, np.take(class_mean, is_second), row_weight[rows])
        estimator = fit_with(
            seeded(self.estimator, self.rng),
            *(sample.X, sample.y, None if target.weight is None else weight),
            None if made_up.any() or target.groups is None else target.groups[rows],
        )
        offset = prior_offset(np.average(is_second, weights=weight), target.rate)
        return Draw(estimator, resolution_of(estimator, sample.X), sampler, rows, offset)

    def with_holdout(self, method: str) -> tuple[Draw, Any]:
        """Fit on three quarters of the rows, and fit a curve on the rest."""
        train, held = hold_out(self.target, 4, self._generator())
        draw, y = self.fit(train), self.target.y[held]
        # The curve must stand for the rate of all rows, which is not quite the holdout's.
        weight = weights_at_rate(y, self.row_weight[held], self.target.rate)
        return draw, CALIBRATORS[method](draw.scores(take_rows(self.X, held)), y, weight)

    def with_checked_prior(self) -> tuple[Draw, Sigmoid, str]:
        """Fit on all rows. Keep the closed form unless cross-validation shows it to be wrong."""
        draw, target = self.fit(), self.target
        closed_form = Sigmoid(1.0, -draw.offset)
        coef = getattr(final_step(draw.estimator)[0], "coef_", None)
        cannot_overfit = coef is not None and target.n_events >= _EVENTS_PER_TERM * np.size(coef)
        if cannot_overfit or target.n_events < _FEWEST_TO_CHECK:
            return draw, closed_form, "prior"
        if (n_folds := min(_CHECK_FOLDS, most_folds(target))) < 2:
            raise ValueError(
                "groups leave no rows to check the correction on, which needs each class in at "
                "least 2 groups. Use finer groups, or correction='prior'."
            )
        rng = self._generator()
        fold = deal_folds(target, n_folds, rng)
        rows, y, weight = first_sample(target, _CHECK_ROWS, rng)
        scores = np.empty(len(rows))
        for k in range(n_folds):
            other = self.fit(np.flatnonzero((fold != k) & (self.row_weight > 0)))
            if (held := fold[rows] == k).any():
                scores[held] = other.scores(take_rows(self.X, rows[held])) - other.offset
        platt = fit_sigmoid(scores, y, weight)
        if _is_good_enough(scores, platt, y, weight):
            return draw, closed_form, "prior"
        # The draw itself has met few of the majority rows, so they show its level on new rows.
        is_new = target.majority[rows] & ~np.isin(rows, draw.rows)
        if np.count_nonzero(is_new) > np.count_nonzero(target.majority[rows]) / 2:
            own = draw.scores(take_rows(self.X, rows[is_new])) - draw.offset
            sign = target.sign
            level = np.average(expit(sign * platt(scores[is_new])), weights=weight[is_new])
            level = float(np.clip(level, 1e-12, 1 - 1e-12))
            platt = sigmoid_with_mean(
                platt.slope, own, weight[is_new], level if sign > 0 else 1 - level
            )
        return draw, Sigmoid(platt.slope, platt(-draw.offset)), "sigmoid"

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(self.rng.randint(2**31 - 1))


def _is_good_enough(scores: NDArray, platt: Sigmoid, y: NDArray, weight: NDArray) -> bool:
    """Tell whether held-out log-odds are about right as they are, in level and in loss."""
    counts = as_counts(y, weight)
    gain = counts @ (log_losses(y, expit(scores)) - log_losses(y, expit(platt(scores))))
    sign = 1 if counts @ y < counts @ ~y else -1
    level = (counts @ expit(sign * scores)) / (counts @ (y == (sign > 0)))
    return bool(gain < 3 and abs(np.log(level)) < 0.05)
