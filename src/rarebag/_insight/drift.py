"""Compare new rows with the profile of the training population."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, rel_entr

from rarebag._display import Printable, Table, number, percent
from rarebag._model import Model
from rarebag._model.profile import GAP, MATTERS, UNSEEN, Profile
from rarebag._runtime import MemoryStore, is_dask

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FALSE_ALARMS = 0.05
_LEAST_SHIFT = 0.05  # on the scale of the population stability index, for one set of values
_MOST_ROWS = 100_000  # more could only prove shifts that are too small to report
_SHOWN = 15


@dataclass(frozen=True, repr=False)
class DriftReport(Printable):
    """What `drift_report` found. It prints as text, and as HTML in a notebook.

    Attributes
    ----------
    ok : bool
        Whether neither the risk nor any column that matters has drifted.
    columns : list of dict
        One row a column, the most important first: ``column``, ``importance``, ``drifted``,
        ``shift`` (the population stability index), the new rows' shares of ``gaps``, ``unseen``
        categories and values ``out_of_range``, and the ``finding`` in words.
        ``DataFrame(report.columns)`` converts it.
    n_rows : int
        The new rows.
    mean_risk, training_risk : float
        The new rows' mean risk, and the rate that the model stands for.
    risk_shift : float
        The population stability index of the scores.
    risk_drifted : bool
        Whether the scores' distribution has moved.
    """

    ok: bool
    columns: Table
    n_rows: int
    mean_risk: float
    training_risk: float
    risk_shift: float
    risk_drifted: bool

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the shift of the risk and of the most important columns.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib Axes
        """
        from rarebag._insight.drift_plot import plot_drift

        return plot_drift(self._shown(), self.risk_shift, self.risk_drifted, self._title(), ax)

    def _title(self) -> str:
        return (
            f"Drift: {'none that matters' if self.ok else 'found'}\n{self.n_rows:,} rows. Mean "
            f"risk {percent(self.mean_risk)}, against {percent(self.training_risk)} in training."
        )

    def _shown(self) -> Table:
        """Return the columns that drifted and the most important of the others, in order."""
        chosen = sorted(range(len(self.columns)), key=lambda i: not self.columns[i]["drifted"])
        return Table(self.columns[i] for i in sorted(chosen[:_SHOWN]))

    def _blocks(self) -> list[str | Table]:
        risk = "have shifted" if self.risk_drifted else "show no clear shift"
        head = f"{self._title()} The scores {risk} (index {number(self.risk_shift)})."
        fields = ("column", "importance", "shift", "finding")
        shown = Table({name: row[name] for name in fields} for row in self._shown())
        rest = len(self.columns) - len(shown)
        return [head, shown, *[f"{rest:,} more columns are in .columns."] * bool(rest)]


def drift_report(model: Model, X: Any, n_jobs: int | None) -> DriftReport:
    """Return the report for these rows."""
    if (profile := model.profile) is None:
        raise ValueError(
            "drift_report needs the summary that a fit keeps with LightGBM or logistic members. "
            "This model has none: fit it so."
        )
    tally = partial(_tally_table, model, profile)
    if is_dask(X):
        from rarebag._runtime.dask import map_to_memory

        parts = map_to_memory(partial(tally, 1), X)
    else:
        parts = [tally(n_jobs, X)]
    totals: list[Any] = [sum(own) for own in zip(*parts, strict=True)]
    n_rows, n_drawn, risk, counts, score_counts = totals
    schema, columns = model.schema, Table()
    n_tests = 4 * (profile.shares.size + profile.score_shares.size)
    moved = partial(_moved, n_new=n_drawn, n_old=profile.n_rows, n_tests=n_tests)
    for j, importance, old, new in zip(
        profile.columns.tolist(),
        profile.importances.tolist(),
        profile.shares,
        counts / n_rows,
        strict=True,
    ):
        is_category = j in schema.categories
        is_clock = j in model.roles.unused and j != model.offset_column
        finding = _finding(old, new, is_category, is_clock, moved)
        columns.append(
            {
                "column": schema.label(j),
                "importance": importance,
                "drifted": bool(finding),
                "shift": _stability_index(old, new, n_drawn),
                "gaps": float(new[GAP]),
                "unseen": float(new[UNSEEN]),
                "out_of_range": 0.0 if is_category else float(new[0] + new[GAP - 1]),
                "finding": finding or ("moves with time" if is_clock else ""),
            }
        )
    scores = list(zip(profile.score_shares, score_counts / n_rows, strict=True))
    risk_drifted = any(moved(old.cumsum(), new.cumsum()).any() for old, new in scores)
    return DriftReport(
        ok=not (risk_drifted or any(c["drifted"] and c["importance"] >= MATTERS for c in columns)),
        columns=columns,
        n_rows=n_rows,
        mean_risk=float(risk / n_rows),
        training_risk=float(model.calibration.rates_in_use[model.event]),
        risk_shift=max(_stability_index(old, new, n_drawn) for old, new in scores),
        risk_drifted=risk_drifted,
    )


