"""What the transformers share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from rarebag._saving import SavingMixin


class TableTransformer(SavingMixin, TransformerMixin, BaseEstimator):
    """A transformer whose fitted state is `_model`, with the training table's `schema` in it."""

    _model: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    @property
    def _fitted(self) -> Any:
        if not hasattr(self, "_model"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._model

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the training table."""
        return self._fitted.schema.n_features

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The training table's column names, if all of them are strings."""
        return self._fitted.schema.feature_names()
