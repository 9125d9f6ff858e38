"""Draw a drift report."""

import numpy as np

from rarebag._drawing import AS_TEXT, Axes, NullFormatter, plt

_FLOOR = 1e-3


def plot_drift(
    columns: list[dict], *, risk_shift: float, risk_drifted: bool, title: str, ax: Axes | None
) -> Axes:
    """Draw a bar for the scores and for each column, with what was found beside it."""
    bars = [("the model's scores", risk_shift, risk_drifted, "shifted" * risk_drifted)]
    bars += [
        (f"{row['column']} ({row['importance']:.0%})", row["shift"], row["drifted"], row["finding"])
        for row in columns
    ]
    if ax is None:
        ax = plt.subplots(figsize=(8.5, 1.8 + 0.3 * len(bars)), layout="constrained")[1]
    names, shifts, drifted, findings = zip(*bars, strict=True)
    places, ends = range(len(bars)), np.fmax(shifts, 1.2 * _FLOOR)
    ax.barh(places, ends, color=["C3" if flag else "0.72" for flag in drifted], height=0.65)
    for place, finding in zip(places, findings, strict=True):
        where = (1.02, place)
        ax.annotate(
            finding, where, xycoords=("axes fraction", "data"), va="center", fontsize="small"
        )
    ax.set_yticks(places, [name[:40] for name in names], **AS_TEXT)
    ax.set(
        xscale="log", xlim=(_FLOOR, max(1, *ends) * 1.5), ylim=(len(bars) - 0.4, -0.6), title=title
    )
    ax.set(xlabel="Shift (population stability index); red is drift", ylabel="Column (importance)")
    ax.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    return ax
