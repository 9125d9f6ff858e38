"""Labels of any type, and event rates stated in terms of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rarebag._data.column import MISSING, NUMBER, TEXT, Column
from rarebag._data.sources import listed
from rarebag._data.vectors import open_vector, read_vector, refuse_missing
from rarebag._prior import check_rate

MAX_CLASSES = 100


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
    found, codes = _find_classes(column)
    if classes is None:
        return found, codes
    known = np.asarray(classes).tolist()
    if unknown := [label for label in found.tolist() if label not in known]:
        raise ValueError(
            f"y has labels that were not seen in fit: {listed(unknown)}. "
            f"The classes are {listed(known)}."
        )
    return np.asarray(classes), np.array([*map(known.index, found.tolist())], np.uint8)[codes]


def _find_classes(column: Column) -> tuple[np.ndarray, np.ndarray]:
    values = column.values
    is_other = values != values[0]
    rows = [0, int(is_other.argmax())] if is_other.any() else [0]
    if len(rows) == 1 or np.array_equal(is_other, values == values[rows[1]]):
        distinct, codes = values[rows], is_other.view(np.uint8)  # two classes need no sort
    else:
        distinct, codes = np.unique(values, return_inverse=True)
    if values.dtype.kind not in "US" and column._replace(values=distinct).missing().any():
        refuse_missing(column.missing(), "y")
    found = distinct if column.levels is None else column.levels[distinct]
    if found.dtype == object:
        found = found.astype(str)
    if found.dtype.kind == "f" and not (np.isfinite(found) & (found == found.round())).all():
        raise ValueError(
            "Unknown label type: continuous. y must hold classes, such as 0 and 1, not fractions "
            "or infinity."
        )
    if len(found) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(found):,} classes, and the limit is {MAX_CLASSES}. If it holds counts or "
            "amounts, say which rows are events, as in y > 0."
        )
    order = np.argsort(found)
    if (np.diff(order) > 0).all():
        return found, codes.astype(np.uint8, copy=False)
    return found[order], np.argsort(order).astype(np.uint8)[codes]


def find_event(pos_label: Any, classes: np.ndarray, rates: np.ndarray) -> int:
    """Return the position of `pos_label`, or else of the last of the rarest classes."""
    labels = classes.tolist()
    if pos_label is None:
        return len(rates) - 1 - int(np.argmin(rates[::-1].round(12)))
    if np.ndim(pos_label) or pos_label not in labels:
        raise ValueError(f"pos_label={pos_label!r} is not among the labels of y, {listed(labels)}.")
    return labels.index(pos_label)


def class_rates(
    prevalence: Any, classes: np.ndarray, rates: np.ndarray, pos_label: Any = None
) -> np.ndarray:
    """Return each class's rate in use. Classes that `prevalence` leaves out keep their ratios."""
    if prevalence is None:
        return rates
    stated, labels = stated_rates(prevalence, classes, pos_label), classes.tolist()
    rest = np.array([label not in stated for label in labels])
    left = 1 - sum(stated.values())
    if abs(left) > 1e-9 if not rest.any() else left <= 0:
        demand = "sum to less than 1" if rest.any() else "sum to 1"
        raise ValueError(f"The rates in prevalence must {demand}, but it is {prevalence!r}.")
    shares = rates / (rates[rest].sum() or 1)
    return np.array(
        [stated.get(label, left * own) for label, own in zip(labels, shares, strict=True)]
    )


def stated_rates(prevalence: Any, classes: np.ndarray, pos_label: Any) -> dict[Any, float]:
    """Return `prevalence` as a dict of rates by label."""
    labels = classes.tolist()
    if not isinstance(prevalence, Mapping):
        rate = check_rate(prevalence, "prevalence")
        if pos_label is not None:
            return {labels[find_event(pos_label, classes, np.empty(0))]: rate}
        if labels not in ([0, 1], [-1, 1]):
            raise ValueError(
                f"With the labels {listed(labels)}, a plain prevalence does not say which class "
                f"it is the rate of. Pass a dict, such as {{{labels[0]!r}: {rate}}}, or pos_label."
            )
        return {labels[1]: rate}
    if not prevalence or any(label not in labels for label in prevalence):
        raise ValueError(
            f"The keys of prevalence must be among the labels {listed(labels)}, "
            f"but it is {prevalence!r}."
        )
    return {label: check_rate(rate, f"prevalence[{label!r}]") for label, rate in prevalence.items()}
