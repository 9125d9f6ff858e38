"""The design on a common scale, which is where coefficients are fitted and penalised."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._data import Block, dense
from rarebag._learners.linear.design import LinearDesign
from rarebag._newton import with_ones

MOST_DENSE_TERMS = 150  # a dense Hessian costs the square of this for each row


@dataclass
class Scaling:
    """Turns blocks into the terms that are fitted, followed by a column of ones."""

    design: LinearDesign
    fitted: NDArray  # positions in the design
    centre: NDArray  # by fitted term
    scale: NDArray

    @classmethod
    def of(cls, design: LinearDesign, unused: list[int], sample: Any) -> "Scaling":
        """Return the scaling of all the design's terms but those of the `unused` columns."""
        fitted = np.flatnonzero(~np.isin(design.sources, unused))
        padding = (0, len(design.sources) - len(design.numeric))
        centre = np.pad(design.centre, padding)
        if sparse.issparse(sample) and len(fitted) > MOST_DENSE_TERMS:
            # Centring any column but a nearly full one would fill the matrix.
            centre[: sample.shape[1]] *= sample.getnnz(axis=0) == sample.shape[0]
        scale = np.pad(design.scale, padding, constant_values=1)
        return cls(design, fitted, centre[fitted], scale[fitted])

    def only(self, kept: NDArray) -> "Scaling":
        """Return the scaling of some of the fitted terms."""
        return Scaling(self.design, self.fitted[kept], self.centre[kept], self.scale[kept])

    @property
    def is_narrow(self) -> bool:
        """Whether the terms are few enough to be dense."""
        return len(self.fitted) <= MOST_DENSE_TERMS

    def __call__(self, block: Block) -> Block:
        return self.terms(self.design.expand(block))

    def terms(self, X: Block) -> Block:
        """Return the terms of rows that the design has already expanded."""
        X = X if len(self.fitted) == X.shape[1] else X[:, self.fitted]
        if sparse.issparse(X) and not self.is_narrow:
            centred = np.flatnonzero(self.centre)
            rows = np.arange(X.shape[0] + 1) * len(centred)
            entries = (np.tile(values, X.shape[0]) for values in (self.centre[centred], centred))
            X = X - sparse.csr_matrix((*entries, rows), X.shape)
            X.data /= self.scale[X.indices]
            return with_ones(X)
        X = with_ones(dense(X))
        X[:, :-1] -= self.centre
        X[:, :-1] /= self.scale
        return X

    def to_users_units(self, fitted: NDArray) -> NDArray:
        """Return the whole design's coefficients and the intercept. It is linear, along axis 0."""
        coef = np.zeros((len(self.design.sources) + 1, *fitted.shape[1:]))
        coef[self.fitted] = (fitted[:-1].T / self.scale).T
        coef[-1] = fitted[-1] - self.centre @ coef[self.fitted]
        return coef

    def from_users_units(self, coef: NDArray, intercept: float) -> NDArray:
        """Return the fitted terms' coefficients and their intercept."""
        own = coef[self.fitted]
        return np.append(own * self.scale, intercept + self.centre @ own)

    def sums(self, by_design: NDArray, total: NDArray) -> NDArray:
        """Turn weighted sums of the design's columns, and of the weights, into the terms'."""
        own = (by_design[..., self.fitted] - np.multiply.outer(total, self.centre)) / self.scale
        return np.concatenate([own, np.asarray(total)[..., None]], axis=-1)
