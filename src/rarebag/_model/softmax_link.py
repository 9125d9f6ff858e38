"""The link of more than two classes: a softmax over a pool for each."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, log_softmax, logit, softmax

from rarebag._data import Outcomes, class_rates
from rarebag._learners import Pool
from rarebag._model.link import require_events
from rarebag._newton import Local, Prior, minimise

# Where two classes compete, each one's log-odds are the other's negated, and a slope of one half
# gives their difference back. Nearly separable classes hold too few errors to show it, so trees
# are kept near that.
_TREE_SLOPE, _TREE_SLOPE_SD = 0.6, 0.15
_SLOPE_SD, _INTERCEPT_SD = 0.5, 10.0
_LEAST_SLOPE, _LEAST_FENCE = 1e-3, 25.0
# A separable class's mean hardly follows its intercept, which must not run off after it. So a mean
# may miss by this share for each unit that its intercept moves.
_RESTRAINT = 0.05
_NEVER_CERTAIN = np.finfo(float).tiny, np.nextafter(1.0, 0)
_MOST_MIXED = 24  # classes; the cost grows with their fourth power
_MOST_ROWS = 20_000  # with the classes' own, in a fit


@dataclass(frozen=True, eq=False)
class SoftmaxLink:
    """The classes' logits are ``matrix @ scores + intercepts + shift``."""

    matrix: NDArray
    intercepts: NDArray
    rates: NDArray  # of the classes, in the rows that this stands for
    shift: NDArray  # from those rates to the prevalence
    of_logs: bool = False  # scores become log probabilities first, which no export could follow

    @classmethod
    def before_fit(cls, pool: Pool, rates: NDArray) -> Self:
        """Return a first guess for pools of this kind, which gives an average row the rates."""
        zeros = np.zeros(len(rates))
        if not pool.reads_table:
            return cls(np.eye(len(rates)), zeros, rates, zeros, of_logs=True)
        slopes = 1 - rates if pool.mixes else zeros + _TREE_SLOPE  # the tangent of log p
        return cls(np.diag(slopes), np.log(rates) - slopes * logit(rates), rates, zeros)

    def fitted(
        self, scores: NDArray, offsets: NDArray, outcomes: Outcomes, pool: Pool, *, mixes: bool
    ) -> Self:
        """Calibrate on held-out rows, so that each class's mean probability is its rate.

        The matrix stays near this one, and diagonal unless the classes' scores may be mixed.
        """
        rates, codes, size = self.rates, outcomes.codes, len(self.rates)
        weight = np.ones(len(scores)) if outcomes.weight is None else outcomes.weight
        totals = np.bincount(codes, weight, size)
        weight = weight * (rates / np.where(totals > 0, totals, 1))[codes]
        rarest = codes == np.where(totals > 0, rates, 1).argmin()
        weight /= weight[rarest & (weight > 0)].mean()  # the prior counts in rows
        rows, weight = telling_rows(self(scores) + offsets, codes, weight)
        scores, offsets, truth = scores[rows], offsets[rows], np.eye(size)[codes[rows]]
        inputs = self._inputs(scores)
        centre = (weight @ (truth * inputs)) / (weight @ truth).clip(1e-300)
        fenced = _fenced(inputs)
        are_trees = not (pool.mixes or self.of_logs)
        spread = np.full((size, size + 1), _INTERCEPT_SD)
        free = np.eye(size, dtype=bool) | (mixes and size <= _MOST_MIXED)
        spread[:, :-1] = free * (_TREE_SLOPE_SD if are_trees else _SLOPE_SD)
        logits = fenced @ self.matrix.T + self.intercepts + offsets
        terms = np.column_stack([fenced - centre, np.ones(len(scores))])
        change = _fit_change(logits, terms, truth, weight, spread)
        matrix = self.matrix + change[:, :-1]
        np.fill_diagonal(matrix, np.maximum(matrix.diagonal(), _LEAST_SLOPE))
        shift = change[:, -1] - (matrix - self.matrix) @ centre
        fitted = replace(self, matrix=matrix, intercepts=self.intercepts + shift)
        return fitted.with_means(scores, offsets, weight, rates)

    def with_means(
        self, scores: NDArray, offsets: NDArray, weight: NDArray, means: NDArray
    ) -> Self:
        """Move the intercepts until the classes have these mean probabilities."""
        sizes = 100 * means.clip(1e-12) / means.clip(1e-12).min()  # the solver counts in rows
        weight = weight * sizes.sum() / weight.sum()
        ones, spread = np.ones((len(scores), 1)), (_RESTRAINT * sizes[:, None]) ** -0.5
        change = _fit_change(self(scores) + offsets, ones, ones * means, weight, spread)
        return replace(self, intercepts=self.intercepts + change[:, 0])

    def __call__(self, scores: NDArray) -> NDArray:
        return self._inputs(scores) @ self.matrix.T + (self.intercepts + self.shift)

    def stack(self, by_pool: list, axis: int = -1) -> Any:
        if len({own.shape for own in by_pool}) > 1:
            raise ValueError("The classes have different numbers of members. Use estimators_.")
        return np.stack(by_pool, axis)

    def by_class(self, by_pool: list) -> Any:
        return by_pool

    def toward(self, event: int) -> NDArray:
        return np.eye(len(self.rates))[event]

    def contrast(self, log_odds: NDArray, event: int) -> NDArray:
        toward = self.toward(event)
        return toward - softmax(np.where(toward, -np.inf, log_odds), axis=1)

    def logits(self, log_odds: NDArray) -> NDArray:
        return log_odds.copy()

    def probabilities(self, log_odds: NDArray) -> NDArray:
        return softmax(log_odds, axis=1).clip(*_NEVER_CERTAIN)

    def risk(self, log_odds: NDArray, event: int) -> NDArray:
        return self.probabilities(log_odds)[:, event]

    def refitted(
        self, method: str, scores: NDArray, offsets: NDArray | None, outcomes: Outcomes, pool: Pool
    ) -> Self:
        if method != "sigmoid":
            raise ValueError(
                f"With more than two classes, method must be 'sigmoid', got {method!r}."
            )
        outcomes.require_every_class()
        require_events(outcomes.target(int(outcomes.rates.argmax())))
        offsets = np.zeros_like(scores) if offsets is None else offsets
        is_mixed = bool(np.count_nonzero(self.matrix) > len(self.matrix))
        start = self.before_fit(pool, outcomes.rates)
        return start.fitted(scores, offsets, outcomes, pool, mixes=is_mixed)

    def at_prevalence(self, prevalence: Any, classes: NDArray, pos_label: Any = None) -> Self:
        rates = class_rates(prevalence, classes, self.rates, pos_label)
        return replace(self, shift=np.log(rates / self.rates))

    @property
    def rates_in_use(self) -> NDArray:
        return self.rates * np.exp(self.shift)

    def linear_form(self, purpose: str) -> tuple[NDArray, NDArray]:
        return self.matrix, self.intercepts + self.shift

    def _inputs(self, scores: NDArray) -> NDArray:
        return log_expit(scores) if self.of_logs else scores


