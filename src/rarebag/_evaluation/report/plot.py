"""Draw a calibration report."""

from typing import Any

import numpy as np

from rarebag._display import Table, name_of, percent
from rarebag._drawing import (
    AS_TEXT,
    Axes,
    LogLocator,
    NullFormatter,
    column,
    draw_bins,
    plt,
    reliability_axes,
)

_MOST_NAMES = 30


def plot_report(report: Any, title: str, ax: Axes | None) -> Axes:
    """Draw the reliability, and any segments beside it or on the given axes."""
    if report.segments is None:
        ax = ax or plt.subplots(figsize=(7.4, 5.6), layout="constrained")[1]
        return _plot_reliability(report, title, ax)
    if ax is None:
        first, ax = plt.subplots(1, 2, figsize=(13.5, 5.6), layout="constrained")[1]
        _plot_reliability(report, title, first)
    return _plot_segments(report.segments, ax)


def _plot_segments(segments: Table, ax: Axes) -> Axes:
    """Draw each segment's observed rate over its mean risk."""
    predicted, places = column(segments, "mean_predicted").clip(1e-300), np.arange(len(segments))
    ratio, low, high = (
        column(segments, f"observed_{n}") / predicted for n in ("rate", "low", "high")
    )
    reach = min(np.exp(np.abs(np.log(ratio[ratio > 0])).max(initial=0)) * 2.5, 1000)
    ratio, low, high = (values.clip(1 / reach, reach) for values in (ratio, low, high))
    for status, color in (("pass", "C0"), ("inconclusive", "0.55"), ("fail", "C3")):
        if (own := column(segments, "status") == status).any():
            ax.vlines(places[own], low[own], high[own], color=color, linewidth=1.2)
            ax.plot(places[own], ratio[own], "o", color=color, label=status, clip_on=False)
    ax.axhline(1, color="0.4", linewidth=0.9, linestyle="--")
    named = places[:: len(places) // _MOST_NAMES + 1]
    ax.set_xticks(
        named,
        [name_of(segments[i]["segment"])[:20] for i in named],
        rotation=60,
        ha="right",
        rotation_mode="anchor",
        **AS_TEXT,
    )
    ax.set(yscale="log", ylim=(1 / reach, reach), ylabel="Observed rate / mean risk")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if reach < 30 else (1,)))
    ax.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    ax.set_title("Segments, with intervals that hold together")
    ax.legend(fontsize="small", frameon=False)
    return ax


def _plot_reliability(report: Any, title: str, ax: Axes) -> Axes:
    """Draw the bins with their events and rows beside them, and what was checked behind them."""
    bins = report.bins
    marked = [] if report.threshold is None else [report.threshold]
    floor = reliability_axes(ax, [bins], [*column(bins, "observed_high"), *marked])
    x, y = draw_bins(ax, bins, floor, color="C0", marker="o")
    low, high = (np.maximum(column(bins, f"observed_{end}"), floor) for end in ("low", "high"))
    ax.vlines(x, low, high, color="C0", linewidth=1.2)
    for threshold in marked:
        ax.axvline(threshold, color="C3", linestyle=":", label=f"threshold {percent(threshold)}")
    if report.zone is not None:
        ax.axvspan(
            *np.maximum(report.zone, floor),
            color="C0",
            alpha=0.08,
            linewidth=0,
            label="decision zone",
        )
    for i, span in enumerate(report.failed_ranges):
        label = None if i else "range that failed"
        start, end = np.maximum(span, floor) * [0.93, 1.07]
        ax.axvspan(start, end, ymax=0.025, color="C3", linewidth=0, label=label)
    ax.plot([], [], "o-", color="C0", label="checked bin, with 95% interval")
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
