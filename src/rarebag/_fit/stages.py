"""One fit, wherever its rows are. docs/method.md describes the same stages."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Outcomes, Target
from rarebag._data.expansion import CATEGORY
from rarebag._fit.linking import link_pools, share_members
from rarebag._fit.pool import Fitted, fit_pool
from rarebag._learners import Learner, Offset, Task
from rarebag._learners.levels import count_levels
from rarebag._metrics import Ranking
from rarebag._model import Model
from rarebag._model.profile import Profile
from rarebag._plan import Membership, Settings
from rarebag._prior import weights_at_rate
from rarebag._runtime import Data
from rarebag._survey import Survey, Table, survey_table
from rarebag._survey.warnings import warn_of_leak


@dataclass
class Record:
    """What a fit knows of each training row. It tells the events, so it is never saved."""

    memberships: list[Membership]  # by pool
    held_out: NDArray | None = None  # out-of-fold log-odds at the training rate


def fit_model(
    learner: Learner,
    settings: Settings,
    table: Table,
    read_validation: Callable,
    rng: np.random.Generator,
) -> tuple[Model, Record]:
    """Survey the table, fit a pool for each class that needs one, link them, and profile the rows.

    `read_validation` takes the final schema, and returns the user's rows and outcomes or None.
    """
    table.outcomes.require_every_class()
    event = table.outcomes.event(settings.pos_label, settings.prevalence)
    survey = survey_table(table, settings, learner.reading, rng)
    if validation := read_validation(survey.schema):
        validation = survey.expansion(validation[0]), validation[1]
    fitted = _fit_pools(learner, settings, survey, event, validation, rng)
    model, held_out = link_pools(fitted, settings, survey, event, validation)
    model = model.at_prevalence(settings.prevalence, settings.pos_label)
    if held_out is not None:
        model = _with_held_out_score(model, held_out, survey.outcomes)
        held_out = survey.by_users_row(held_out)
    if survey.sample is not None:
        model = _with_profile(model, survey.sample)
    memberships = [replace(each.membership, origin=survey.origin) for each in fitted]
    return model, Record(memberships, held_out)


def _fit_pools(
    learner: Learner,
    settings: Settings,
    survey: Survey,
    event: int,
    validation: tuple[Any, Outcomes] | None,
    rng: np.random.Generator,
) -> list[Fitted]:
    """Fit one pool for the second of two classes, or else one for each class against the rest.

    A pool learns the side with fewer rows, as its events. If that is the rest, it is then negated.
    """
    outcomes, fitted = survey.outcomes, []
    shared: dict = {}
    n_classes = len(outcomes.classes)
    if n_classes > 2:
        settings = share_members(settings, outcomes)
    for code in range(n_classes) if n_classes > 2 else [1]:
        sign, target, sample = survey.sign, survey.target, survey.sample
        if n_classes > 2:
            side = outcomes.target(code)
            sign, target = side.sign, side.recoded()
            sample = survey.sample_for(target, learner.reading, rng)
        task = _task(settings, survey, target, sign, is_event=code == event, shared=shared)
        held = validation and _validation_rows(*validation, code, sign, target.rate)
        pool = fit_pool(copy(learner), settings, survey, task, target, sample, held, rng)
        fitted.append(pool if sign > 0 else pool.negated())
    return fitted


def _task(
    settings: Settings, survey: Survey, target: Target, sign: int, *, is_event: bool, shared: dict
) -> Task:
    """Return what one pool's members learn. Offsets and constraints speak of the user's event."""
    one_of_many, toward = len(survey.outcomes.classes) > 2, sign if is_event else -sign
    schema, roles, offset = survey.expansion.widen(survey.schema), survey.roles, None
    if roles.offset is not None and (is_event or not one_of_many):
        offset = Offset(roles.offset, sign=toward, label=schema.label(roles.offset))
    added = enumerate(survey.expansion.columns, survey.schema.n_features)
    return Task(
        schema=schema,
        unused=roles.unused if survey.sample else [],
        levels=count_levels(schema, survey.store, target, survey.folds),
        ordered=[j for j, column in added if column.kind != CATEGORY],
        n_rows=target.n_events + target.n_majority,
        n_events=target.n_events,
        sign=sign,
        rate=target.rate,
        unit=target.total_weight(target.events) / target.n_events,
        weighted=target.weight is not None,
        counted=survey.origin is not None,
        offset=offset,
        monotone={j: toward * way for j, way in survey.signs.items()},
        textbook=settings.is_textbook,
        one_of_many=one_of_many,
        shared=shared,
    )


def _validation_rows(X: Any, outcomes: Outcomes, code: int, sign: int, rate: float) -> Data:
    """Return the user's validation rows, with their two sides reweighted to the training rate."""
    y = (outcomes.codes == code) == (sign > 0)
    weight = np.ones(len(y)) if outcomes.weight is None else outcomes.weight
    return Data(X, y, weights_at_rate(y, weight, rate))


def _with_held_out_score(model: Model, log_odds: NDArray, outcomes: Outcomes) -> Model:
    weight = np.ones(len(log_odds)) if outcomes.weight is None else outcomes.weight
    ranking = Ranking(outcomes.codes == model.event, model.link.risk(log_odds, model.event))
    return replace(model, held_out_score=ranking.average_precision(weight))


def _with_profile(model: Model, sample: Data) -> Model:
    """Note the columns that need never be read again, and what the others hold."""
    importances, schema, roles = model.importances(), model.schema, model.roles
    warn_of_leak(schema, sample, int(importances.argmax()))
    left_out = {*roles.unused, *schema.categories} - {roles.offset, *model.expansion.sources}
    unread = [j for j in sorted(left_out) if not importances[j]]  # type: ignore[type-var]
    model = replace(model, schema=replace(schema, unread=unread))
    return replace(model, profile=Profile.of(model, sample))
