"""Draw a comparison."""

from typing import Any

from rarebag._display import Table
from rarebag._drawing import (
    AS_TEXT,
    LogLocator,
    NullFormatter,
    column,
    draw_bins,
    plt,
    reliability_axes,
)

_MARKERS = "osD^vPX<>"


def plot_comparison(table: Table, by_method: dict, event_rate: float) -> Any:
    """Draw precision against recall, reliability, and average precision against fit time."""
    figure, (ranking, reliability, speed) = plt.subplots(
        1, 3, figsize=(14, 5.2), layout="constrained"
    )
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
        speed.errorbar(*point, yerr=row["spread"], color=color, capsize=3)
        handles += speed.plot(*point, color=color, marker=marker, markersize=9, fillstyle="none")

    ranking.axhline(event_rate, color="0.5", linewidth=0.8)
    ranking.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, None))
    ranking.set_title("Precision and recall (grey: chance)")
    reliability.set_title("Reliability (on the diagonal is right)")
    seconds = column(table, "fit_seconds")
    speed.set(xscale="log", xlim=(seconds.min() / 2, seconds.max() * 2))
    speed.set(xlabel="Seconds for one fit", ylabel="Average precision")
    speed.set_title("Accuracy against time (bars: spread)")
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
