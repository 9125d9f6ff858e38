"""Plain models that predict the same without rarebag."""

from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from rarebag._export.booster import to_booster
from rarebag._export.logistic import encode_terms, to_logistic
from rarebag._model import Model
from rarebag._pool import ForestPool, LinearPool

__all__ = ["encoder", "to_booster", "to_logistic"]


def encoder(model: Model) -> Any:
    """Return the function from a block that has been read to the input of the model's export."""
    if isinstance(model.pool, LinearPool):
        return partial(encode_terms, model.pool.design, model.schema)
    if isinstance(model.pool, ForestPool):
        return methodcaller("astype", np.float64)
    raise ValueError(
        "Only LightGBM and logistic members can be exported. Others take the table as it is."
    )
