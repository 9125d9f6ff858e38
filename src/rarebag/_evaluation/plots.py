"""Draw reports and comparisons. Nothing here computes a result."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rarebag._evaluation.display import Table, percent

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
except ImportError as error:
    raise ImportError("Plots need matplotlib: pip install matplotlib (the plot extra).") from error

if TYPE_CHECKING:
    from rarebag._evaluation.comparison import Comparison
    from rarebag._evaluation.report import CalibrationReport

_MARKERS = "osD^vPX<>"


def plot_report(report: "CalibrationReport", ax: Axes | None) -> Axes:
    """Draw one model's reliability, with the events and rows of each bin beside it."""
    if ax is None:
        ax = plt.subplots(figsize=(7.4, 5.6), layout="constrained")[1]
    bins = report.bins
    marked = [] if report.threshold is None else [report.threshold]
    floor = _reliability_axes(ax, [bins], [*_column(bins, "observed_high"), *marked])
    x, y = _draw_bins(ax, bins, floor, color="C0", marker="o")
    low, high = (np.maximum(_column(bins, f"observed_{end}"), floor) for end in ("low", "high"))
    ax.vlines(x, low, high, color="C0", linewidth=1.2)
    for threshold in marked:
        ax.axvline(threshold, color="C3", linestyle=":", label=f"threshold {percent(threshold)}")
    ax.plot([], [], "o-", color="C0", label="bin, with 95% interval")
    if not _column(bins, "events").all():
        ax.plot([], [], "v", color="C0", markerfacecolor="white", label="no events")
    if _column(bins, "mean_predicted").min() < floor:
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
    ax.set_title(
        f"Mean risk {percent(report.mean_predicted)}, observed {percent(report.observed_rate)}: "
        f"{report.status}"
    )
    return ax


def plot_comparison(comparison: "Comparison") -> Figure:
    """Draw precision against recall, reliability, and average precision against fit time."""
    figure, (ranking, reliability, speed) = plt.subplots(
        1, 3, figsize=(14, 5.2), layout="constrained"
    )
    floor = _reliability_axes(reliability, [c.bins for c in comparison.curves.values()], [])
    handles = []
    for i, row in enumerate(comparison.table):
        curves = comparison.curves[row["method"]]
        color, marker = f"C{i}", _MARKERS[i % len(_MARKERS)]
        # Hollow marks and dashes leave visible a method that ranks as the one before it does.
        line = {"color": color, "linestyle": "-" if i % 2 else (0, (4, 2)), "zorder": 3 - i % 2}
        ranking.plot(curves.recall, curves.precision, drawstyle="steps-pre", **line)
        _draw_bins(reliability, curves.bins, floor, color=color, marker=marker)
        point = row["fit_seconds"], row["average_precision"]
        speed.errorbar(*point, yerr=row["spread"], color=color, capsize=3)
        handles += speed.plot(*point, color=color, marker=marker, markersize=9, fillstyle="none")

    ranking.axhline(comparison.event_rate, color="0.5", linewidth=0.8)
    ranking.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, None))
    ranking.set_title("Precision and recall (grey: chance)")
    reliability.set_title("Reliability (on the diagonal is right)")
    seconds = _column(comparison.table, "fit_seconds")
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
    for label, row in zip(legend.get_texts(), comparison.table, strict=True):
        label.set(text=row["method"], parse_math=False, usetex=False)
    return figure


def _column(table: Table, name: str) -> np.ndarray:
    return np.array([row[name] for row in table])


def _reliability_axes(ax: Axes, tables: list[Table], also: list[float]) -> float:
    """Set equal logarithmic axes that hold every bin, and return their lower end."""
    names = ("mean_predicted", "observed_rate")
    rates = np.concatenate([also, *(_column(table, name) for table in tables for name in names)])
    rates = rates[rates > 0]
    # No sample can speak of risks far below one in all its rows.
    deepest = 0.01 / _column(tables[0], "rows").sum()
    deepest = min([deepest, *(row["observed_rate"] / 2 for row in tables[0] if row["events"])])
    limits = max(rates.min() / 2.5, min(deepest, rates.max() / 10)), rates.max() * 1.5
    ax.plot(limits, limits, color="0.4", linewidth=0.9, linestyle="--", zorder=1.5)
    ax.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
    ax.set(xlabel="Predicted risk", ylabel="Observed rate")
    steps = (1,) if limits[1] / limits[0] > 300 else (1, 3)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(LogLocator(subs=steps))
        axis.set_major_formatter(FuncFormatter(lambda rate, _: percent(rate) if rate <= 1 else ""))
        axis.set_minor_formatter(NullFormatter())
    return limits[0]


def _draw_bins(ax: Axes, bins: Table, floor: float, **style: Any) -> tuple[np.ndarray, np.ndarray]:
    """Join the bins, and mark on the edge those that a logarithmic axis cannot hold."""
    x, y = (np.maximum(_column(bins, name), floor) for name in ("mean_predicted", "observed_rate"))
    inside = (x > floor) & (y > floor)
    if inside.any():
        ax.plot(x[inside], y[inside], markersize=5, linewidth=1.2, **style)
    hollow = {"color": style["color"], "markerfacecolor": "white", "clip_on": False, "zorder": 3}
    for marker, outside in (("v", y <= floor), ("<", ~inside & (y > floor))):
        if outside.any():
            ax.plot(x[outside], y[outside], marker, **hollow)
    return x, y


def _spaced(heights: np.ndarray, gap: float = 0.045, top: float = 0.93) -> np.ndarray:
    """Move labels as little as needed to keep their order and a gap between them."""
    order = np.argsort(heights, kind="stable")
    steps = gap * np.arange(len(heights))
    raised = np.maximum.accumulate(np.maximum(heights[order], 0.02) - steps)
    return (np.minimum(raised, top - steps[-1]) + steps)[np.argsort(order)]
