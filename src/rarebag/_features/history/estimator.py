"""The `History` transformer."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from rarebag._data import Schema
from rarebag._data.records import as_records
from rarebag._features.base import TableTransformer
from rarebag._features.frames import input_names, training_table, with_columns
from rarebag._features.history.choosing import choose_columns
from rarebag._features.history.durations import spell_duration
from rarebag._features.history.fitting import Replay, empty_logbook
from rarebag._features.history.ledger import Ledger
from rarebag._features.history.logbook import Logbook
from rarebag._features.history.reading import OWNER, Columns
from rarebag._runtime import in_memory, is_dask


class History(TableTransformer):
    """Add columns on the past of each row's card, device, customer or other key.

    A row sees only strictly earlier rows, and only labels older than `label_delay`, in training
    and in serving alike. For each key it gets the time since the last row, event and non-event.
    For each half-life it also gets the decayed count of rows, the event rate, and each value
    relative to the key's mean; for the longest, that mean too.

    The fitted state holds the keys themselves. Many threads may use one History at once.

    Parameters
    ----------
    time : str or int
        The column with each row's time: dates, or plain numbers.
    keys : list
        The columns that say whose row it is. A tuple of columns in the list is one key.
    values : list or "auto", default="auto"
        The numeric columns to follow. "auto" takes the first ten, other than flags and columns
        that rise or fall with the time.
    half_lives : list of durations or "auto", default="auto"
        The ages at which a row counts half. A duration is a `timedelta` or a text such as
        ``"7D"``, ``"12h"``, ``"30min"`` or ``"10s"``; it is a number if the time is one. "auto"
        takes three for each key, from twice its median gap to a quarter of the log.
    label_delay : duration or None, default=None
        How long it takes to learn a row's label. None uses no labels.

    Attributes
    ----------
    values_ : list
        The columns that are followed.
    half_lives_ : dict
        Each key's half-lives.
    n_keys_ : dict
        How many distinct values of each key are remembered now.
    n_features_in_ : int
        The number of columns in the training table.
    feature_names_in_ : ndarray of str
        Their names, if all of them are strings.
    """

    _parts: ClassVar = {"logbook": Logbook, "columns": Columns, "ledger": Ledger, "schema": Schema}

    def __init__(
        self,
        time: str | int,
        keys: Any,
        *,
        values: Any = "auto",
        half_lives: Any = "auto",
        label_delay: Any = None,
    ) -> None:
        self.time = time
        self.keys = keys
        self.values = values
        self.half_lives = half_lives
        self.label_delay = label_delay

    def fit(self, X: Any, y: Any = None) -> Self:
        """Forget everything, and record a log without making its features.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The log, as for `fit_transform`.
        y : array-like of shape (n_rows,), optional
            The labels, as for `fit_transform`.

        Returns
        -------
        History
            This transformer.
        """
        self._fit(X, y, describe=False)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Forget everything, record a log, and give each row what was known before it.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The log, in any order. A Dask frame's partitions must be in the order of time.
        y : array-like of shape (n_rows,), optional
            The labels, which `label_delay` needs, missing where they are not known yet. The
            event is 1 or True; with other labels, it is every class but the most common.

        Returns
        -------
        table
            X with the new columns at its right, of the same kind and in the same order.
        """
        return self._fit(X, y, describe=True)

    def transform(self, X: Any) -> Any:
        """Give later rows what was known before each, and record nothing.

        Parameters
        ----------
        X : table, dict or list of dicts
            Rows from no earlier than those recorded. Each also sees the earlier rows of X.

        Returns
        -------
        table, dict or list of dicts
            X with the new columns at its right, of the same kind and in the same order.
        """
        logbook = self._fitted
        if is_dask(X):
            log, scratch = _partitioned(X), logbook.copy()
            for rows, _ in log.parts(logbook.columns):
                log.set_aside(scratch, rows, None)
                scratch.update(rows)
            return log.with_features(logbook)
        table = X if as_records(X) else logbook.schema.align(X, OWNER)
        return with_columns(table, logbook.new_names, logbook.features(logbook.columns.read(table)))

    def update(self, X: Any) -> Self:
        """Record that rows happened. If it raises, nothing is recorded.

        Parameters
        ----------
        X : table, dict or list of dicts
            Rows from no earlier than those recorded. Pass each row once.

        Returns
        -------
        History
            This transformer.
        """
        logbook = self._fitted
        if is_dask(X):
            logbook = logbook.copy()  # a later partition may fail
            for rows, _ in _partitioned(X).parts(logbook.columns):
                logbook.update(rows)
            self._model = logbook
        elif not _is_empty(X):
            logbook.update(logbook.columns.read(X))
        return self

    def add_labels(self, X: Any, y: Any) -> Self:
        """Record outcomes, non-events included. If it raises, nothing is recorded.

        A label counts once it is older than `label_delay`, however early it is added.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows whose outcomes are now known, of any age. Only their times and keys are read.
        y : array-like of shape (n_rows,), or one label
            Their labels. Missing ones are skipped. Pass each label once.

        Returns
        -------
        History
            This transformer.
        """
        logbook = self._fitted
        if logbook.delay is None:
            raise ValueError("This History uses no labels. Set label_delay, and fit it again.")
        columns = logbook.columns.without_values
        if is_dask(X):
            parts = list(_partitioned(X, y).parts(columns, in_order=False))
        elif _is_empty(X):
            parts = []
        else:
            is_single = isinstance(y, str) or not np.iterable(y)
            parts = [(columns.read(X), [y] if is_single else in_memory(y))]
        for rows, is_event in [logbook.read_labels(*part) for part in parts]:
            logbook.add_labels(rows, is_event)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the training columns, for a table that had none.

        Returns
        -------
        ndarray of str
            The table's own columns, then the new ones.
        """
        inputs = input_names(self._fitted.schema, input_features)
        new = [name for names in self._fitted.names(inputs) for name in names]
        return np.array(inputs + new, dtype=object)

    @property
    def values_(self) -> list:
        """The columns that are followed."""
        return list(map(self._fitted.schema.label, self._fitted.columns.values))

    @property
    def half_lives_(self) -> dict:
        """Each key's half-lives, shortest first."""
        is_date = self._fitted.columns.is_date
        return {
            key: [spell_duration(h, is_date=True) if is_date else h for h in ledger.half_lives]
            for key, ledger in self._ledgers().items()
        }

    @property
    def n_keys_(self) -> dict:
        """How many distinct values of each key are remembered now."""
        return {key: len(ledger.slots) for key, ledger in self._ledgers().items()}

    def _ledgers(self) -> dict[Any, Ledger]:
        logbook = self._fitted
        keys = [tuple(map(logbook.schema.label, key)) for key in logbook.columns.keys]
        names = [key[0] if len(key) == 1 else key for key in keys]
        return dict(zip(names, logbook.ledgers, strict=True))

    def _fit_partitions(self, X: Any, y: Any, *, describe: bool) -> Any:
        log = _partitioned(X, None if self.label_delay is None else y)
        columns, _ = choose_columns(log.first_table(), self.time, self.keys, self.values)
        logbook = empty_logbook(columns, log.parts(columns), self.half_lives, self.label_delay)
        replay = Replay(logbook)
        for rows, labels in log.parts(columns):
            if describe:
                log.set_aside(logbook, rows, labels)
            replay.add(rows, labels, describe=False)
        self._model = replay.finish()
        return log.with_features(logbook) if describe else None

    def _fit(self, X: Any, y: Any, *, describe: bool) -> Any:
        if is_dask(X):
            return self._fit_partitions(X, y, describe=describe)
        table, y = training_table(X), in_memory(y)
        columns, matrix = choose_columns(table, self.time, self.keys, self.values)
        rows = columns.rows_of(table, matrix)
        replay = Replay(empty_logbook(columns, [(rows, y)], self.half_lives, self.label_delay))
        features = replay.add(rows, y, describe=describe)
        self._model = replay.finish()
        if not describe:
            return None
        table = X if as_records(X) else columns.schema.align(X, OWNER)
        return with_columns(table, self._model.new_names, features)

    def __getstate__(self) -> dict[str, Any]:
        # Another thread may update this one while it is being written.
        still: Any = object.__new__(type(self))
        vars(still).update(vars(self))
        if hasattr(self, "_model"):
            still._model = self._model.copy()
        return TableTransformer.__getstate__(still)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.label_delay is not None
        return tags


def _is_empty(X: Any) -> bool:
    """Tell whether a batch has no rows, as on a quiet day. An empty dict is a row, and no batch."""
    return not X if isinstance(X, list) else getattr(X, "shape", ())[:1] == (0,)


def _partitioned(X: Any, y: Any = None) -> Any:
    from rarebag._features.history.partitioned import PartitionedLog

    return PartitionedLog(X, y)
