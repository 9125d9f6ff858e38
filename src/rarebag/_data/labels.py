"""Binary labels of any type, and event rates stated in terms of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rarebag._data.column import MISSING, NUMBER, TEXT, Column
from rarebag._data.sources import listed
from rarebag._data.vectors import open_vector, read_vector, refuse_missing
from rarebag._prior import check_rate


def read_labels(
    y: Any, n_rows: int | None = None, classes: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, or else the given ones, and each row's position among them."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    native = open_vector(y, "y", n_rows)
    if len(native) == 0:
        raise ValueError("y is empty.")
    if isinstance(native, np.ndarray) and native.dtype.kind in "US":
        column = Column(TEXT, native)  # comparing fixed-width text is quicker than hashing it
    else:
        column = read_vector(native, "y")
    if column.kind not in (NUMBER, TEXT, MISSING):
        raise ValueError(f"Unknown label type: y holds {column.kind}. Use numbers or text.")
    found, is_last = _find_classes(column)
    if classes is not None:
        known = np.asarray(classes).tolist()
        if unknown := [label for label in found.tolist() if label not in known]:
            raise ValueError(
                f"y has labels that were not seen in fit: {listed(unknown)}. "
                f"The classes are {listed(known)}."
            )
        is_second = is_last if found.tolist()[-1] == known[1] else ~is_last
        return np.asarray(classes), is_second.view(np.uint8)
    if len(found) > 2:
        raise ValueError(
            f"Only binary classification is supported. y has {len(found):,} classes: "
            f"{listed(found.tolist())}. For more than two, wrap the model in "
            "sklearn.multiclass.OneVsRestClassifier."
        )
    return found, (is_last & (len(found) > 1)).view(np.uint8)


def _find_classes(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes and, if there are at most two, which rows have the last."""
    values = column.values
    is_first = values == values[0]
    rows = [0] if is_first.all() else [0, int(is_first.argmin())]
    others = np.count_nonzero(values == values[rows[1]]) if len(rows) == 2 else 0
    binary = np.count_nonzero(is_first) + others == len(values)
    distinct = column._replace(values=values[rows] if binary else np.unique(values))
    if values.dtype.kind not in "US" and distinct.missing().any():
        refuse_missing(column.missing(), "y")
    found = distinct.values if column.levels is None else column.levels[distinct.values]
    if found.dtype == object:
        found = found.astype(str)
    if found.dtype.kind == "f" and not (np.isfinite(found) & (found == found.round())).all():
        raise ValueError(
            "Unknown label type: continuous. y must hold two classes, such as 0 and 1, not "
            "fractions or infinity."
        )
    order = np.argsort(found)
    return found[order], is_first if order[-1] == 0 else ~is_first


def positive_rate(prevalence: Any, classes: np.ndarray) -> float:
    """Return the rate of `classes[1]`, from a float or from a dict of rates by label."""
    labels = np.asarray(classes).tolist()
    if not isinstance(prevalence, Mapping):
        rate = check_rate(prevalence, "prevalence")
        if labels not in ([0, 1], [-1, 1]):
            raise ValueError(
                f"With the labels {listed(labels)}, a plain prevalence does not say which class "
                f"it is the rate of. Pass a dict: {{{labels[0]!r}: {rate}}} or "
                f"{{{labels[1]!r}: {rate}}}."
            )
        return rate
    if not prevalence or any(label not in labels for label in prevalence):
        raise ValueError(
            f"The keys of prevalence must be among the labels {listed(labels)}, "
            f"but it is {prevalence!r}."
        )
    rates = {
        labels.index(label): check_rate(rate, f"prevalence[{label!r}]")
        for label, rate in prevalence.items()
    }
    if len(rates) == 2 and abs(sum(rates.values()) - 1) > 1e-9:
        raise ValueError(f"The two rates in prevalence must sum to 1, but it is {prevalence!r}.")
    return rates[1] if 1 in rates else 1 - rates[0]
