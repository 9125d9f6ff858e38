"""What a fit produces: the pool, its calibration, and their saved form."""

from rarebag._model.calibration import Calibration
from rarebag._model.classes import ClassPools, Softmax
from rarebag._model.maps import CALIBRATORS, probabilities
from rarebag._model.model import Model
from rarebag._model.saving import ClassifierSavingMixin

__all__ = [
    "CALIBRATORS",
    "Calibration",
    "ClassPools",
    "ClassifierSavingMixin",
    "Model",
    "Softmax",
    "probabilities",
]
