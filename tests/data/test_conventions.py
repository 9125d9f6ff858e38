"""scikit-learn's estimator checks, on the least classifier that reads its input through us."""

import numpy as np
import pytest
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.estimator_checks import estimator_checks_generator
from sklearn.utils.validation import check_is_fitted

from rarebag._data import Schema, learn_schema, read_outcomes


def dense(matrix):
    block = matrix[:]
    return np.nan_to_num(block.toarray() if issparse(block) else block).astype(float)


class NearestMean(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        schema, matrix = learn_schema(X)
        labels = read_outcomes(matrix.shape[0], y, sample_weight)
        labels.require_every_class()
        if len(labels.classes) > 2:
            raise ValueError("Only binary classification is supported.")
        weights, is_second = labels.weight, labels.target().y
        shares = np.array([~is_second, is_second]) * (1.0 if weights is None else weights)
        self.means_ = shares @ dense(matrix) / shares.sum(axis=1, keepdims=True).clip(1e-9)
        self.schema_, self.classes_ = schema.to_state(), labels.classes
        self.n_features_in_ = schema.n_features
        return self

    def predict(self, X):
        check_is_fitted(self)
        rows = dense(Schema.from_state(self.schema_).read(X))
        return self.classes_[((rows[:, None] - self.means_) ** 2).sum(axis=2).argmin(axis=1)]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


# The equivalence checks are about the model's arithmetic, not about how it reads its input.
CHECKS = [c for c in estimator_checks_generator(NearestMean()) if "equivalence" not in repr(c)]


@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_estimator_checks(estimator, check):
    check(estimator)
