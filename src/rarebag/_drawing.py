"""What the plots share. Nothing here computes a result."""

from typing import Any

import numpy as np

from rarebag._display import Table, percent

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
except ImportError as error:
    raise ImportError("Plots need matplotlib: pip install matplotlib (the plot extra).") from error

# Without these, matplotlib reads "$" in a user's text as mathematics.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
__all__ = ["Axes", "LogLocator", "NullFormatter", "column", "draw_bins", "plt", "reliability_axes"]


def column(table: Table, name: str) -> np.ndarray:
    """Return one field of every row."""
    return np.array([row[name] for row in table])


def reliability_axes(ax: Axes, tables: list[Table], also: list[float]) -> float:
    """Set equal logarithmic axes that hold every bin, and return their lower end."""
    names = ("mean_predicted", "observed_rate")
    rates = np.concatenate([also, *(column(table, name) for table in tables for name in names)])
    rates = rates[rates > 0]
    # No sample can speak of risks far below one in all its rows.
    deepest = 0.01 / column(tables[0], "rows").sum()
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


def draw_bins(ax: Axes, bins: Table, floor: float, **style: Any) -> tuple[np.ndarray, np.ndarray]:
    """Join the bins, and mark on the edge those that a logarithmic axis cannot hold."""
    x, y = (np.maximum(column(bins, name), floor) for name in ("mean_predicted", "observed_rate"))
    inside = (x > floor) & (y > floor)
    if inside.any():
        ax.plot(x[inside], y[inside], markersize=5, linewidth=1.2, **style)
    hollow = {"color": style["color"], "markerfacecolor": "white", "clip_on": False, "zorder": 3}
    for marker, outside in (("v", y <= floor), ("<", ~inside & (y > floor))):
        if outside.any():
            ax.plot(x[outside], y[outside], marker, **hollow)
    return x, y
