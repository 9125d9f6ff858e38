"""Set aside a share of the rows, at the natural rate and with groups kept whole."""

import numpy as np
from numpy.typing import NDArray


def hold_out(
    y: NDArray[np.bool_],
    groups: NDArray | None,
    rows: NDArray,
    share: float,
    rng: np.random.RandomState,
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Split `rows` into those to train on and those held out; each part has both classes.

    `groups` holds integer codes from 0.
    """
    y = y[rows]
    rare = y if 2 * y.sum() <= len(y) else ~y
    unit = np.arange(len(y)) if groups is None else groups[rows]
    has_rare, has_common = np.bincount(unit, rare) > 0, np.bincount(unit, ~rare) > 0
    held = np.zeros(len(has_rare), dtype=bool)
    for stratum in (has_rare & has_common, has_rare & ~has_common, has_common & ~has_rare):
        units = np.flatnonzero(stratum)
        if len(units) > 1:
            held[rng.permutation(units)[: max(1, round(share * len(units)))]] = True
    parts = np.flatnonzero(~held[unit]), np.flatnonzero(held[unit])
    if any(y[part].all() or not y[part].any() for part in parts):
        noun = "sample" if groups is None else "group"
        raise ValueError(
            f"Holding rows out needs each class in at least 2 {noun}s, but one class is in "
            f"{min(has_rare.sum(), has_common.sum())} {noun}(s). Add data"
            + ("." if groups is None else ", or use finer groups.")
        )
    return rows[parts[0]], rows[parts[1]]
