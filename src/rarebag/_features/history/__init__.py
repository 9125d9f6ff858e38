"""Features from each key's past.

`estimator` is the interface. `reading` turns a table into rows in the order of time, `logbook`
holds what has been recorded, with one `ledger` for each key column, and `recurrence` is the
arithmetic.
"""

from rarebag._features.history.estimator import History

__all__ = ["History"]
