"""Logistic regression on the tf-idf of hashed words."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
from scipy import sparse

N_FOLDS = 5
N_BUCKETS = 2**20


@dataclass(frozen=True, eq=False)
class WordScorer:
    """The log-odds of each target, from one column's words.

    Attributes
    ----------
    buckets : ndarray of shape (n_words,)
        The sorted hashes of the words that occurred in two texts or more.
    idf : ndarray of shape (n_words,)
        Their inverse document frequencies.
    coefficients : ndarray of shape (n_words, n_targets)
    intercepts : ndarray of shape (n_targets,)
    """

    buckets: np.ndarray
    idf: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray

    def score(self, texts: list[str]) -> np.ndarray:
        """Return a row of log-odds for each text."""
        words = _tf_idf(_count_words(texts), self.buckets, self.idf)
        return words @ self.coefficients + self.intercepts

    def check(self) -> None:
        """Raise if the arrays of a loaded scorer do not fit together."""
        n_words = len(self.buckets)
        if len(self.idf) != n_words or self.coefficients.shape != (n_words, len(self.intercepts)):
            raise ValueError("its coefficients do not fit its words")


def fit_scorer(
    texts: list[str], totals: np.ndarray, events: np.ndarray, *, cross_fit: bool
) -> tuple[WordScorer, np.ndarray | None]:
    """Return a scorer of distinct texts and, with `cross_fit`, their out-of-fold log-odds.

    `totals` has the sample weight of each text's rows, and `events` the part of it in each target.
    """
    counts = _count_words(texts)
    frequency = np.bincount(counts[totals > 0].indices, minlength=N_BUCKETS)
    # A word of one text alone teaches nothing, and may be a name.
    buckets = np.flatnonzero(frequency > 1).astype(np.int32)
    idf = 1 + np.log(np.count_nonzero(totals) / frequency[buckets])
    words = _tf_idf(counts, buckets, idf)
    scorer = WordScorer(buckets, idf, *_regress(words, totals, events))
    if not cross_fit:
        return scorer, None
    # A text's fold depends on its words alone. So copies share a fold, and neither the order of
    # the rows nor any label has a say in it.
    starts, ends = counts.indptr[:-1].tolist(), counts.indptr[1:].tolist()
    hashes = counts.indices.astype("<i4")
    folds = np.array([crc32(hashes[a:b]) % N_FOLDS for a, b in zip(starts, ends, strict=True)])
    held_out = np.empty(events.shape)
    for fold in np.unique(folds):
        rest = folds != fold
        coefficients, intercepts = _regress(words[rest], totals[rest], events[rest])
        held_out[~rest] = words[~rest] @ coefficients + intercepts
    return scorer, held_out


def _count_words(texts: list[str]) -> sparse.csr_matrix:
    from sklearn.feature_extraction.text import HashingVectorizer

    if not texts:
        return sparse.csr_matrix((0, N_BUCKETS))
    # These settings are part of the saved format.
    return HashingVectorizer(
        token_pattern=r"\w+", n_features=N_BUCKETS, alternate_sign=False, norm=None
    ).transform(texts)


def _tf_idf(counts: sparse.csr_matrix, buckets: np.ndarray, idf: np.ndarray) -> sparse.csr_matrix:
    """Return rows of length one, with a column for each bucket."""
    n_texts = counts.shape[0]
    columns = np.searchsorted(buckets, counts.indices)
    is_kept = columns < len(buckets)
    is_kept[is_kept] = buckets[columns[is_kept]] == counts.indices[is_kept]
    rows, columns = np.repeat(np.arange(n_texts), np.diff(counts.indptr))[is_kept], columns[is_kept]
    values = (1 + np.log(counts.data[is_kept])) * idf[columns]
    values /= np.sqrt(np.bincount(rows, values**2))[rows]
    starts = np.searchsorted(rows, np.arange(n_texts + 1))
    return sparse.csr_matrix((values, columns, starts), (n_texts, len(buckets)))


def _regress(
    words: sparse.csr_matrix, totals: np.ndarray, events: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients and the intercepts of each target against the rest."""
    from sklearn.linear_model import LogisticRegression

    # Half an event and half a non-event without words keep the log-odds finite in any fold.
    n_words = words.shape[1]
    words = sparse.vstack([words, sparse.csr_matrix((1, n_words))], "csr")
    words.resize(words.shape[0], max(n_words, 1))
    coefficients, intercepts = [], []
    for own in events.T:
        weights = np.array([np.append(totals - own, 0.5), np.append(own, 0.5)])
        labels, rows = np.nonzero(weights > 0)
        model = LogisticRegression(solver="newton-cg", tol=1e-5)
        model.fit(words[rows], labels, sample_weight=weights[labels, rows])
        coefficients.append(model.coef_[0, :n_words])
        intercepts.append(model.intercept_[0])
    return np.column_stack(coefficients), np.array(intercepts)
