"""Join the pools into a model, and score the training rows out of fold where that is needed."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from rarebag._data import Block, Outcomes, take_rows
from rarebag._fit.calibration import MOST_SCORED
from rarebag._fit.pool import Fitted
from rarebag._model import LogitLink, Model, SoftmaxLink
from rarebag._model.maps import fit_sigmoid
from rarebag._model.softmax_link import telling_rows
from rarebag._plan import FEW_EVENTS, Settings
from rarebag._runtime import RowStore
from rarebag._survey import Survey


def share_members(settings: Settings, outcomes: Outcomes) -> Settings:
    """Give all classes as many members, so that they hold out the same folds."""
    if settings.n_estimators != "auto" or settings.sampling_strategy != "auto":
        return settings
    targets = [outcomes.target(code) for code in range(len(outcomes.classes))]
    count = 6 if min(own.n_events for own in targets) <= FEW_EVENTS else 4
    return replace(settings, n_estimators=min(count, *(own.n_majority for own in targets)))


def link_pools(
    fitted: list[Fitted],
    settings: Settings,
    survey: Survey,
    event: int,
    validation: tuple[Any, Outcomes] | None,
) -> tuple[Model, NDArray | None]:
    """Return the model at the training rates and, with `oob_score`, out-of-fold log-odds."""
    pools, rates = [each.pool for each in fitted], survey.outcomes.rates
    is_lone = len(pools) == 1
    model = Model(
        schema=survey.schema,
        classes=survey.outcomes.classes,
        event=event,
        pools=pools,
        link=LogitLink(fitted[0].platt, rates[1])
        if is_lone
        else SoftmaxLink.before_fit(pools[0], rates),
        roles=survey.roles,
        together=survey.together,
        expansion=survey.expansion,
        subset_offsets=[each.subset_offsets for each in fitted],
    )
    if not is_lone:
        return _with_fitted_softmax(model, fitted, settings, survey, validation)
    if not settings.oob_score:
        return model, None
    scores, offsets = _out_of_fold(model, fitted, survey.store)
    if settings.calibration:  # single members need another slope than their pool does
        rows, _, weight = fitted[0].assignment.sample
        y = survey.outcomes.codes[rows] == 1
        scores = fit_sigmoid(scores[rows], y, weight, offsets[rows])(scores)
    return model, scores + offsets


def _with_fitted_softmax(
    model: Any,
    fitted: list[Fitted],
    settings: Settings,
    survey: Survey,
    validation: tuple[Any, Outcomes] | None,
) -> tuple[Model, NDArray | None]:
    link, pool, outcomes, held_out = model.link, model.pools[0], survey.outcomes, None
    fit = partial(link.fitted, pool=pool, mixes=pool.mixes and not survey.signs)
    # A linear pool's log-odds against the rest are no logit of a softmax until they are mixed.
    learns = bool(settings.calibration) or pool.mixes
    sets_means = validation is None if learns else not link.of_logs
    if settings.oob_score or sets_means:
        scores, offsets = _out_of_fold(model, fitted, survey.store)
        rows = np.flatnonzero(~np.isnan(scores).any(axis=1))
        if learns and len(rows):
            link = fit(scores[rows], offsets[rows], outcomes.take(rows))
        held_out = link(scores) + offsets if settings.oob_score else None
    if sets_means:
        weight = np.ones(len(scores)) if outcomes.weight is None else outcomes.weight
        rows, weight = telling_rows(link(np.nan_to_num(scores)) + offsets, outcomes.codes, weight)
        model = replace(model, link=link)
        parts = survey.store.scan(partial(_score_with_members, model), rows=rows)
        scores, offsets, by_members = (np.concatenate(own) for own in zip(*parts, strict=True))
        # The link was fitted to single members, so the pools take their mean probabilities.
        # Linear pools have moved since, and hardly overfit.
        means = np.average(by_members, axis=0, weights=weight)
        link = link.with_means(
            scores, offsets, weight, means if learns and not pool.mixes else link.rates
        )
    elif learns and validation is not None:
        X, held = validation
        link = fit(model.scores(X), model.offsets(X), held)
    return replace(model, link=link), held_out


def _score_with_members(model: Model, block: Block) -> tuple[NDArray, NDArray, NDArray]:
    """Return the pools' scores, the offsets, and the mean of single members' probabilities."""
    count = min(MOST_SCORED, *(len(pool.offsets) for pool in model.pools))
    pools = model.pools
    if any(len(pool.offsets) > count for pool in pools):
        pools = [pool.select(slice(count)) for pool in pools]
    offsets, scores = model.offsets(block), replace(model, pools=pools).member_scores(block)
    by_members = softmax(model.link(scores) + offsets[:, None], axis=2).mean(axis=1)
    return model.scores(block), offsets, by_members


def _out_of_fold(model: Model, fitted: list[Fitted], store: RowStore) -> tuple[NDArray, NDArray]:
    """Return each row's scores from the members that held it out, or else NaN, and its offsets.

    A class that is too small for folds is scored by its whole pool.
    """
    by_pool = []
    for each in fitted:
        if not (plan := each.assignment.plan).n_folds:
            by_pool.append(np.concatenate(store.scan(each.pool.score)))
            continue
        turns, turn_of_fold = np.unique(plan.holds_out.T, axis=0, return_inverse=True)
        pools = {
            turn: each.out_of_fold.select(np.flatnonzero(members))
            for turn, members in enumerate(turns)
            if members.any()
        }
        turn = turn_of_fold.ravel().astype(np.uint8)[each.assignment.fold]
        by_pool.append(np.concatenate(store.scan(partial(_score_turns, pools), turn)))
    scores = model.link.stack(by_pool)
    if model.offset is None:
        return scores, np.broadcast_to(0.0, scores.shape)
    return scores, np.concatenate(store.scan(model.offsets))


def _score_turns(pools: dict, block: Block, turn: NDArray) -> NDArray:
    scores = np.full(len(turn), np.nan)
    for number, pool in pools.items():
        if len(rows := np.flatnonzero(turn == number)):
            scores[rows] = pool.score(take_rows(block, rows))
    return scores
