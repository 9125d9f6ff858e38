"""The input layer: users' tables, labels, weights and groups, checked and converted once."""

from rarebag._table.categories import MAX_CATEGORIES
from rarebag._table.labels import Labels, positive_rate, read_labels
from rarebag._table.matrix import Block, Matrix
from rarebag._table.schema import Schema
from rarebag._table.sources import take_rows
from rarebag._table.vectors import read_groups, read_weights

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
