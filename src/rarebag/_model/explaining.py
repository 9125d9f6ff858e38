"""A model's log-odds as a sum: of contributions, or of coefficients times terms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._data import Block
from rarebag._data.column import MISSING, TEXT
from rarebag._learners.forms import SumOfTerms
from rarebag._learners.pool import add_to_baseline
from rarebag._model.model import Model


def contributions(model: Model, block: Block) -> Any:
    """Return each column's part of the log-odds, and the baseline last; by class if several."""
    parts = _by_class(model, block)
    return sparse.hstack(parts, "csr") if sparse.issparse(block) else model.link.stack(parts, 1)


def toward_event(model: Model, block: Block) -> Any:
    """Return each column's part of the event's log-odds.

    With several classes, it is the event's logit less the others', weighed by their probability.
    """
    parts = _by_class(model, block)
    factors = model.link.contrast(model.log_odds(block), model.event)
    return sum(sparse.diags(f) @ own[:, :-1] for f, own in zip(factors.T, parts, strict=True))


def coefficients(model: Model, purpose: str) -> tuple[list[str], NDArray, NDArray]:
    """Return the terms' names, their coefficients with a row for each logit, and the intercepts."""
    names, coefs, intercepts = zip(*terms_by_pool(model), strict=True)
    matrix, shifts = model.link.linear_form(purpose)
    coef = matrix @ np.array(coefs)
    if (j := model.roles.offset) is not None:
        term = j - sum(other < j for other in model.schema.categories)
        coef[:, term] = model.link.toward(model.event)
    return names[0], coef, matrix @ np.array(intercepts) + shifts


def terms_by_pool(model: Model) -> list[tuple[list[str], NDArray, float]]:
    """Return each pool's names, coefficients and intercept, before the link."""
    linear = [pool for pool in model.pools if isinstance(pool, SumOfTerms)]
    if not linear:
        raise AttributeError('Coefficients need logistic members: use estimator="logistic".')
    return [pool.coefficients(model.features, model.pools) for pool in linear]


def describe_column(model: Model, j: int) -> str:
    """Say how a column is read, and what became of it."""
    schema, roles = model.schema, model.roles
    if schema.kinds[j] == MISSING:
        return "ignored: no repeated value"
    kind = "categories" if schema.kinds[j] == TEXT else schema.describe(j)
    added = [column.kind for column in model.expansion.columns if column.source == j]
    if j == roles.offset:
        return f"{kind}: the offset"
    if j == roles.time and j in roles.same_as_time:
        return f"{kind}: the time" + (f", with its {' and '.join(added)}" if added else "")
    if j in roles.same_as_time:
        return f"{kind}: tells the time, so no feature"
    if j in roles.row_numbers:
        return "ignored: row numbers"
    if j in schema.unread:
        return "ignored: categories with no effect"
    return f"{kind} and categories" if added else kind


def _by_class(model: Model, block: Block) -> list:
    matrix, intercepts = model.link.linear_form("Contributions")
    own = [pool.contributions(block) for pool in model.pools]
    if model.expansion.columns:
        own = [np.c_[model.expansion.credited(part[:, :-1]), part[:, -1]] for part in own]
    parts = [
        add_to_baseline(sum(row[k] * own[k] for k in np.flatnonzero(row)), intercept)
        for row, intercept in zip(matrix, intercepts, strict=True)
    ]
    if (offset := model.offset) is not None:
        n_rows, toward = block.shape[0], model.link.toward(model.event)
        [k] = np.flatnonzero(toward)
        entries = (toward[k] * offset(block), np.full(n_rows, offset.column), np.arange(n_rows + 1))
        added = sparse.csr_matrix(entries, parts[k].shape)
        parts[k] = parts[k] + (added if sparse.issparse(block) else added.toarray())
    return parts