def _tally_table(model: Model, profile: Profile, n_jobs: int | None, X: Any) -> tuple:
    """Return the rows, those drawn, and sums over them that are scaled up to all the rows."""
    # With every unseen value given a code of its own, gaps can be told from them.
    matrix = replace(model.schema, gaps_apart=list(model.schema.categories)).read(X)
    matrix = model.expansion(matrix)
    n_rows, rows = matrix.shape[0], None
    if n_rows > _MOST_ROWS:
        rows = np.flatnonzero(np.random.default_rng(0).random(n_rows) < _MOST_ROWS / n_rows)
    parts = MemoryStore(matrix, n_jobs).scan(partial(_tally_block, model, profile), rows=rows)
    n_drawn = n_rows if rows is None else len(rows)
    return n_rows, n_drawn, *(sum(own) * n_rows / n_drawn for own in zip(*parts, strict=True))


def _tally_block(model: Model, profile: Profile, block: Any) -> tuple:
    counts = profile.tally(model.schema, block)
    for j in model.schema.categories.keys() - model.schema.gaps_apart:
        block[block[:, j] == len(model.schema.categories[j]), j] = np.nan
    scores = model.pool.score(block)
    risk = model.risk_at(model.calibration(scores) + model.known(block))
    return risk.sum(), counts, profile.tally_scores(scores)


def _finding(old: NDArray, new: NDArray, is_category: bool, is_clock: bool, moved: Any) -> str:
    """Describe a column's plainest change, or return an empty text."""

    def change(what: str, buckets: list[int]) -> str:
        before, now = old[buckets].sum().round(9), new[buckets].sum().round(9)
        return f"{percent(now)} {what}, was {percent(before)}" if moved(before, now) else ""

    if is_category:
        # In an identifier column, the values seen once in training were counted as gaps.
        what = "unseen" if new[UNSEEN] > new[GAP] else "missing"
        return change(what, [GAP, UNSEEN]) or "other levels" * bool(
            moved(old[:GAP], new[:GAP]).any()
        )
    if is_clock:
        return change("missing", [GAP])
    before, now = old[:GAP].cumsum(), new[:GAP].cumsum()
    lower = (now > before)[moved(before, now)]
    way = "lower values" if lower.all() else "another spread" if lower.any() else "higher values"
    return (
        change("missing", [GAP]) or change("out of range", [0, GAP - 1]) or way * bool(len(lower))
    )


def _moved(old: Any, new: Any, n_new: float, n_old: float, n_tests: int) -> Any:
    """Mark the shares whose change is sure, by Chernoff's bound, and large enough to matter."""
    old, new = np.clip(old, 0, 1), np.clip(new, 0, 1)
    both = (n_old * old + n_new * new) / (n_old + n_new)
    surprise = sum(
        size * (rel_entr(share, both) + rel_entr(1 - share, 1 - both))
        for size, share in ((n_old, old), (n_new, new))
    )
    old, new = (np.clip(share, 1e-3, 1 - 1e-3) for share in (old, new))
    is_large = (new - old) * (logit(new) - logit(old)) > _LEAST_SHIFT
    return is_large & (surprise > np.log(n_tests / _FALSE_ALARMS))


def _stability_index(old: NDArray, new: NDArray, n_new: int) -> float:
    old, new = (shares + max(1e-3, 0.5 / n_new) for shares in (old, new))
    return float((new - old) @ np.log(new / old))
