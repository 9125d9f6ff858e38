"""Draw a calibration report."""

from typing import Any

import numpy as np

from rarebag._evaluation.display import Table, percent
from rarebag._evaluation.drawing import Axes, column, draw_bins, plt, reliability_axes


def plot_report(bins: Table, threshold: float | None, title: str, ax: Axes | None) -> Axes:
    """Draw one model's reliability, with the events and rows of each bin beside it."""
    if ax is None:
        ax = plt.subplots(figsize=(7.4, 5.6), layout="constrained")[1]
    marked = [] if threshold is None else [threshold]
    floor = reliability_axes(ax, [bins], [*column(bins, "observed_high"), *marked])
    x, y = draw_bins(ax, bins, floor, color="C0", marker="o")
    low, high = (np.maximum(column(bins, f"observed_{end}"), floor) for end in ("low", "high"))
    ax.vlines(x, low, high, color="C0", linewidth=1.2)
    for threshold in marked:
        ax.axvline(threshold, color="C3", linestyle=":", label=f"threshold {percent(threshold)}")
    ax.plot([], [], "o-", color="C0", label="bin, with 95% interval")
    if not column(bins, "events").all():
        ax.plot([], [], "v", color="C0", markerfacecolor="white", label="no events")
    if column(bins, "mean_predicted").min() < floor:
        ax.plot([], [], "<", color="C0", markerfacecolor="white", label="risk off the scale")
    ax.legend(loc="best", fontsize="small", frameon=False)

    # Bins crowd at high risk, so their counts stand in a column, each tied to its point.
    text: dict[str, Any] = {"xycoords": "axes fraction", "fontsize": "small", "va": "center"}
    ax.annotate("events / rows", (1.03, 0.98), fontweight="bold", **text)
    heights = np.log(y / floor) / np.log(ax.get_ylim()[1] / floor)
    for row, point, height in zip(bins, zip(x, y, strict=True), _spaced(heights), strict=True):
        ax.annotate(f"{row['events']:,} / {row['rows']:,}", (1.03, height), **text)
        tie = {"arrowstyle": "-", "color": "0.82", "linewidth": 0.6, "shrinkB": 4}
        ax.annotate(
            "", point, (1.025, height), textcoords="axes fraction", arrowprops=tie, zorder=1
        )
    ax.set_title(title)
    return ax


def _spaced(heights: np.ndarray, gap: float = 0.045, top: float = 0.93) -> np.ndarray:
    """Move labels as little as needed to keep their order and a gap between them."""
    order = np.argsort(heights, kind="stable")
    steps = gap * np.arange(len(heights))
    raised = np.maximum.accumulate(np.maximum(heights[order], 0.02) - steps)
    return (np.minimum(raised, top - steps[-1]) + steps)[np.argsort(order)]
