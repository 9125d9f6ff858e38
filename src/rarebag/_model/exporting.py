"""A model as one plain model of another library."""

import warnings
from typing import Any

from rarebag._data import Block
from rarebag._learners.forms import Exportable, SumOfTerms, SumOfTrees
from rarebag._model.explaining import coefficients
from rarebag._model.model import Model
from rarebag._prior import Sigmoid


def to_lightgbm(model: Model) -> Any:
    """Return the Booster, with the link folded into its leaves."""
    if not isinstance(pool := model.pools[0], SumOfTrees):
        raise ValueError(
            'to_lightgbm needs LightGBM members: estimator="lightgbm" or an LGBMClassifier. '
            "For logistic members, use to_logistic."
        )
    matrix, intercepts = model.link.linear_form("An export")
    platts = list(map(Sigmoid, matrix.diagonal(), intercepts))
    booster = pool.to_lightgbm(model.features, model.pools, platts)
    if model.offset is not None:
        how = f"expit(raw {'+' if model.event else '-'} offset)"
        if len(model.pools) > 1:
            how = f"softmax(raw), after adding the offset to column {model.event} of raw"
        warnings.warn(
            f"A Booster cannot hold the offset {model.offset.label!r}. Add it yourself: with raw = "
            f"booster.predict(X, raw_score=True), the probability is {how}.",
            UserWarning,
            stacklevel=3,
        )
    return booster


def to_logistic(model: Model) -> Any:
    """Return the ``LogisticRegression``."""
    if not isinstance(pool := model.pools[0], SumOfTerms):
        raise ValueError(
            'to_logistic needs logistic members: estimator="logistic" or a LogisticRegression. '
            "For LightGBM members, use to_lightgbm."
        )
    _, coef, intercept = coefficients(model, "An export")
    return pool.to_logistic(model.features, model.pools, model.classes, coef, intercept)


def encode(model: Model, block: Block) -> Block:
    """Return the input of either export."""
    if not isinstance(pool := model.pools[0], Exportable):
        raise ValueError(
            "Only LightGBM and logistic members can be exported. Others take the table as it is."
        )
    return pool.encode(model.features, model.pools, block)
