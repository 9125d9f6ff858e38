"""Read and edit LightGBM's text format, in which each tree is a run of `key=values` lines."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

MAX_LEAVES = 256  # a leaf's number is held in one byte
CATEGORICAL, DEFAULT_LEFT, MISSING_BITS, ZERO_IS_MISSING = 1, 2, 12, 4  # in `decision_type`


def lines(text: str, key: str) -> list[str]:
    """Return the value of every line with this key."""
    return re.findall(f"\n{key}=(.*)", text)


def numbers(text: str, key: str, dtype: type = np.float64) -> NDArray:
    """Return the numbers on all lines with this key, end to end."""
    return np.fromstring(" ".join(filter(None, lines(text, key))), dtype, sep=" ")


def with_lines(text: str, key: str, rows: Iterable[NDArray]) -> str:
    """Put new numbers on each line with this key."""
    values = (" ".join(map(repr, row.tolist())) for row in rows)
    text = re.sub(f"\n{key}=.*", lambda _: f"\n{key}={next(values)}", text)
    # The loader aborts on stale sizes, and does without them.
    return re.sub("\ntree_sizes=.*", "", text, count=1)


def count_trees(text: str) -> int:
    """Return the number of trees."""
    return text.count("\nTree=")


def has_linear_leaves(text: str) -> bool:
    """Return whether the leaves hold linear models in place of constants."""
    return "\nis_linear=1" in text


def log_odds_scale(text: str) -> float:
    """Return the factor from one model's raw score to its log-odds."""
    scale = float(lines(text, "objective")[0].partition("sigmoid:")[2] or 1)
    return scale / count_trees(text) if "\naverage_output\n" in text else scale


def is_sum_of_leaves(text: str) -> bool:
    """Return whether the log-odds are a plain sum of one constant from each tree."""
    return (
        not has_linear_leaves(text)
        and "\naverage_output\n" not in text
        and set(lines(text, "objective")) == {"binary sigmoid:1"}
    )


def is_compilable(text: str) -> bool:
    """Return whether the compiled forest can express these models."""
    kinds = numbers(text, "decision_type", np.int64)
    return bool(
        is_sum_of_leaves(text)
        and numbers(text, "num_leaves").max() <= MAX_LEAVES
        and not (kinds & (MISSING_BITS | CATEGORICAL) == ZERO_IS_MISSING).any()
    )
