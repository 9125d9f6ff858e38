"""The input layer: users' tables, labels, weights and groups, checked and converted once."""

from rarebag._data.labels import positive_rate
from rarebag._data.learning import learn_schema
from rarebag._data.matrix import Block, Matrix
from rarebag._data.schema import Schema
from rarebag._data.sources import take_rows
from rarebag._data.splitting import deal_folds, hold_out, most_folds
from rarebag._data.target import Outcomes, Target, read_outcomes

__all__ = [
    "Block",
    "Matrix",
    "Outcomes",
    "Schema",
    "Target",
    "deal_folds",
    "hold_out",
    "learn_schema",
    "most_folds",
    "positive_rate",
    "read_outcomes",
    "take_rows",
]
