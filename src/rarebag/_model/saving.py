"""What a saved classifier is made of, and how older formats reach the current one."""

from typing import Any

from rarebag._data import Schema
from rarebag._data.expansion import AddedColumn, Expansion
from rarebag._learners.generic import ClassifierPool
from rarebag._learners.linear import LinearPool
from rarebag._learners.linear.design import LinearDesign
from rarebag._learners.time_effect import TimeEffect
from rarebag._learners.trees import Forest
from rarebag._learners.trees.derived.columns import Derived
from rarebag._learners.trees.trees import Member, Trees
from rarebag._model.logit_link import LogitLink
from rarebag._model.maps import Isotonic
from rarebag._model.migration import from_format_1, from_format_2
from rarebag._model.model import Model
from rarebag._model.profile import Profile
from rarebag._model.softmax_link import SoftmaxLink
from rarebag._prior import Sigmoid
from rarebag._saving import SavingMixin
from rarebag._survey import ColumnRoles

# These names, and the classes' fields, are the saved format: see docs/contributing.md.
_PARTS = {
    "model": Model,
    "schema": Schema,
    "roles": ColumnRoles,
    "expansion": Expansion,
    "added column": AddedColumn,
    "profile": Profile,
    "time effect": TimeEffect,
    "forest": Forest,
    "member": Member,
    "trees": Trees,
    "derived": Derived,
    "linear": LinearPool,
    "design": LinearDesign,
    "classifiers": ClassifierPool,
    "calibration": LogitLink,
    "sigmoid": Sigmoid,
    "isotonic": Isotonic,
    "softmax": SoftmaxLink,
}


class ClassifierSavingMixin(SavingMixin):
    """Saves a fitted `Model`."""

    _parts = _PARTS

    @staticmethod
    def _upgraded(state: dict[str, Any], version: int) -> dict[str, Any]:
        state = from_format_1(state) if version == 1 else state
        return from_format_2(state) if version <= 2 else state
