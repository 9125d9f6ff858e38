"""The input layer: users' tables, labels, weights and groups, checked and converted once."""

from rarebag._table._categories import MAX_CATEGORIES
from rarebag._table._labels import Labels, positive_rate, read_labels
from rarebag._table._matrix import Block, Matrix
from rarebag._table._schema import Schema
from rarebag._table._sources import take_rows
from rarebag._table._vectors import read_groups, read_weights

__all__ = [
    "MAX_CATEGORIES",
    "Block",
    "Labels",
    "Matrix",
    "Schema",
    "positive_rate",
    "read_groups",
    "read_labels",
    "read_weights",
    "take_rows",
]
