"""A pool for each of several classes, and the softmax that joins them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, log_softmax, logit, softmax

from rarebag._data import Outcomes, class_rates
from rarebag._learners import Pool
from rarebag._newton import Local, Prior, minimise

_PRIOR_SD = 0.5  # of each entry of the matrix
_INTERCEPT_SD = 10.0
_LEAST_SLOPE, _LEAST_FENCE = 1e-3, 25.0
_MOST_MIXED = 24  # classes; the cost grows with their fourth power
_MOST_ROWS = 20_000  # with the classes' own, in a fit


@dataclass(eq=False)
class ClassPools:
    """Scores with a column for each class."""

    pools: list[Pool]

    @property
    def reads_table(self) -> bool:
        """As for a single pool."""
        return self.pools[0].reads_table

    def score(self, block: Any) -> NDArray:
        """Return the scores, with shape (rows, classes)."""
        return self.as_logs(np.column_stack([pool.score(block) for pool in self.pools]))

    def as_logs(self, scores: NDArray) -> NDArray:
        """Turn log-odds into log probabilities, where no export needs them to stay a sum."""
        return scores if self.reads_table else log_expit(scores)

    def member_scores(self, block: Any) -> NDArray:
        """Return the members' scores, with shape (classes, members, rows)."""
        if len({len(pool.offsets) for pool in self.pools}) > 1:
            raise ValueError("The classes have different numbers of members. Use estimators_.")
        return self.as_logs(np.array([pool.member_scores(block) for pool in self.pools]))

    def importances(self) -> NDArray:
        """Return the mean of each class's shares."""
        return np.mean([own / (own.sum() or 1) for own in (p.importances() for p in self.pools)], 0)


@dataclass(frozen=True, eq=False)
class Softmax:
    """The classes' logits are ``matrix @ scores + intercepts + shift``."""

    matrix: NDArray
    intercepts: NDArray
    rates: NDArray  # of the classes, in the rows that this stands for
    shift: NDArray  # from those rates to the prevalence

    @classmethod
    def unfitted(cls, rates: NDArray, of_log_odds: bool) -> Self:
        """Return the softmax of log probabilities, or of their tangents in the log-odds."""
        slopes = 1 - rates if of_log_odds else np.ones(len(rates))
        intercepts = (np.log(rates) - slopes * logit(rates)) * of_log_odds
        return cls(np.diag(slopes), intercepts, rates, np.zeros(len(rates)))

    def fitted(self, scores: NDArray, known: NDArray, outcomes: Outcomes, mixes: bool) -> Self:
        """Calibrate on held-out rows, so that each class's mean probability is its rate.

        The matrix stays near this one, and diagonal unless the classes' scores may be mixed.
        """
        rates = self.rates
        weight = np.ones(len(scores)) if outcomes.weight is None else outcomes.weight
        codes, size = outcomes.codes, len(rates)
        masses = np.bincount(codes, weight, size)
        weight = weight * (rates / np.where(masses > 0, masses, 1))[codes]
        rarest = codes == np.where(masses > 0, rates, 1).argmin()
        weight /= weight[rarest & (weight > 0)].mean()  # the prior counts in rows
        rows, weight = telling_rows(self(scores) + known, codes, weight)
        scores, known, truth = scores[rows], known[rows], np.eye(size)[codes[rows]]
        free = np.eye(size, dtype=bool) | (mixes and size <= _MOST_MIXED)
        centre = truth.T @ (weight[:, None] * scores) / (weight @ truth).clip(1e-300)[:, None]
        centre = centre.diagonal()
        fenced = _fenced(scores)
        terms = np.column_stack([fenced - centre, np.ones(len(scores))])
        change = _fit_change(self(fenced) + known, terms, truth, weight, np.c_[free, [True] * size])
        matrix = self.matrix + change[:, :-1]
        np.fill_diagonal(matrix, np.maximum(matrix.diagonal(), _LEAST_SLOPE))
        shift = change[:, -1] - (matrix - self.matrix) @ centre
        fitted = replace(self, matrix=matrix, intercepts=self.intercepts + shift)
        return fitted.with_means(scores, known, weight, rates)

    def __call__(self, scores: NDArray) -> NDArray:
        return scores @ self.matrix.T + (self.intercepts + self.shift)

    def with_means(self, scores: NDArray, known: NDArray, weight: NDArray, means: NDArray) -> Self:
        """Move the intercepts until the classes have these mean probabilities."""
        logits, shift = self(scores) + known, np.zeros(len(means))
        for _ in range(50):
            p = softmax(logits + shift, axis=1)
            found = np.average(p, axis=0, weights=weight)
            if np.abs(np.log((found + 1e-300) / means)).max() < 1e-3:
                break
            shift += np.log(means / (found + 1e-300)).clip(-2, 2)
        return replace(self, intercepts=self.intercepts + shift)

    def at_prevalence(self, prevalence: Any, classes: NDArray, pos_label: Any = None) -> Self:
        """Return the calibration for the user's rates; None stands for those of the rows."""
        rates = class_rates(prevalence, classes, self.rates, pos_label)
        return replace(self, shift=np.log(rates / self.rates))

    @property
    def rates_in_use(self) -> NDArray:
        """The classes' rates after the shift."""
        return self.rates * np.exp(self.shift)

    def linear_form(self, purpose: str) -> tuple[NDArray, NDArray]:
        """Return the matrix and the intercepts that take the scores to the final logits."""
        return self.matrix, self.intercepts + self.shift


def _fenced(scores: NDArray) -> NDArray:
    """Pull in rows far beyond the bulk: one wrong one would flatten the whole matrix."""
    size = np.abs(scores).max(axis=1, keepdims=True)
    fence = max(_LEAST_FENCE, 2 * np.median(size))
    return scores * (fence / np.maximum(size, fence))


def _fit_change(
    logits: NDArray, terms: NDArray, truth: NDArray, weight: NDArray, free: NDArray
) -> NDArray:
    """Return how much of each term to add to each class's logit, where that is `free`."""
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

    spread = np.where(of_term == terms.shape[1] - 1, _INTERCEPT_SD, _PRIOR_SD)
    zeros = np.zeros(len(spread))
    change[free] = minimise(at, zeros, Prior(spread**-2.0, zeros))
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
    return rows, weight[rows] / chance[rows]
