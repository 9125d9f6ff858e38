"""Tell whether a column's shares have moved from those in the profile, and say how."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, rel_entr

from rarebag._display import percent
from rarebag._model.profile import MISSING, OTHER_LEVELS, UNSEEN, Profile

_FALSE_ALARMS = 0.05
# Half the 0.1 at which a population stability index is usually read as a shift, since a test looks
# at one set of values and the index adds up all of them.
_LEAST_SHIFT = 0.05
_LEAST_EFFECT = 0.1  # a smaller shift still matters if it moves the expected events by this share
_SMALLEST_SHARE = 1e-3  # keeps the index finite where a bucket is empty


@dataclass(frozen=True)
class ShiftTest:
    """Compares shares of `n_new` rows with the profile's. All its tests share one error rate.

    The methods named ``of_`` take a column's position in the profile and its new shares. They
    describe its plainest change, or return an empty text.
    """

    profile: Profile
    n_new: int

    def of_missing(self, i: int, new: NDArray) -> str:
        """Look at the missing values alone."""
        return self._change(i, new, [MISSING], "missing")

    def of_numbers(self, i: int, new: NDArray) -> str:
        """Look at the missing values, the range, and the share below each cut."""
        if found := self.of_missing(i, new) or self._change(
            i, new, [0, MISSING - 1], "out of range"
        ):
            return found
        moved = self._moved_in(i, new, lambda shares: shares[:MISSING].cumsum())
        is_lower = ((new - self.profile.shares[i])[:MISSING].cumsum() > 0)[moved]
        if not moved.any():
            return ""
        if is_lower.all():
            return "lower values"
        return "another spread" if is_lower.any() else "higher values"

    def of_levels(self, i: int, new: NDArray) -> str:
        """Look at the missing values, the unseen levels and each main level."""
        old, uncoded = self.profile.shares[i], [MISSING, UNSEEN]
        # Fewer unseen levels than expected is no drift: the training rows themselves have none.
        has_risen = new[MISSING] > old[MISSING]
        if (has_risen or new[uncoded].sum() < old[MISSING]) and (found := self.of_missing(i, new)):
            return found
        if new[uncoded].sum() > old[uncoded].sum() and self._change(i, new, uncoded, ""):
            return f"{percent(new[UNSEEN])} unseen, expected {percent(old[UNSEEN])}"
        each_moved = self._moved_in(i, new, lambda shares: shares[:OTHER_LEVELS])
        rest_moved = self.moved(old[OTHER_LEVELS:].sum(), new[OTHER_LEVELS:].sum())
        return "other levels" if each_moved.any() or rest_moved else ""

    def moved(self, old: Any, new: Any) -> Any:
        """Mark the shares whose change is sure, and large on the scale of the stability index."""
        before, now = (np.clip(s, _SMALLEST_SHARE, 1 - _SMALLEST_SHARE) for s in (old, new))
        is_large = (now - before) * (logit(now) - logit(before)) > _LEAST_SHIFT
        return is_large & self._is_sure(old, new, self.profile.n_rows)

    def _change(self, i: int, new: NDArray, buckets: list[int], what: str) -> str:
        if not self._moved_in(i, new, lambda shares: shares[buckets].sum()):
            return ""
        before, now = (shares[buckets].sum().round(9) for shares in (self.profile.shares[i], new))
        return f"{percent(now)} {what}, was {percent(before)}"

    def _moved_in(self, i: int, shares: NDArray, sets: Callable[[NDArray], Any]) -> Any:
        """Like `moved`, for some `sets` of a column's buckets, with their events counted too."""
        profile = self.profile
        old, new = sets(profile.shares[i]), sets(shares)
        moved = self.moved(old, new)
        if profile.event_shares is None:
            return moved
        events, rate = sets(profile.event_shares[i]), profile.event_shares[i].sum()
        # Rows that enter a set take on its event rate, and leave that of the rest.
        inside, outside = (
            events / np.maximum(old, 1e-12),
            (rate - events) / np.maximum(1 - old, 1e-12),
        )
        is_filled = (old > 1e-9) & (old < 1 - 1e-9)
        matters = is_filled & (np.abs((new - old) * (inside - outside)) > _LEAST_EFFECT * rate)
        is_sure = self._is_sure(old, new, profile.n_rows)
        # A set too rare for the sample of rows had at least its events, which were drawn densely.
        for least, now in ((events, new), (rate - events, 1 - new)):
            is_sure |= (now < least) & self._is_sure(least, now, profile.event_rows)
        return moved | (matters & is_sure)

    def _is_sure(self, old: Any, new: Any, n_old: float) -> Any:
        """Test two shares for a difference, by Chernoff's bound and Bonferroni's correction."""
        old, new = np.clip(old, 0, 1), np.clip(new, 0, 1)
        both = (n_old * old + self.n_new * new) / (n_old + self.n_new)
        surprise = sum(
            size * (rel_entr(share, both) + rel_entr(1 - share, 1 - both))
            for size, share in ((n_old, old), (self.n_new, new))
        )
        # A bucket is tested in two directions, against the rows and against the events.
        n_tests = 4 * (self.profile.shares.size + self.profile.score_shares.size)
        return surprise > np.log(n_tests / _FALSE_ALARMS)


def stability_index(old: NDArray, new: NDArray, n_new: int) -> float:
    """Return the population stability index of two sets of shares."""
    old, new = (shares + max(_SMALLEST_SHARE, 0.5 / n_new) for shares in (old, new))
    return float((new - old) @ np.log(new / old))
