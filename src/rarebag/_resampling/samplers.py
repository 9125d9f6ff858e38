"""Run an imbalanced-learn sampler, and keep track of which rows it returns."""

from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from rarebag._data import take_rows


class Resampled(NamedTuple):
    """Resampled training data."""

    X: Any
    y: NDArray
    rows: NDArray[np.intp]  # each row's number in the input, or -1 where it was made up


def steps_of(sampler: Any) -> list[Any]:
    """Return the samplers that `sampler` runs: itself, or the steps of its pipeline."""
    if hasattr(sampler, "steps"):
        return [step for _, part in sampler.steps for step in steps_of(part)]
    if not hasattr(sampler, "fit_resample") or isinstance(sampler, type):
        raise ValueError(
            f"sampler must be an imbalanced-learn sampler such as TomekLinks(), or a pipeline of "
            f"samplers alone, but has {sampler!r}. Transformers go in front: "
            "make_pipeline(StandardScaler(), ResampledClassifier(...))."
        )
    return [sampler]


def is_uniform(sampler: Any) -> bool:
    """Say whether every row of a class has the same chance, whatever its features."""
    from imblearn.over_sampling import RandomOverSampler
    from imblearn.under_sampling import RandomUnderSampler

    # Subclasses may choose otherwise, and shrinkage blurs the rows that it repeats.
    return all(
        type(step) in (RandomUnderSampler, RandomOverSampler) and not any(_shrinkages(step))
        for step in steps_of(sampler)
    )


def _shrinkages(sampler: Any) -> Any:
    shrinkage = getattr(sampler, "shrinkage", None)
    return shrinkage.values() if isinstance(shrinkage, dict) else [shrinkage]


def resample(sampler: Any, X: Any, y: NDArray) -> Resampled:
    """Fit `sampler` and return what it makes of the rows."""
    rows = np.arange(len(y))
    for step in steps_of(sampler):
        X, y, origin = _run(step, X, y)
        rows = np.where(origin < 0, -1, rows[origin])
    return Resampled(X, y, rows)


def _run(sampler: Any, X: Any, y: NDArray) -> Resampled:
    from imblearn.over_sampling.base import BaseOverSampler

    if is_uniform(sampler):
        # Drawing row numbers works for every kind of table, and copies only the rows drawn.
        sampler.fit_resample(np.arange(len(y), dtype=np.float64)[:, None], y)
        rows = sampler.sample_indices_
        return Resampled(take_rows(X, rows), y[rows], rows)
    # imbalanced-learn knows pandas, and mistakes other frames for it.
    frame: Any = None if hasattr(X, "iloc") else nw.from_native(X, pass_through=True)
    is_foreign = isinstance(frame, nw.DataFrame)
    if is_foreign and not isinstance(named := getattr(sampler, "categorical_features", ""), str):
        # It gets an array, in which columns have no names.
        places = [frame.columns.index(c) if isinstance(c, str) else c for c in named]
        sampler.set_params(categorical_features=places)
    new_X, new_y = sampler.fit_resample(frame.to_numpy() if is_foreign else X, y)
    new_y = np.asarray(new_y)
    rows = np.full(len(new_y), -1)
    if isinstance(sampler, BaseOverSampler):
        rows[: len(y)] = np.arange(len(y))
    elif len(getattr(sampler, "sample_indices_", ())) == len(new_y):
        kept = sampler.sample_indices_
        return Resampled(take_rows(X, kept), y[kept], kept)
    if is_foreign:
        columns = [column.tolist() if column.dtype == object else column for column in new_X.T]
        named = dict(zip(frame.columns, columns, strict=True))
        new_X = nw.from_dict(named, backend=frame.implementation).to_native()
    return Resampled(new_X, new_y, rows)