def _fenced(scores: NDArray) -> NDArray:
    """Pull in rows far beyond the bulk: one wrong one would flatten the whole matrix."""
    size = np.abs(scores).max(axis=1, keepdims=True)
    fence = max(_LEAST_FENCE, 2 * np.median(size))
    return scores * (fence / np.maximum(size, fence))


def _fit_change(
    logits: NDArray, terms: NDArray, truth: NDArray, weight: NDArray, spread: NDArray
) -> NDArray:
    """Return how much of each term to add to each class's logit, under normal priors.

    `spread` has their standard deviations by class and term, and zero where nothing is added.
    """
    free = spread > 0
    of_class, of_term = np.nonzero(free)
    own_terms, change = terms[:, of_term], np.zeros(free.shape)

    def at(coef: NDArray) -> Local:
        change[free] = coef
        logs = log_softmax(logits + terms @ change.T, axis=1)
        p = np.exp(logs)

        def hessian() -> NDArray:
            pulls = p[:, of_class] * own_terms
            weighted = pulls.T * weight
            within = (weighted @ terms)[:, of_term] * (of_class == of_class[:, None])
            return within - weighted @ pulls

        gradient = ((p - truth).T * weight) @ terms
        return Local(-weight @ np.sum(logs * truth, axis=1), gradient[free], hessian)

    zeros = np.zeros(len(of_term))
    change[free] = minimise(at, zeros, Prior(spread[free] ** -2.0, zeros))
    return change


def telling_rows(logits: NDArray, codes: NDArray, weight: NDArray) -> tuple[NDArray, NDArray]:
    """Draw rows by how surprising their class is, and return them with their weights."""
    doubt = 1 - softmax(logits, axis=1)[np.arange(len(codes)), codes]
    sizes = np.bincount(codes, weight > 0)
    chance = np.sqrt(doubt) + 1e-3
    chance *= (_MOST_ROWS / len(sizes) / np.bincount(codes, chance).clip(1e-300))[codes]
    chance = np.where(sizes[codes] <= _MOST_ROWS / len(sizes), 1, np.minimum(chance, 1)) * (
        weight > 0
    )
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
    drawn = weight[rows] / chance[rows]
    # A few heavy rows make a class's total noisy, and a separable class's intercept would chase it.
    totals = np.bincount(codes, weight) / np.bincount(codes[rows], drawn, len(sizes)).clip(1e-300)
    return rows, drawn * totals[codes[rows]]
