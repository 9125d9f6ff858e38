"""Compare new rows with the profile of the training population."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rarebag._display import Block, Headline, Printable, Table, number, percent
from rarebag._insight.shifts import ShiftTest, stability_index
from rarebag._model import Model
from rarebag._model.profile import MATTERS, MISSING, UNSEEN, Profile, unseen_as_read, with_missing
from rarebag._runtime import MemoryStore, is_dask

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 100_000  # more could only prove shifts that are too small to report
_SHOWN = 15


@dataclass(frozen=True, repr=False)
class DriftReport(Printable):
    """What `drift_report` found. It prints as text, and as HTML in a notebook.

    Attributes
    ----------
    ok : bool
        Whether neither the risk nor any column that matters has drifted.
    columns : Table
        One row a column, those that drifted first and then by importance: ``column``,
        ``importance``, ``drifted``, ``shift`` (the population stability index), the new rows'
        shares of missing values (``gaps``), ``unseen`` categories and values ``out_of_range``, and
        the ``finding`` in words.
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
        """Draw the shift of the risk and of the first 15 columns.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib Axes
        """
        from rarebag._insight.drift_plot import plot_drift

        return plot_drift(
            self.columns[:_SHOWN],
            risk_shift=self.risk_shift,
            risk_drifted=self.risk_drifted,
            title=f"{self._headline().text}\n{self._summary()}",
            ax=ax,
        )

    def _headline(self) -> Headline:
        if self.ok:
            return Headline("Drift: none that matters", status="pass")
        return Headline("Drift: found", status="fail")

    def _summary(self) -> str:
        return (
            f"{self.n_rows:,} rows. Mean risk {percent(self.mean_risk)}, against "
            f"{percent(self.training_risk)} in training."
        )

    def _blocks(self) -> list[Block]:
        risk = "have shifted" if self.risk_drifted else "show no clear shift"
        fields = ("column", "importance", "drifted", "shift", "finding")
        blocks: list[Block] = [
            self._headline(),
            f"{self._summary()} The scores {risk} (index {number(self.risk_shift)}).",
            Table({name: row[name] for name in fields} for row in self.columns[:_SHOWN]),
        ]
        if len(self.columns) > _SHOWN:
            blocks.append(f"{len(self.columns) - _SHOWN:,} more columns are in .columns.")
        return blocks


def drift_report(model: Model, X: Any, n_jobs: int | None) -> DriftReport:
    """Return the report for these rows."""
    if (profile := model.profile) is None:
        raise ValueError(
            "drift_report needs the summary that a fit keeps with LightGBM or logistic members. "
            "This model has none: fit it so."
        )
    count = partial(_count_table, model=model, profile=profile)
    if is_dask(X):
        from rarebag._runtime.dask import map_to_memory

        parts = map_to_memory(partial(count, n_jobs=1), X)
    else:
        parts = [count(X, n_jobs=n_jobs)]
    totals: list[Any] = [sum(own) for own in zip(*parts, strict=True)]
    n_rows, n_drawn, risk, counts, score_counts = totals

    test = ShiftTest(profile, n_new=n_drawn)
    columns = [_column(model, test, i, new) for i, new in enumerate(counts / n_rows)]
    columns.sort(key=lambda row: not row["drifted"])
    scores = list(zip(profile.score_shares, score_counts / n_rows, strict=True))
    risk_drifted = any(test.moved(old.cumsum(), new.cumsum()).any() for old, new in scores)
    return DriftReport(
        ok=not (risk_drifted or any(c["drifted"] and c["importance"] >= MATTERS for c in columns)),
        columns=Table(columns),
        n_rows=n_rows,
        mean_risk=float(risk / n_rows),
        training_risk=float(model.link.rates_in_use[model.event]),
        risk_shift=max(stability_index(old, new, n_drawn) for old, new in scores),
        risk_drifted=risk_drifted,
    )


def _column(model: Model, test: ShiftTest, i: int, new: Any) -> dict[str, Any]:
    """Return the report's row for the profile's column `i`, given the new rows' shares."""
    profile, roles = test.profile, model.roles
    j = int(profile.columns[i])
    is_category = j in model.schema.categories
    shift, note = stability_index(profile.shares[i], new, test.n_new), ""
    if j == roles.time or j in profile.rising_columns:
        finding, note = test.of_missing(i, new), "moves with time"
    elif j in roles.unused and j != roles.offset:
        finding, note = "", "not used"
    else:
        finding = test.of_levels(i, new) if is_category else test.of_numbers(i, new)
    return {
        "column": model.schema.label(j),
        "importance": float(profile.importances[i]),
        "drifted": bool(finding),
        "shift": np.nan if note and not finding else shift,
        "gaps": float(new[MISSING]),
        "unseen": float(new[UNSEEN]),
        "out_of_range": 0.0 if is_category else float(new[0] + new[MISSING - 1]),
        "finding": finding or note,
    }


def _count_table(X: Any, model: Model, profile: Profile, n_jobs: int | None) -> tuple:
    """Return the rows, those drawn, and sums over them that are scaled up to all the rows."""
    # With every unseen value given a code of its own, missing values can be told from them.
    schema = replace(model.schema, gaps_apart=list(model.schema.categories))
    matrix = replace(model, schema=schema).read(X)
    n_rows, rows = matrix.shape[0], None
    if n_rows > _MOST_ROWS:
        rows = np.flatnonzero(np.random.default_rng(0).random(n_rows) < _MOST_ROWS / n_rows)
    parts = MemoryStore(matrix, n_jobs).scan(partial(_count_block, model, profile), rows=rows)
    n_drawn = n_rows if rows is None else len(rows)
    return n_rows, n_drawn, *(sum(own) * n_rows / n_drawn for own in zip(*parts, strict=True))


def _count_block(model: Model, profile: Profile, block: Any) -> tuple:
    counts = profile.count(model.schema, block)
    block = unseen_as_read(model.schema, block)
    scores = model.scores(with_missing(block, profile.time_columns))
    return model.risk(block).sum(), counts, profile.count_scores(scores)
