"""Write a pool of logistic regressions as one."""

from typing import Any

import numpy as np
from scipy import sparse

from rarebag._model import Model
from rarebag._pool import LinearPool
from rarebag._pool.design import LinearDesign
from rarebag._pool.linear import as_logistic_regression
from rarebag._table import Block, Schema
from rarebag._table.column import NUMBER


def to_logistic(model: Model) -> Any:
    """Return the ``LogisticRegression`` whose decision function is the model's."""
    pool, schema = model.pool, model.schema
    if not isinstance(pool, LinearPool):
        raise ValueError(
            'to_logistic needs logistic members: estimator="logistic" or a LogisticRegression. '
            "For LightGBM members, use to_lightgbm."
        )
    line = model.line("An export")
    coef, terms = line.slope * pool.coef, pool.design.terms(schema)
    if _needs_spare(pool.design, schema):
        coef, terms = np.append(coef, 0.0), [*terms, (pool.design.labels[0], "spare", None)]
    plain = as_logistic_regression(
        coef, line.slope * pool.intercept + line.intercept, model.classes
    )
    plain.terms_ = terms
    if schema.names is not None and len(coef) == schema.n_features:
        plain.feature_names_in_ = np.array(schema.names, object)
    return plain


def encode_terms(design: LinearDesign, schema: Schema, block: Block) -> Block:
    """Return the columns that the exported model weighs."""
    X = design.expand(block)
    if not _needs_spare(design, schema):
        return X
    spare = np.zeros((X.shape[0], 1))
    return sparse.hstack([X, spare], "csr") if sparse.issparse(X) else np.hstack([X, spare])


def _needs_spare(design: LinearDesign, schema: Schema) -> bool:
    """Tell whether the table has the design's width but other values, as with dates.

    scikit-learn would weigh those as they are. A column of zeros makes it refuse the table.
    """
    recoded = bool(schema.categories) or set(schema.kinds) != {NUMBER}
    return recoded and len(design.sources) == schema.n_features
