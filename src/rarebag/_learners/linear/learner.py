"""Fit logistic members."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebag._data.column import DATE, ZONED_DATE
from rarebag._learners.generic import fit_clone
from rarebag._learners.learner import Learner
from rarebag._learners.levels import events_by_level, relative_variance
from rarebag._learners.linear.design import LinearDesign
from rarebag._learners.linear.pool import LinearPool
from rarebag._learners.linear.scaling import MOST_DENSE_TERMS, Scaling
from rarebag._learners.linear.whole_table import MOST_TERMS, fit_whole_table
from rarebag._learners.task import Task, known_log_odds
from rarebag._learners.training import Job, Training
from rarebag._newton import Prior, in_memory, log_loss, minimise
from rarebag._prior import Sigmoid, shift_to_rate
from rarebag._runtime import Data

_PLENTY = 15  # events for each coefficient, from which they need no shrinking
_SLIGHT_PENALTY = 0.05  # it keeps a level without events finite
_PENALTIES = (256.0, 64.0, 16.0, 4.0, 1.0, 0.25)
_CLIPPING_MUST_LEAVE = 0.97  # of the held-out loss, since it makes the model harder to state
_MANY_LEVELS, _PENALTY_ON_NOISE = 20, 1000.0


class Path(NamedTuple):
    """A member at each penalty: its coefficients with the intercept, and its held-out loss."""

    coefs: list[NDArray]
    losses: list[float]


class LinearLearner(Learner):
    """Fits the user's ``LogisticRegression`` as it is, or its own on a standardised design."""

    can_share = flags_all_gaps = True
    sample_rows = 30_000
    clipped: Scaling | None = None  # of the design that held-out rows may prefer

    def __init__(self, instance: Any = None, overlay: Mapping[str, Any] | None = None) -> None:
        self.instance, self.penalty = instance, _read_penalty(overlay or {})

    def prepare(self, task: Task, sample: Any) -> None:
        super().prepare(task, sample)
        schema = task.schema
        self.design = task.shared.get("design") or LinearDesign.outline(schema).fitted(
            sample.X, sample.weight
        )
        task.shared["design"] = self.design
        # A straight line through time that has no trend would only run off.
        dates = [j for j, _ in task.findings.horizons if schema.kinds[j] in (DATE, ZONED_DATE)]
        self.unused = [*task.unused, *dates]
        if self.instance is not None:
            _refuse_for_instance(task)
            self.design.flagged = self.design.flagged[:0]
            return
        self.scaling = Scaling.of(self.design, self.unused, sample.X)
        n_terms = len(self.scaling.fitted) - len(schema.categories)
        has_plenty = task.n_events >= _PLENTY * max(n_terms, 1)
        self.finishes = len(self.scaling.fitted) <= MOST_TERMS and not task.textbook
        self.can_thin = self.finishes and self.scaling.is_narrow
        if self.penalty is None and has_plenty:
            # Whole classes are often separable, and a slight penalty then takes many passes.
            self.penalty = 1.0 if task.one_of_many else _SLIGHT_PENALTY
            self.calibrated = self.finishes
        self.validates = self.penalty is None
        self.least_penalties = self._penalties_by_level(sample) * self.validates
        may_clip = self.validates and not task.one_of_many
        self.clipped = self._clipped_scaling(sample) if may_clip else None

    def pilot(self, train: Data, job: Job, offsets: NDArray) -> LinearPool:
        return self.pool(self._path(train, None, job, [1.0]).coefs, offsets)

    def fit(self, train: Data, valid: Data | None, job: Job) -> Path:
        if job.earlier is not None or valid is None:
            return self._path(train, None, job, [self.penalty or 1.0])
        return self._path(train, valid, job, _PENALTIES)

    def fit_members(self, training: Training) -> list:
        paths = training.run(self.fit)
        if self.clipped and training.validates:
            plain, self.scaling = self.scaling, self.clipped
            others = training.run(self.fit)
            if _losses(others).min() < _CLIPPING_MUST_LEAVE * _losses(paths).min():
                self.design, paths = self.scaling.design, others
            else:
                self.scaling = plain
        best = int(_losses(paths).argmin())
        if len(paths[0].coefs) > 1:
            self.penalty = _PENALTIES[best]
        return [path.coefs[best] for path in paths]

    def pool(self, members: list, offsets: NDArray) -> LinearPool:
        coefs = np.array(members)
        return LinearPool(offsets, coefs[:, :-1], coefs[:, -1], self.design, self.instance is None)

    def finish(self, pool: Any, line: Sigmoid, training: Training, sample: Any) -> LinearPool:
        task = self.task
        usual = np.ravel(sample.weight @ self.design.expand(sample.X)) / sample.weight.sum()
        pool = replace(pool, usual=usual, unused=self.unused)
        if self.instance is None and self.finishes:
            start = self.scaling.from_users_units(pool.coef, pool.intercept)
            prior = self._prior(self.penalty or 1.0)
            optimum = fit_whole_table(start, prior, self.scaling, task, training)
            in_units = self.scaling.to_users_units
            covariance = in_units(in_units(optimum.covariance).T)
            pool = pool.moved_to(in_units(optimum.coef))
            pool = replace(
                pool,
                covariance=covariance,
                penalty=self.penalty or 1.0,
                error_kind=optimum.error_kind,
            )
        return pool.with_typical_levels(task.schema, (1 if task.event_label else -1) * line.slope)

    def _clipped_scaling(self, sample: Data) -> Scaling | None:
        if len(self.design.numeric) > MOST_DENSE_TERMS:
            return None
        design = self.design.clipped(sample.X, sample.y, self.unused)
        if design is None:
            return None
        return Scaling.of(design.fitted(sample.X, sample.weight), self.unused, sample.X)

    def _path(self, train: Data, valid: Data | None, job: Job, penalties: Any) -> Path:
        weight, offset = train.weight / self.task.unit, self.task.offset
        if self.instance is not None:
            return Path([self._fit_instance(train, job)], [0.0])
        known = known_log_odds(offset, train.X)
        at = in_memory(self.scaling(train.X), train.y, weight, known, exact=self.scaling.is_narrow)
        coef, path = np.zeros(len(self.scaling.fitted) + 1), Path([], [])
        coef[-1] = shift_to_rate(known, weight, np.average(train.y, weights=weight))
        held: Any = valid and self.scaling(valid.X)
        for penalty in penalties:
            is_past_best = bool(path.losses) and path.losses[-1] > 1.002 * min(path.losses)
            if is_past_best and not self.scaling.is_narrow:  # weak penalties are the slow ones
                path.coefs.append(path.coefs[-1])
                path.losses.append(path.losses[-1])
                continue
            coef, loss = minimise(at, coef, self._prior(penalty)), 0.0
            if valid is not None:
                scores = held @ coef + known_log_odds(offset, valid.X)
                loss = log_loss(scores, valid.y, valid.weight)
            path.coefs.append(self.scaling.to_users_units(coef))
            path.losses.append(loss)
        return path

    def _fit_instance(self, train: Data, job: Job) -> NDArray:
        used = np.delete(np.arange(train.X.shape[1]), self.unused)
        X = (train.X[:, used] if self.unused else train.X).astype(np.float64, copy=False)
        model = fit_clone(self.instance, train._replace(X=X), job, self.task)
        # Before scikit-learn 1.8, a multinomial model of two classes split its log-odds in two.
        factor = 2 if getattr(model, "multi_class", None) == "multinomial" else 1
        coef = np.zeros(train.X.shape[1] + 1)
        coef[used], coef[-1] = model.coef_[0], model.intercept_[0] if model.fit_intercept else 0
        return factor * coef

    def _prior(self, penalty: float) -> Prior:
        sources = self.design.sources[self.scaling.fitted]
        signs = np.zeros(len(sources) + 1)
        for j, sign in self.task.monotone.items():
            signs[np.flatnonzero(sources == j)[:1]] = sign  # the number, and not its flag
        return Prior(np.append(np.maximum(penalty, self.least_penalties), 1e-9), signs)

    def _penalties_by_level(self, sample: Data) -> NDArray:
        """Return, by term, the penalty that the spread of a many-level column's rates calls for."""
        task, is_event = self.task, sample.y == self.task.event_label
        by_column = np.zeros(task.schema.n_features)
        for j, weights in task.level_weights.items():
            if len(weights) > _MANY_LEVELS:
                counts = events_by_level(sample.X[is_event, j], sample.weight[is_event], weights)
                by_column[j] = 1 / max(np.log1p(relative_variance(*counts)), 1 / _PENALTY_ON_NOISE)
        return by_column[self.design.sources[self.scaling.fitted]]


def _losses(paths: list[Path]) -> NDArray:
    return np.sum([path.losses for path in paths], axis=0)


def _read_penalty(overlay: Mapping[str, Any]) -> float | None:
    if unknown := [name for name in overlay if name != "C"]:
        raise ValueError(f"estimator_params has {unknown[0]!r}, but logistic members take only C.")
    if "C" not in overlay:
        return None
    C = overlay["C"]
    if not isinstance(C, Real) or math.isnan(C) or C <= 0:
        raise ValueError(f"C in estimator_params must be a positive number, got {C!r}.")
    return max(1 / float(C), 1e-9)


def _refuse_for_instance(task: Task) -> None:
    if task.schema.categories:
        column = task.schema.label(min(task.schema.categories))
        raise ValueError(
            f"Column {column!r} holds categories, which a LogisticRegression instance cannot "
            'read. Use estimator="logistic", which encodes them.'
        )
    task.refuse_constraints("a LogisticRegression instance")
