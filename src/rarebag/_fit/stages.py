"""One fit, wherever its rows are: survey, pools, calibration, profile."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Outcomes, Schema, find_event
from rarebag._fit.classes import calibrate_classes, share_members
from rarebag._fit.pool import fit_pool, held_out_log_odds
from rarebag._fit.request import Request
from rarebag._fit.study import study
from rarebag._fit.warnings import warn_of_leak
from rarebag._model import Calibration, ClassPools, Model, Softmax
from rarebag._model.profile import Profile
from rarebag._plan import Membership
from rarebag._prior import Sigmoid, weights_at_rate
from rarebag._runtime import Data, RowStore


@dataclass
class Record:
    """What a fit knows of each training row. It tells the events, so it is never saved."""

    memberships: list[Membership]  # by pool
    held_out: NDArray | None = None  # log-odds at the training rate


def fit_model(
    request: Request,
    schema: Schema,
    store: RowStore,
    outcomes: Outcomes,
    read_validation: Callable,
    rng: np.random.Generator,
    time_only: tuple[Schema, RowStore] | None = None,
) -> tuple[Model, Record]:
    """Return the model, and the record of who trained on what.

    `read_validation` takes the final schema. `time_only` is the table with just its time column
    read, for members that take the user's own table.
    """
    outcomes.require_every_class()
    rates, classes, settings = outcomes.rates, outcomes.classes, request.settings
    is_binary = len(classes) == 2
    calibration = (
        Calibration(Sigmoid(), rates[1])
        if is_binary
        else Softmax.unfitted(rates, request.learner.reads_table)
    )
    calibration = calibration.at_prevalence(request.prevalence, classes, request.pos_label)
    event = find_event(request.pos_label, classes, calibration.rates_in_use)
    table = study(request, schema, store, outcomes, rng, time_only)
    store, outcomes, validation = table.store, table.outcomes, read_validation(table.schema)
    if validation is not None:
        validation = table.expansion(validation[0]), validation[1]
    settings = replace(settings, n_folds=len(table.folds))
    if not is_binary:
        settings = share_members(settings, outcomes)
    fitted = []
    for code in [1] if is_binary else range(len(classes)):
        target = table.target if is_binary else outcomes.target(code)
        task = table.task(request, target, code, event)
        sample = table.sample if is_binary else table.sample_for(request.learner, target, rng)
        held = validation and _one_against_rest(validation, code, target.rate)
        learner = copy(request.learner)
        fitted.append(
            fit_pool(
                learner,
                settings,
                task,
                store,
                target,
                sample,
                held,
                rng,
                table.folds.of_row,
                table.periods,
                table.roles.time,
            )
        )
    pools = [each.pool for each in fitted]
    model = Model(
        *(table.schema, classes, event, pools[0] if is_binary else ClassPools(pools)),
        calibration=calibration,
        roles=table.roles,
        together=table.together,
        expansion=table.expansion,
        subset_offsets=[each.plan.subset_offsets() for each in fitted],
    )
    if isinstance(calibration, Calibration):
        model = replace(model, calibration=replace(calibration, curve=fitted[0].line))
        held_out = held_out_log_odds(fitted[0], model.offset, store) if settings.oob_score else None
    else:
        model, held_out = calibrate_classes(
            model, fitted, settings, store, outcomes, validation, bool(table.signs)
        )
    if held_out is not None:
        model = model.with_held_out_score(held_out, outcomes)
        held_out = table.by_users_row(held_out)
    if request.learner.reads_table:
        importances = model.importances()
        warn_of_leak(model.schema, table.sample, int(importances.argmax()))
        model = model.without_reading(np.flatnonzero(importances == 0).tolist())
        model = replace(model, profile=Profile.of(model, table.sample, table.target.event_label))
    memberships = [
        replace(each.plan.membership(each.drawn), origin=table.origin) for each in fitted
    ]
    return model, Record(memberships, held_out)


def _one_against_rest(validation: tuple[Any, Outcomes], code: int, rate: float) -> Data:
    """Return validation rows, with their two sides reweighted to the training rate."""
    X, target = validation[0], validation[1].target(code)
    weight = target.weight_of(np.arange(len(target.y)))
    return Data(X, target.y, weights_at_rate(target.y, weight, rate))
