"""Fit logistic members."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.generic import fit_clone
from rarebag._learners.learner import Learner
from rarebag._learners.linear.design import LinearDesign
from rarebag._learners.linear.inference import infer
from rarebag._learners.linear.pool import SLIGHT_PENALTY, LinearPool
from rarebag._learners.linear.scaling import MOST_DENSE_TERMS, Scaling
from rarebag._learners.linear.whole_table import MOST_TERMS, WholeTable
from rarebag._learners.task import Task, offsets_of
from rarebag._learners.training import Job, Training
from rarebag._newton import FLAT, Prior, in_memory, log_loss, minimise
from rarebag._plan import Abilities
from rarebag._prior import Sigmoid, shift_to_rate
from rarebag._runtime import Data
from rarebag._survey import Reading

_PLENTY = 15  # events for each coefficient, from which they need no shrinking
_PENALTIES = (256.0, 64.0, 16.0, 4.0, 1.0, 0.25)
_USUAL_PENALTY = 1.0  # scikit-learn's, for a fit that has no rows to choose one on
_CLIPPING_MUST_LEAVE = 0.97  # of the held-out loss, since it makes the model harder to state
_MANY_LEVELS, _PENALTY_ON_NOISE = 20, 1000.0


class Member(NamedTuple):
    """One logistic regression, and what was chosen for it."""

    coef: NDArray  # in the user's units, with the intercept last
    design: LinearDesign
    penalty: float
    held_out_loss: float = 0.0


class LinearLearner(Learner):
    """Fits the user's ``LogisticRegression`` as it is, or its own on a standardised design."""

    def __init__(self, instance: Any = None, overlay: Mapping[str, Any] | None = None) -> None:
        self.instance, self.given_penalty = instance, _read_penalty(overlay or {})
        self.reading = Reading(
            added_columns=instance is None, missing_is_a_level=True, sample_rows=30_000
        )

    def prepare(self, task: Task, sample: Any) -> Abilities:
        super().prepare(task, sample)
        schema = task.schema
        self.design = task.shared.get("design") or LinearDesign.outline(schema).fitted(
            sample.X, sample.weight
        )
        task.shared["design"] = self.design
        self.unused = task.unused
        if self.instance is not None:
            _refuse_for_instance(task)
            self.design.flagged = self.design.flagged[:0]
            return Abilities(ranks_rows=True)
        self.scaling = Scaling.of(self.design, self.unused, sample.X)
        self.penalty = self._penalty_in_advance()
        self.finishes = len(self.scaling.fitted) <= MOST_TERMS and not task.textbook
        tunes = self.penalty is None
        self.least_penalties = self._penalties_by_level() * tunes
        may_clip = tunes and not task.one_of_many
        self.clipped = self._clipped_scaling(sample) if may_clip else None
        return Abilities(
            ranks_rows=True,
            starts_on_sample=self.finishes and self.scaling.is_narrow,
            tunes_on_holdout=tunes,
            is_calibrated=self.finishes and self.given_penalty is None and not tunes,
        )

    def pilot(self, train: Data, job: Job, offsets: NDArray) -> LinearPool:
        if self.instance is not None:
            return self.pool([self._fit_instance(train, job)], offsets)
        return self.pool(self._path(self.scaling, [_USUAL_PENALTY], train, None, job), offsets)

    def fit(self, train: Data, valid: Data | None, job: Job) -> Member:
        """Fit a member whose penalty is settled: in advance, or by its earlier self."""
        if self.instance is not None:
            return self._fit_instance(train, job)
        scaling, penalty = self.scaling, self.penalty or _USUAL_PENALTY
        if job.earlier is not None:
            scaling, penalty = self._scaling_of(job.earlier.design), job.earlier.penalty
        return self._path(scaling, [penalty], train, None, job)[0]

    def fit_members(self, training: Training) -> list[Member]:
        """Choose one penalty for all members, and whether to clip, by their held-out loss."""
        if not training.plan.validates:
            return training.run(self.fit)
        plain = self._at_best_penalty(self.scaling, training)
        if self.clipped is None:
            return plain
        clipped = self._at_best_penalty(self.clipped, training)
        return clipped if _loss(clipped) < _CLIPPING_MUST_LEAVE * _loss(plain) else plain

    def pool(self, members: list[Member], offsets: NDArray) -> LinearPool:
        coefs = np.array([member.coef for member in members])
        return LinearPool(
            offsets,
            coefs=coefs[:, :-1],
            intercepts=coefs[:, -1],
            design=members[0].design,
            fills_gaps=self.instance is None,
            unused=self.unused,
            penalty=members[0].penalty,
        )

    def finish(self, pool: Any, platt: Sigmoid, training: Training, sample: Any) -> LinearPool:
        usual = np.ravel(sample.weight @ pool.design.expand(sample.X)) / sample.weight.sum()
        pool = replace(pool, usual=usual)
        if self.instance is None and self.finishes:
            pool = self._on_whole_table(pool, training)
        return pool.with_typical_levels(self.task.schema, platt.slope)

    def _on_whole_table(self, pool: Any, training: Training) -> LinearPool:
        """Move the members' mean to the optimum on all rows, and estimate the true coefficients."""
        task, scaling = self.task, self._scaling_of(pool.design)
        start = scaling.from_users_units(pool.coef, pool.intercept)
        table, prior = WholeTable.of(training, task, len(start)), self._prior(scaling, pool.penalty)
        ridge, last_pass = table.fit_ridge(scaling, start, prior)
        pool = replace(pool.moved_to(scaling.to_users_units(ridge)), error_kind=table.error_kind)
        n_events = task.n_events * (task.unit if table.counts_rows else 1)
        if task.one_of_many or n_events <= self._n_terms():
            return pool
        found = infer(
            table,
            scaling,
            ridge,
            last_pass,
            signs=prior.signs,
            is_penalised=pool.penalty > SLIGHT_PENALTY,
            n_events=n_events,
            rows_per_unit=n_events / task.n_events,
            usual=pool.usual,
        )
        if found is None:
            return pool
        return replace(
            pool,
            method=found.method,
            estimated=found.coef,
            covariance=found.covariance,
            fixed=found.fixed,
            n_clusters=found.n_clusters,
            training_rate=task.rate,
        )

    def _n_terms(self) -> int:
        """Count the free coefficients, which leaves out one level of each category."""
        used = set(self.task.schema.categories) - set(self.unused)
        return max(len(self.scaling.fitted) - len(used), 1)

    def _penalty_in_advance(self) -> float | None:
        """Return the penalty, or None where held-out rows must choose it."""
        if self.given_penalty is not None or self.task.n_events < _PLENTY * self._n_terms():
            return self.given_penalty
        # Whole classes are often separable, and a slight penalty then takes many passes.
        return _USUAL_PENALTY if self.task.one_of_many else SLIGHT_PENALTY

    def _scaling_of(self, design: LinearDesign) -> Scaling:
        return self.scaling if self.clipped is None or design.limits is None else self.clipped

    def _clipped_scaling(self, sample: Data) -> Scaling | None:
        if len(self.design.numeric) > MOST_DENSE_TERMS:
            return None
        design = self.design.clipped(sample.X, sample.y, self.unused)
        if design is None:
            return None
        return Scaling.of(design.fitted(sample.X, sample.weight), self.unused, sample.X)

    def _at_best_penalty(self, scaling: Scaling, training: Training) -> list[Member]:
        paths = training.run(partial(self._path, scaling, _PENALTIES))
        return list(min(zip(*paths, strict=True), key=_loss))

    def _path(
        self,
        scaling: Scaling,
        penalties: Sequence[float],
        train: Data,
        valid: Data | None,
        job: Job,
    ) -> list[Member]:
        """Return the member at each penalty. Each fit starts from the one before."""
        weight = train.weight / self.task.unit
        offset = offsets_of(self.task.offset, train.X)
        at = in_memory(scaling(train.X), train.y, weight, offset, exact=scaling.is_narrow)
        coef = np.zeros(len(scaling.fitted) + 1)
        coef[-1] = shift_to_rate(offset, weight, np.average(train.y, weights=weight))
        held: Any = valid and scaling(valid.X)
        path: list[Member] = []
        for penalty in penalties:
            losses = [member.held_out_loss for member in path]
            is_past_best = bool(losses) and losses[-1] > 1.002 * min(losses)
            if is_past_best and not scaling.is_narrow:  # weak penalties are the slow ones
                path.append(path[-1]._replace(penalty=penalty))
                continue
            coef, loss = minimise(at, coef, self._prior(scaling, penalty)), 0.0
            if valid is not None:
                scores = held @ coef + offsets_of(self.task.offset, valid.X)
                loss = log_loss(scores, valid.y, valid.weight)
            path.append(Member(scaling.to_users_units(coef), scaling.design, penalty, loss))
        return path

    def _fit_instance(self, train: Data, job: Job) -> Member:
        used = np.delete(np.arange(train.X.shape[1]), self.unused)
        X = (train.X[:, used] if self.unused else train.X).astype(np.float64, copy=False)
        model = fit_clone(self.instance, train._replace(X=X), job, self.task)
        # Before scikit-learn 1.8, a multinomial model of two classes split its log-odds in two.
        factor = 2 if getattr(model, "multi_class", None) == "multinomial" else 1
        coef = np.zeros(train.X.shape[1] + 1)
        coef[used], coef[-1] = model.coef_[0], model.intercept_[0] if model.fit_intercept else 0
        return Member(factor * coef, self.design, penalty=0.0)

    def _prior(self, scaling: Scaling, penalty: float) -> Prior:
        sources = scaling.design.sources[scaling.fitted]
        signs = np.zeros(len(sources) + 1)
        for j, sign in self.task.monotone.items():
            signs[np.flatnonzero(sources == j)[:1]] = sign  # the number, and not its flag
        return Prior(np.append(np.maximum(penalty, self.least_penalties), FLAT), signs)

    def _penalties_by_level(self) -> NDArray:
        """Return, by term, the penalty that the spread of a many-level column's rates calls for."""
        task = self.task
        by_column = np.zeros(task.schema.n_features)
        for j, counts in task.levels.items():
            if counts.expected.shape[1] > _MANY_LEVELS:
                by_column[j] = 1 / max(np.log1p(counts.lasting_variance()), 1 / _PENALTY_ON_NOISE)
        return by_column[self.design.sources[self.scaling.fitted]]


def _loss(members: Sequence[Member]) -> float:
    return sum(member.held_out_loss for member in members)


def _read_penalty(overlay: Mapping[str, Any]) -> float | None:
    if unknown := [name for name in overlay if name != "C"]:
        raise ValueError(f"estimator_params has {unknown[0]!r}, but logistic members take only C.")
    if "C" not in overlay:
        return None
    C = overlay["C"]
    if not isinstance(C, Real) or math.isnan(C) or C <= 0:
        raise ValueError(f"C in estimator_params must be a positive number, got {C!r}.")
    return max(1 / float(C), FLAT)


def _refuse_for_instance(task: Task) -> None:
    if task.schema.categories:
        column = task.schema.label(min(task.schema.categories))
        raise ValueError(
            f"Column {column!r} holds categories, which a LogisticRegression instance cannot "
            'read. Use estimator="logistic", which encodes them.'
        )
    task.refuse_constraints("a LogisticRegression instance")
