"""What a fit produces: the pools, their link, and their saved form."""

from rarebag._model.logit_link import LogitLink
from rarebag._model.maps import CALIBRATORS
from rarebag._model.model import Model
from rarebag._model.saving import ClassifierSavingMixin
from rarebag._model.softmax_link import SoftmaxLink

__all__ = ["CALIBRATORS", "ClassifierSavingMixin", "LogitLink", "Model", "SoftmaxLink"]
