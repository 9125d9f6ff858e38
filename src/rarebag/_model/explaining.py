"""A model's log-odds as a sum: of contributions, or of coefficients times terms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from rarebag._data import Block
from rarebag._data.column import MISSING, TEXT
from rarebag._learners.pool import add_to_baseline
from rarebag._model.model import Model


def contributions(model: Model, block: Block) -> Any:
    """Return each column's part of the log-odds, and the baseline last; by class if several."""
    parts = _by_class(model, block)
    if sparse.issparse(block):
        return sparse.hstack(parts, "csr")
    return parts[0] if model.is_binary else np.stack(parts, axis=1)


def toward_event(model: Model, block: Block) -> Any:
    """Return each column's part of the event's log-odds.

    With several classes, it is the event's logit less the others', weighed by their probability.
    """
    parts = _by_class(model, block)
    if model.is_binary:
        return model.toward_event * parts[0][:, :-1]
    logits = model.log_odds(block)
    logits[:, model.event] = -np.inf
    factors = -softmax(logits, axis=1)
    factors[:, model.event] = 1
    return sum(sparse.diags(f) @ own[:, :-1] for f, own in zip(factors.T, parts, strict=True))


def coefficients(model: Model, purpose: str) -> tuple[list[str], NDArray, NDArray]:
    """Return the terms' names, their coefficients with a row for each logit, and the intercepts."""
    names, coefs, intercepts = zip(
        *(p.coefficients(model.features, model.pools) for p in model.pools), strict=True
    )
    matrix, shifts = model.calibration.linear_form(purpose)
    coef = matrix @ np.array(coefs)
    if (offset := model.offset) is not None:
        term = offset.column - sum(j < offset.column for j in model.schema.categories)
        coef[0 if model.is_binary else model.event, term] = offset.sign
    return names[0], coef, matrix @ np.array(intercepts) + shifts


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
    matrix, intercepts = model.calibration.linear_form("Contributions")
    own = [pool.contributions(block) for pool in model.pools]
    if model.expansion.columns:
        own = [np.c_[model.expansion.credited(part[:, :-1]), part[:, -1]] for part in own]
    parts = [
        add_to_baseline(sum(row[k] * own[k] for k in np.flatnonzero(row)), intercept)
        for row, intercept in zip(matrix, intercepts, strict=True)
    ]
    if (offset := model.offset) is not None:
        n_rows, k = block.shape[0], 0 if model.is_binary else model.event
        entries = (offset(block), np.full(n_rows, offset.column), np.arange(n_rows + 1))
        known = sparse.csr_matrix(entries, parts[k].shape)
        parts[k] = parts[k] + (known if sparse.issparse(block) else known.toarray())
    return parts
