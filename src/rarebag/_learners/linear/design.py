"""The columns that a linear member sees in place of the table's."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._data import Block, Schema, dense

_FEW_VALUES = 10
_TAIL, _WILD = 0.01, 5  # a wild column reaches this many times its usual range beyond it


@dataclass(eq=False)
class LinearDesign:
    """The numeric columns, a flag for each that had missing values, then one column a category.

    A missing number takes its column's `centre`. A missing category sets no column, except in the
    table's columns that are `apart`, which have a last level for it.
    """

    labels: list[str]
    n_levels: NDArray  # by column of the table; zero for numbers
    centre: NDArray  # by numeric column
    scale: NDArray
    flagged: NDArray  # positions among the numeric columns
    apart: list[int] = field(default_factory=list)
    limits: NDArray | None = None  # the least and the greatest value, by numeric column

    @classmethod
    def outline(cls, schema: Schema) -> Self:
        """Return the design that neither scales nor flags."""
        n_levels = np.zeros(schema.n_features, np.int64)
        n_levels[list(schema.categories)] = [len(levels) for levels in schema.categories.values()]
        n_levels[schema.gaps_apart] += 1
        n_numeric = np.count_nonzero(n_levels == 0)
        labels = schema.headers or [f"x{j}" for j in range(schema.n_features)]
        return cls(
            labels,
            n_levels,
            np.zeros(n_numeric),
            np.ones(n_numeric),
            np.empty(0, np.int64),
            schema.gaps_apart,
        )

    def fitted(self, block: Block, weight: NDArray) -> Self:
        """Return the design with centres, scales and flags learned from these rows."""
        X = self._numbers(block)
        present = np.full(X.shape[1], weight.sum())
        missing = self._take_missing(X)
        if missing is not None:
            present = np.maximum(present - weight @ missing, 1e-9 * present)
        centre = weight @ X / present
        nonzero = weight @ (X != 0)
        if sparse.issparse(X):
            squares = np.maximum(weight @ X.power(2) - present * centre**2, 0)
        else:
            squares = weight @ ((X - centre) ** 2 * (1 if missing is None else ~missing))
        # This is the standard deviation, except that a mostly-zero column is measured by its
        # other values: a rare flag blown up to unit variance would escape the penalty.
        scale = np.sqrt(squares / np.maximum(nonzero, 1e-300))
        constant = scale <= 1e-10 * np.abs(centre)
        scale[constant] = np.maximum(np.abs(centre[constant]), 1)
        # A column's only values may be tiny by chance, and a later, usual one would then swamp its
        # row. Such columns take at least the scale that is typical among them.
        counts = np.ravel((X != 0).sum(axis=0))
        few = counts < _FEW_VALUES
        if (seen := few & (counts > 0)).any():
            scale[few] = np.maximum(scale[few], np.median(scale[seen]))
        flagged = np.flatnonzero(weight @ missing) if missing is not None else self.flagged
        return replace(self, centre=centre, scale=scale, flagged=flagged)

    def clipped(self, block: Block, y: NDArray, unused: list[int]) -> Self | None:
        """Return the design that clips each column to its usual range, if any column is wild."""
        X = dense(self._numbers(block))
        X = np.where(np.isnan(X), self.centre, X)
        # A value may be extreme only among non-events, and then it is the signal.
        ends = [np.quantile(X[y == side], [_TAIL, 1 - _TAIL], axis=0) for side in np.unique(y)]
        low, high = np.min(ends, axis=(0, 1)), np.max(ends, axis=(0, 1))
        reach = np.maximum(X.max(axis=0) - high, low - X.min(axis=0))
        # The tame ones too, since their wild values may be yet to come.
        clips = (reach > 0) & (high > low) & ~np.isin(self.numeric, unused)
        limits = np.where(clips, [low, high], [[-np.inf], [np.inf]])
        is_wild = clips & (reach > _WILD * (high - low))
        return replace(self, limits=limits) if is_wild.any() else None

    @cached_property
    def numeric(self) -> NDArray:
        """The positions of the table's numeric columns."""
        return np.flatnonzero(self.n_levels == 0)

    @cached_property
    def sources(self) -> NDArray:
        """For each column of the design, the table's column that it comes from."""
        indicators = np.repeat(np.arange(len(self.n_levels)), self.n_levels)
        return np.concatenate([self.numeric, self.numeric[self.flagged], indicators])

    def expand(self, block: Block) -> Block:
        """Return the design's columns, in the user's units; sparse if there are categories."""
        X = self._numbers(block)
        missing = self._take_missing(X)
        if sparse.issparse(X):
            if missing is None:
                missing = sparse.csr_matrix(X.shape)
            else:
                X = X + missing.multiply(self.centre)
            return sparse.hstack([X, missing[:, self.flagged]], "csr") if len(self.flagged) else X
        if missing is not None:
            np.copyto(X, self.centre, where=missing)
        if len(self.flagged):
            flags = (
                np.zeros((len(X), len(self.flagged)))
                if missing is None
                else missing[:, self.flagged]
            )
            X = np.hstack([X, flags])
        return self._with_indicators(X, block) if self.n_levels.any() else X

    def terms(self, schema: Schema) -> list[tuple[str, str, Any]]:
        """Describe the design's columns in builtins: the table's column, a rule and its value."""
        numeric = [self.labels[j] for j in self.numeric]
        terms = [*zip(numeric, repeat("number"), self.centre.tolist())]
        if self.limits is not None:
            for i in np.flatnonzero(np.isfinite(self.limits[0])):
                terms[i] = (numeric[i], "clipped", (terms[i][2], *self.limits[:, i].tolist()))
        terms += [(numeric[i], "missing", None) for i in self.flagged]
        for j, values in sorted(schema.categories.items()):
            terms += [(self.labels[j], "equals", value) for value in values.tolist()]
            terms += [(self.labels[j], "missing", None)] * (j in self.apart)
        return terms

    def names(self, schema: Schema) -> list[str]:
        """Return the names of the design's columns."""
        forms = {"number": "{}", "missing": "{} is missing", "equals": "{}={}"}
        forms["clipped"] = "{0} clipped to [{1[1]:.4g}, {1[2]:.4g}]"
        return [forms[rule].format(label, value) for label, rule, value in self.terms(schema)]

    def _numbers(self, block: Block) -> Any:
        X = (block[:, self.numeric] if self.n_levels.any() else block).astype(np.float64)
        if self.limits is None:
            return X
        return (
            sparse.csr_matrix(dense(X).clip(*self.limits))
            if sparse.issparse(X)
            else X.clip(*self.limits)
        )

    def _take_missing(self, X: Any) -> Any:
        """Set missing values to zero, and return where they were, if anywhere."""
        values = X.data if sparse.issparse(X) else X
        if np.isfinite(values).all():
            return None
        if (infinite := np.isinf(values)).any():
            column = X.indices[infinite][0] if sparse.issparse(X) else np.nonzero(infinite)[1][0]
            raise ValueError(
                f"Column {self.labels[self.numeric[column]]!r} contains infinity, which a linear "
                "model cannot weigh. Replace it with NaN or a finite number."
            )
        missing = np.isnan(values)
        values[missing] = 0
        if sparse.issparse(X):
            return sparse.csr_matrix((missing * 1.0, X.indices, X.indptr), X.shape, copy=True)
        return missing

    def _with_indicators(self, X: NDArray, block: NDArray) -> sparse.csr_matrix:
        """Append the category columns. Every row gets the same number of entries."""
        categorical = np.flatnonzero(self.n_levels)
        n_rows, n_dense = X.shape
        codes = block[:, categorical]
        for j in self.apart:  # missing and unseen values change places
            own, last = codes[:, np.searchsorted(categorical, j)], self.n_levels[j] - 1
            own[:] = np.where(own == last, np.nan, np.fmin(own, last))
        has_level = ~np.isnan(codes)
        data = np.empty((n_rows, n_dense + len(categorical)))
        data[:, :n_dense], data[:, n_dense:] = X, has_level
        columns = np.empty(data.shape, np.int32)
        columns[:, :n_dense], columns[:, n_dense:] = (
            np.arange(n_dense),
            np.where(has_level, codes, 0),
        )
        columns[:, n_dense:] += n_dense + (np.cumsum(self.n_levels) - self.n_levels)[categorical]
        rows = np.arange(n_rows + 1) * data.shape[1]
        return sparse.csr_matrix((data.ravel(), columns.ravel(), rows), (n_rows, len(self.sources)))
