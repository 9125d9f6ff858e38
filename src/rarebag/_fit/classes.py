"""The stages that only a fit with more than two classes has."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from rarebag._data import Outcomes
from rarebag._fit.pool import Fitted
from rarebag._model import Model, Softmax
from rarebag._model.classes import telling_rows
from rarebag._model.pooling import MOST_JUDGED, held_out_scores
from rarebag._plan import Settings
from rarebag._runtime import RowStore

_MEMBERS = 4


def share_members(settings: Settings, outcomes: Outcomes) -> Settings:
    """Give all classes as many members, so that they are judged together."""
    if settings.n_estimators != "auto" or settings.sampling_strategy != "auto":
        return settings
    targets = map(outcomes.target, range(len(outcomes.classes)))
    return replace(settings, n_estimators=min(_MEMBERS, *(own.n_majority for own in targets)))


def calibrate_classes(
    model: Any,
    fitted: list[Fitted],
    settings: Settings,
    store: RowStore,
    outcomes: Outcomes,
    validation: tuple[Any, Outcomes] | None,
    is_constrained: bool,
) -> tuple[Model, NDArray | None]:
    """Return the calibrated model and, if they are asked for, each row's held-out logits."""
    pools, held_out = model.pool, None
    softmax_ = Softmax.unfitted(outcomes.rates, pools.reads_table)
    fit = partial(softmax_.fitted, mixes=pools.pools[0].mixes and not is_constrained)
    # A linear pool's log-odds against the rest are no logit of a softmax until they are mixed.
    learns = bool(settings.calibration) or pools.pools[0].mixes
    sets_means = validation is None if learns else pools.reads_table
    if settings.oob_score or sets_means:
        scores, known = _held_out(model, fitted, store)
        rows = np.flatnonzero(~np.isnan(scores).any(axis=1))
        if learns and len(rows):
            softmax_ = fit(scores[rows], known[rows], outcomes.take(rows))
        held_out = softmax_(scores) + known if settings.oob_score else None
    if sets_means:
        logits = softmax_(np.nan_to_num(scores)) + known
        softmax_ = _for_pools(softmax_, model, store, outcomes, logits, learns)
    elif learns and validation is not None:
        X, held = validation
        softmax_ = fit(pools.score(X), model.known(X), held)
    return replace(model, calibration=replace(softmax_, shift=model.calibration.shift)), held_out


def _held_out(model: Any, fitted: list[Fitted], store: RowStore) -> tuple[NDArray, NDArray]:
    """Return the scores of members that never saw the row, bar those of classes too small."""
    columns = [
        held_out_scores(each.judges, None, store, each.judged)[0]
        if each.judged.layout.n_folds
        else np.concatenate(store.scan(each.pool.score))
        for each in fitted
    ]
    scores = model.pool.as_logs(np.column_stack(columns))
    if model.offset is None:
        return scores, np.zeros((len(scores), 1))
    return scores, np.concatenate(store.scan(model.known))


def _for_pools(
    single: Softmax, model: Any, store: RowStore, outcomes: Outcomes, logits: NDArray, learned: bool
) -> Softmax:
    """Give the pools the mean probabilities of their calibrated members, which are noisier."""
    weight = np.ones(len(logits)) if outcomes.weight is None else outcomes.weight
    rows, weight = telling_rows(logits, outcomes.codes, weight)
    count = min(MOST_JUDGED, *(len(pool.offsets) for pool in model.pool.pools))
    judges = type(model.pool)([pool.select(slice(count)) for pool in model.pool.pools])
    parts = store.scan(partial(_score_block, single, model, judges), rows=rows)
    scores, known, by_members = (np.concatenate(own) for own in zip(*parts, strict=True))
    means = np.average(by_members, axis=0, weights=weight)
    if model.pool.pools[0].mixes or not learned:  # linear pools have moved, and hardly overfit
        means = single.rates
    return single.with_means(scores, known, weight, means)


def _score_block(single: Softmax, model: Any, judges: Any, block: Any) -> tuple[NDArray, ...]:
    known = model.known(block)
    members = softmax(single(judges.member_scores(block).T.swapaxes(0, 1)) + known, axis=2)
    return model.pool.score(block), known, members.mean(axis=0)
