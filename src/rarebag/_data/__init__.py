"""The input layer: users' tables, labels, weights and groups, checked and converted once."""

from rarebag._data.labels import class_rates, find_event, stated_rates
from rarebag._data.learning import learn_schema
from rarebag._data.matrix import Block, Matrix, column_of, dense
from rarebag._data.schema import Schema
from rarebag._data.sources import take_rows
from rarebag._data.splitting import deal_folds, deal_folds_by_class, hold_out, most_folds
from rarebag._data.target import Outcomes, Target, read_outcomes

__all__ = [
    "Block",
    "Matrix",
    "Outcomes",
    "Schema",
    "Target",
    "class_rates",
    "column_of",
    "deal_folds",
    "deal_folds_by_class",
    "dense",
    "find_event",
    "hold_out",
    "learn_schema",
    "most_folds",
    "read_outcomes",
    "stated_rates",
    "take_rows",
]
