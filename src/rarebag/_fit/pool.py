"""The stages for one pool: plan, rows, members, calibration, and the level over time."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Target, take_rows
from rarebag._fit.calibration import calibrate
from rarebag._fit.pilot import fit_pilot, rank_rows
from rarebag._fit.time_effect import with_time_effect
from rarebag._learners import Learner, Pool, SubsetScores, Task, Training
from rarebag._plan import (
    Assignment,
    FoldHoldout,
    Holdout,
    Membership,
    Plan,
    Settings,
    ValidationHoldout,
    assign_rows,
    make_plan,
    working_sample,
)
from rarebag._prior import Sigmoid
from rarebag._runtime import Data, MemoryStore
from rarebag._survey import Survey

# The share of the events by which members may overstate the risk of rows that they have not met.
# Smaller misses come from fitting noise, and more rounds then gain nothing.
_LEAST_MISS = 0.15


@dataclass(frozen=True, eq=False)
class Fitted:
    """One class's pool, and what it takes to score the training rows out of fold."""

    pool: Pool
    platt: Sigmoid
    membership: Membership
    subset_offsets: NDArray
    out_of_fold: Pool  # the members, spare ones included, while none has seen its held-out fold
    assignment: Assignment  # theirs

    def negated(self) -> Self:
        """Return the same for the other side's log-odds."""
        return replace(
            self,
            pool=self.pool.negated(),
            platt=Sigmoid(self.platt.slope, -self.platt.intercept),
            subset_offsets=-self.subset_offsets,
            out_of_fold=self.out_of_fold.negated(),
        )


class Trained(NamedTuple):
    """Members, and what they found where they started on a sample of their rows."""

    members: list
    subset_scores: SubsetScores | None = None
    drawn: NDArray | None = None  # the rows that they trained on
    is_redrawn: bool = False


def fit_pool(
    learner: Learner,
    settings: Settings,
    survey: Survey,
    task: Task,
    target: Target,
    sample: Data | None,
    validation: Data | None,
    rng: np.random.Generator,
) -> Fitted:
    """Fit the members that tell the events from the majority, and calibrate their pool."""
    store, fold = survey.store, survey.folds.of_row
    plan_for = partial(
        make_plan,
        settings,
        learner.prepare(task, sample),
        target,
        n_folds=len(survey.folds),
        row_values=store.row_values,
        has_validation=validation is not None,
        is_only_pool=not task.one_of_many,
    )
    plan, pilot = plan_for(), None
    if plan.n_hard:
        pilot, signal = fit_pilot(learner, sample, rng)
        plan = plan_for(signal=signal)

    assignment = assign_rows(target, plan, fold, rank_rows(pilot, task.offset, store), rng)
    holdout: Holdout = FoldHoldout(store, assignment)
    if validation is not None:
        holdout = ValidationHoldout(validation, _sample_of(validation, pilot, task, plan, rng))
    training = Training(store, assignment, holdout, fold, rng)

    trained = _train(learner, training)
    # After a second draw the riskiest rows are no longer new to their members.
    new_row_scores = None if trained.is_redrawn else trained.subset_scores
    everyone = learner.pool(trained.members, assignment.offsets)
    out_of_fold, platt = calibrate(everyone, task.offset, training, new_row_scores)
    pool = out_of_fold.select(slice(plan.n_members)) if plan.n_spare else out_of_fold
    if plan.refits:
        earlier = trained.members if plan.validates else None
        training = replace(training, assignment=assignment.without_folds(), earlier=earlier)
        trained = _train(learner, training)
        pool = learner.pool(trained.members, training.assignment.offsets)

    pool = learner.finish(pool, platt, training, sample)
    if survey.periods is not None and survey.roles.time in task.unused:
        pool = with_time_effect(pool, platt, task, training, trained.subset_scores, survey)
    return Fitted(
        pool=pool,
        platt=platt,
        membership=training.assignment.membership(trained.drawn),
        subset_offsets=assignment.subset_offsets(),
        out_of_fold=out_of_fold,
        assignment=assignment,
    )


def _train(learner: Learner, training: Training) -> Trained:
    """Train on the samples; then on more of each subset, if the members have overfitted those."""
    assignment, n_members = training.assignment, training.plan.n_members
    members = learner.fit_members(training)
    if not (training.plan.checks_subsets and assignment.is_sampled):
        return Trained(members)
    alone = [learner.pool([member], assignment.offsets[[k]]) for k, member in enumerate(members)]
    scores = training.score_subsets(alone, learner.task.offset)
    log_odds = scores.by_layer + scores.offsets
    if assignment.overstated(log_odds[0]) < _LEAST_MISS:
        return Trained(members, scores, drawn=assignment.sample.rows)
    seed = int(training.rng.integers(2**30))
    samples = [
        assignment.redrawn(k, log_odds[k // n_members], np.random.default_rng([seed, k]))
        for k in range(len(members))
    ]
    members = training.run(learner.resume, samples=samples, resumes=members)
    drawn = np.concatenate([assignment.sample.rows, *(own.rows for own in samples[:n_members])])
    return Trained(members, scores, drawn, is_redrawn=True)


def _sample_of(rows: Data, pilot: Any, task: Task, plan: Plan, rng: np.random.Generator) -> Data:
    """Return a working sample of the user's validation rows, about as large as one member's."""
    n_easy = plan.n_sampled if pilot is None else plan.n_sampled // plan.n_members
    scores = rank_rows(pilot, task.offset, MemoryStore(rows.X, n_jobs=1))
    _, kept = working_sample(Target(rows.y, rows.weight), scores, plan.n_hard, n_easy, rng)
    return Data(take_rows(rows.X, kept.rows), kept.y, kept.weight)
