"""The ensemble's fitted attributes."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._estimator import RiskClassifier
from rarebag._model.explaining import coefficients, describe_column


class FittedAttributes(RiskClassifier):
    """With more than two classes, what describes the members is a list with an entry a class."""

    def _by_class(self, items: list, describe: Callable) -> Any:
        described = list(map(describe, items))
        return described[0] if self._fitted.is_binary else described

    @property
    def estimators_(self) -> list:
        """The members, which model ``classes_[1]`` as label 1."""
        return self._by_class(self._fitted.pools, lambda pool: pool.estimators)

    @property
    def subsets_(self) -> list[NDArray]:
        """Each member's own row numbers; disjoint, and together every majority row."""
        return self._by_class(self._recorded("subsets_").memberships, lambda own: own.subsets())

    @property
    def estimators_samples_(self) -> list[NDArray]:
        """The row numbers that each member trained on."""
        memberships = self._recorded("estimators_samples_").memberships
        return self._by_class(memberships, lambda own: own.training_rows())

    @property
    def offsets_(self) -> NDArray:
        """By how much the events and each subset overstate the log-odds of ``classes_[1]``."""
        return self._by_class(self._fitted.subset_offsets, np.array)

    @property
    def n_iter_(self) -> NDArray:
        """The boosting rounds of each LightGBM member."""
        return self._by_class(self._fitted.pools, lambda pool: np.array(pool.rounds))

    @property
    def time_(self) -> str | int | None:
        """The name or else the position of the column that was taken for the time, if any."""
        j = self._fitted.roles.time
        return None if j is None else self._fitted.schema.label(j)

    @property
    def kept_together_(self) -> list[str]:
        """Why rows shared a fold: "groups", "repeated rows", "time" or "counts"."""
        return list(self._fitted.together)

    @property
    def column_kinds_(self) -> dict[str | int, str]:
        """How each column was read, and whether it is a feature."""
        model = self._fitted
        if not model.pool.reads_table:
            raise AttributeError("These members read the columns in their own way.")
        return {
            model.schema.label(j): describe_column(model, j) for j in range(self.n_features_in_)
        }

    @property
    def oob_score_(self) -> float:
        """The average precision of `oob_risk_`."""
        if (score := self._fitted.held_out_score) is None:
            raise AttributeError("oob_score_ and oob_risk_ need a fit with oob_score=True.")
        return score

    @property
    def oob_risk_(self) -> NDArray:
        """Each training row's risk from members that never saw it, its group or its time."""
        _ = self.oob_score_
        if (held_out := self._recorded("oob_risk_").held_out) is None:
            raise AttributeError("oob_risk_ is not on the scale of a recalibrated model.")
        return self._fitted.risk_at(held_out + self._fitted.calibration.shift)

    @property
    def feature_importances_(self) -> NDArray:
        """Each feature's share of the trees' gain, or of the standardised coefficients."""
        return self._fitted.importances()

    @property
    def coef_(self) -> NDArray:
        """The coefficients of `coef_names_` in the user's units, with a row for each logit."""
        coef = coefficients(self._fitted, "coef_")[1]
        # scikit-learn's selectors take any coef_ to have an entry for each column, and turn to
        # feature_importances_ only where there is none. No tag tells them otherwise.
        asker = sys._getframe(1).f_globals.get("__name__", "")
        if asker.startswith("sklearn.feature_selection") and coef.shape[1] != self.n_features_in_:
            raise AttributeError("coef_ has more terms than columns: use feature_importances_.")
        return coef

    @property
    def intercept_(self) -> NDArray:
        """The intercept of each logit."""
        return coefficients(self._fitted, "intercept_")[2]

    @property
    def coef_names_(self) -> NDArray:
        """What `coef_` weighs: numeric columns, flags for missing values, then categories."""
        model = self._fitted
        return np.array(model.pools[0].coefficients(model.features, model.pools)[0], dtype=object)
