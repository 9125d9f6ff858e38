"""The `WordRisk` transformer."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from rarebag._data import Schema, learn_schema
from rarebag._data.column import MIXED, NUMBER, TEXT, spelled
from rarebag._data.labels import find_event, read_labels
from rarebag._data.libraries import read_column
from rarebag._data.records import as_records
from rarebag._data.sources import open_table
from rarebag._data.vectors import read_weights
from rarebag._features.base import TableTransformer
from rarebag._features.frames import (
    as_list,
    input_names,
    raw_columns,
    refuse_repeats,
    training_table,
    with_columns,
)
from rarebag._features.words.scorer import WordScorer, fit_scorer
from rarebag._runtime import in_memory, is_dask, one_blas_thread

OWNER = "WordRisk"


@dataclass(frozen=True, eq=False)
class Words:
    """The fitted state of a WordRisk: a scorer for each of the `columns`, of each of `targets`."""

    schema: Schema
    columns: list[int]
    targets: list
    scorers: list[WordScorer]

    def names(self, inputs: list[str]) -> tuple[list[str], list[str]]:
        """Return the names of the columns that stay, and of the new ones."""
        kept = [name for j, name in enumerate(inputs) if j not in self.columns]
        risks = ["risk"] if len(self.targets) == 1 else [f"risk of {each}" for each in self.targets]
        return kept, [f"{risk} from words in {inputs[j]}" for j in self.columns for risk in risks]

    def in_table(self, table: Any, scores: list[np.ndarray]) -> Any:
        """Return the table with each text column's scores in place of it."""
        if not scores:
            return table
        has_names = self.schema.headers and not (type(table) is np.ndarray and table.ndim == 2)
        dropped = list(map(self.schema.label, self.columns)) if has_names else self.columns
        new = self.names(input_names(self.schema))[1]
        return with_columns(table, new, np.vstack(scores), drop=dropped)

    def check(self) -> None:
        """Raise if the parts of a loaded state do not fit together."""
        for scorer, _ in zip(self.scorers, self.columns, strict=True):
            scorer.check()


