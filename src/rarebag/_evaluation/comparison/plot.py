"""Draw a comparison."""

import re
from typing import Any

import numpy as np

from rarebag._display import Table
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
from rarebag._evaluation.comparison.methods import UNCORRECTED

_MARKERS = "osD^vPX<>"
_BY_PERIOD = {
    "average_precision": "Average precision",
    "log_loss": "Log loss",
    "predicted_observed": "Predicted / observed events",
}
_MOST_TICKS = 12


def plot_comparison(result: Any) -> Any:
    """Draw precision against recall, reliability, accuracy against fit time, and any periods."""
    table, by_method, n_rows = result.table, result.curves, 1 if result.periods is None else 2
    figure, axes = plt.subplots(
        n_rows, 3, figsize=(14, 1 + 4.2 * n_rows), layout="constrained", squeeze=False
    )
    ranking, reliability, speed = axes[0]
    floor = reliability_axes(reliability, [c.bins for c in by_method.values()], [])
    handles = []
    for i, row in enumerate(table):
        curves = by_method[row["method"]]
        color, marker = f"C{i}", _MARKERS[i % len(_MARKERS)]
        # Hollow marks and dashes leave visible a method that ranks as the one before it does.
        line = {"color": color, "linestyle": "-" if i % 2 else (0, (4, 2)), "zorder": 3 - i % 2}
        ranking.plot(curves.recall, curves.precision, drawstyle="steps-pre", **line)
        draw_bins(reliability, curves.bins, floor, color=color, marker=marker)
        point = row["fit_seconds"], row["average_precision"]
        if np.isnan(row["fit_seconds"]):  # a frozen model has an accuracy and no time
            speed.axhline(row["average_precision"], color=color, linewidth=1)
        else:
            speed.errorbar(*point, yerr=row["spread"], color=color, capsize=3)
        handles += speed.plot(*point, color=color, marker=marker, markersize=9, fillstyle="none")
        if result.periods is not None:
            own = Table(period for period in result.periods if period["method"] == row["method"])
            _draw_periods(axes[1], own, marker=marker, fillstyle="none", **line)
    if result.periods is not None:
        _label_periods(axes[1], own)

    ranking.axhline(result.event_rate, color="0.5", linewidth=0.8)
    ranking.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, None))
    ranking.set_title("Precision and recall (grey: chance)")
    reliability.set_title("Reliability (on the diagonal is right)")
    seconds = column(table, "fit_seconds")
    speed.set(xscale="log", xlim=(np.nanmin(seconds) / 2, np.nanmax(seconds) * 2))
    speed.set(xlabel="Seconds for one fit", ylabel="Average precision")
    speed.set_title("Accuracy against fit time (bars: spread)")
    speed.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    speed.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    for ax in (ranking, speed):
        ax.grid(color="0.93")

    # Names are set afterwards: matplotlib drops a leading "_" and reads "$" as mathematics.
    legend = figure.legend(
        handles, ["method"] * len(handles), loc="outside lower center", ncols=5, frameon=False
    )
    for label, row in zip(legend.get_texts(), table, strict=True):
        label.set(text=row["method"], **AS_TEXT)
    return figure


def _draw_periods(axes: list[Axes], periods: Table, **style: Any) -> None:
    for ax, name in zip(axes, _BY_PERIOD, strict=True):
        values = column(periods, name)
        # An uncorrected model is so far off that it would flatten the others.
        if name == "average_precision" or periods[0]["method"] != UNCORRECTED:
            ax.plot(column(periods, "period"), values, **style)


def _label_periods(axes: list[Axes], periods: Table) -> None:
    named = periods[:: (len(periods) - 1) // _MOST_TICKS + 1]
    starts = [str(row["start"]) for row in named]
    # The day says enough, where each period starts on another.
    days = [found[0] if (found := re.match(r"\d{4}-\d\d-\d\d", text)) else text for text in starts]
    labels = days if len(set(days)) == len(days) else starts
    for ax, title in zip(axes, _BY_PERIOD.values(), strict=True):
        ax.set_xticks([row["period"] for row in named], labels, rotation=30, ha="right", **AS_TEXT)
        ax.set(xlabel="Start of the test period", title=f"{title} by period")
        ax.grid(color="0.93")
    axes[-1].axhline(1, color="0.4", linewidth=0.9, linestyle="--")