class WordRisk(TableTransformer):
    """Replace each column of free text by the log-odds that its words give.

    They come from a logistic regression on the tf-idf of hashed words. `fit_transform` scores each
    row by a regression that has not seen it, so use it, not `fit` and `transform`, on the rows
    that train a classifier. Missing or blank text gives a missing value.

    Parameters
    ----------
    columns : list or "auto", default="auto"
        The names or positions of the text columns. "auto" takes those in which most rows have a
        text of their own, typically of three words or more.

    Attributes
    ----------
    columns_ : list
        The columns that are replaced.
    n_features_in_ : int
        The number of columns in the training table.
    feature_names_in_ : ndarray of str
        Their names, if all of them are strings.
    """

    _parts: ClassVar = {"words": Words, "word scorer": WordScorer, "schema": Schema}

    def __init__(self, columns: Any = "auto") -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the risk of each word.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The training rows, in memory.
        y : array-like of shape (n_rows,)
            Their labels, as for `fit_transform`.
        sample_weight : array-like of shape (n_rows,), optional
            Their weights. Only their ratios matter.

        Returns
        -------
        WordRisk
            This transformer.
        """
        self._fit(X, y, sample_weight, cross_fit=False)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Learn the risk of each word, and score the training rows out-of-fold.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The training rows, in memory.
        y : array-like of shape (n_rows,)
            Their labels. Two classes give the log-odds of the rarer, and more give those of each.
        sample_weight : array-like of shape (n_rows,), optional
            Their weights. Only their ratios matter.

        Returns
        -------
        table
            X without the text and with the log-odds at its right, of the same kind.
        """
        scores = self._fit(X, y, sample_weight, cross_fit=True)
        return self._model.in_table(self._aligned(X), scores)

    def transform(self, X: Any) -> Any:
        """Score new rows.

        Parameters
        ----------
        X : table, dict or list of dicts
            Rows with the columns of the training table. A Dask frame gives a lazy result.

        Returns
        -------
        table, dict or list of dicts
            X without the text and with the log-odds at its right, of the same kind.
        """
        model = self._fitted
        if is_dask(X):
            return X.map_partitions(self._transform_partition)
        table, scores = self._aligned(X), []
        columns = raw_columns(table, model.schema, model.columns)
        for j, column, scorer in zip(model.columns, columns, model.scorers, strict=True):
            texts, codes = _read_texts(column, model.schema, j, in_fit=False)
            scores.append(_by_row(scorer.score(texts), codes))
        return model.in_table(table, scores)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the training columns, for a table that had none.

        Returns
        -------
        ndarray of str
            The table's other columns, then the new ones.
        """
        kept, new = self._fitted.names(input_names(self._fitted.schema, input_features))
        return np.array(kept + new, dtype=object)

    @property
    def columns_(self) -> list:
        """The columns that are replaced."""
        return list(map(self._fitted.schema.label, self._fitted.columns))

    def _aligned(self, X: Any) -> Any:
        return X if as_records(X) else self._model.schema.align(X, OWNER)

    def _transform_partition(self, table: Any) -> Any:
        if len(table):
            return self.transform(table)
        return self.transform(table.reset_index(drop=True).reindex([0])).iloc[:0]

    def _fit(self, X: Any, y: Any, sample_weight: Any, *, cross_fit: bool) -> list[np.ndarray]:
        table = training_table(X)
        schema = Schema.of_columns(table)
        if isinstance(self.columns, str) and self.columns == "auto":
            positions = learn_schema(table)[0].free_text
        else:
            positions = [schema.position(column, "columns") for column in as_list(self.columns)]
        n_rows = open_table(table).shape[0]
        classes, labels = read_labels(in_memory(y), n_rows)
        if len(classes) < 2:
            raise ValueError("y has only one class, so words cannot tell anything about it.")
        weights = read_weights(in_memory(sample_weight), n_rows)
        weights = np.ones(n_rows) if weights is None else weights / weights[weights > 0].mean()
        targets = list(range(len(classes)))
        if len(classes) == 2:
            targets = [find_event(None, classes, np.bincount(labels, weights) / weights.sum())]
        scorers, scores = [], []
        for j, column in zip(positions, raw_columns(table, schema, positions), strict=True):
            texts, codes = _read_texts(column, schema, j, in_fit=True)
            by_class = np.zeros((len(texts) + 1, len(classes)))  # the last is for missing text
            np.add.at(by_class, (codes, labels), weights)
            totals, events = by_class[:-1].sum(axis=1), by_class[:-1, targets]
            with one_blas_thread():
                scorer, held_out = fit_scorer(texts, totals, events, cross_fit=cross_fit)
            scorers.append(scorer)
            scores += [] if held_out is None else [_by_row(held_out, codes)]
        model = Words(schema, positions, classes[targets].tolist(), scorers)
        kept, new = model.names(input_names(schema))
        refuse_repeats(kept + new)
        self._model = model
        return scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _read_texts(native: Any, schema: Schema, j: int, *, in_fit: bool) -> tuple[list, np.ndarray]:
    """Return a column's distinct texts, and each row's position among them or else -1."""
    try:
        column = read_column(native)
        if column.is_blank():
            return [], np.full(len(native), -1)
        if column.kind == NUMBER and not in_fit:  # a file's reader takes "1984" for a number
            column = spelled(column)
        if column.kind not in (TEXT, MIXED) or column.levels is None:
            raise ValueError(f"holds {column.kind}, but WordRisk needs text.")
    except (TypeError, ValueError) as error:
        raise type(error)(f"Column {schema.label(j)!r} {error}") from None
    texts = column.levels.tolist()
    is_missing = np.array([not text.strip() for text in texts] + [True])
    return texts, np.where(is_missing[column.values], -1, column.values)


def _by_row(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.vstack([scores, np.full(scores.shape[1], np.nan)]).T[:, codes]
