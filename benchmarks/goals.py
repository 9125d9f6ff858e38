"""The project's goals, each checked against the results."""

import operator
from typing import NamedTuple

import pandas as pd

from benchmarks import markdown, ratios
from benchmarks.methods import PEERS
from benchmarks.ratios import ratio
from benchmarks.sections import logistic, startup

_RELATIONS = {"≤": operator.le, "≥": operator.ge, "<": operator.lt, ">": operator.gt}


class Goal(NamedTuple):
    what: str
    measured: float
    relation: str
    bound: float

    @property
    def verdict(self):
        if pd.isna(self.measured):
            return "not measured"
        return "met" if _RELATIONS[self.relation](self.measured, self.bound) else "**missed**"


def render(results):
    """Return the table of goals, given {section: its results} for the sections that have any."""
    rows = [
        {
            "figure": goal.what,
            "goal": f"{goal.relation} {goal.bound:g}",
            "measured": markdown.number(goal.measured, 4),
            "result": goal.verdict,
        }
        for section, goals in _GOALS.items()
        if section in results
        for goal in goals(results[section])
    ]
    text = markdown.table(pd.DataFrame(rows)) if rows else ""
    if absent := [section for section in _GOALS if section not in results]:
        text += f"\n\nNot measured: the goals of the sections {', '.join(absent)}."
    return text.strip()


def _tiers(what, measured, relation, *bounds):
    """Yield a basic goal and then the more ambitious ones for the same figure."""
    return (Goal(what, measured, relation, bound) for bound in bounds)


def _main(results):
    parts = ratios.groups(results)
    yield from _accuracy(parts["real"], parts["synthetic"])
    yield from _speed(parts)
    loss = ratio(parts["real"], "log_loss", "rarebag logistic", "full-data logistic")
    yield Goal("logistic backend: log loss / the full-data fit's", loss, "≤", 1.01)


def _accuracy(real, synthetic):
    precision = "average_precision"
    yield from _tiers("average precision / tuned's", ratio(real, precision), "≥", 1, 1.03)
    yield from _tiers("log loss / tuned's", ratio(real, "log_loss"), "≤", 1, 0.97)
    losses = ratios.by_table(real, "log_loss").reindex(columns=["rarebag"])["rarebag"]
    yield Goal("log loss / tuned's, on the worst table", losses.max(), "≤", 1.05)
    for peer in PEERS:
        yield Goal(f"average precision / {peer}'s", ratio(real, precision, baseline=peer), "≥", 1)
        yield Goal(f"log loss / {peer}'s", ratio(real, "log_loss", baseline=peer), "≤", 1)
    yield Goal("3M rows: average precision / tuned's", ratio(synthetic, precision), "≥", 1)
    yield Goal("3M rows: log loss / tuned's", ratio(synthetic, "log_loss"), "≤", 1)


def _speed(parts):
    for what, part, metric, rival, relation, bounds in [
        ("fit, large tables", "large", "fit_s", "tuned", "≥", (2, 4)),
        ("fit, large tables", "large", "fit_s", "quick", ">", (1,)),
        ("fit, small tables", "small", "fit_s", "tuned", "≥", (1,)),
        ("fit, 3M rows", "synthetic", "fit_s", "tuned", "≥", (3, 8)),
        ("batch predict", "real", "predict_us", "tuned", "≥", (5, 10)),
        ("batch predict", "real", "predict_us", "imbalanced-learn", "≥", (20,)),
        ("batch predict", "real", "predict_us", "CatBoost", ">", (1,)),
    ]:
        speedup = 1 / ratio(parts[part], metric, baseline=rival)
        yield from _tiers(f"{what}: times faster than {rival}", speedup, relation, *bounds)


def _truth(results):
    runs = results[(results.method == "rarebag") & (results["expected events"] >= 1000)]
    means = runs.groupby("rows")[["level", "slope"]].mean()
    errors = (means - 1).abs().max()
    where = "1,000 events or more, worst setting"
    yield Goal(f"relative error of the mean risk, {where}", errors["level"], "≤", 0.05)
    yield Goal(f"distance of the slope from 1, {where}", errors["slope"], "≤", 0.1)


def _logistic(results):
    ours = "rarebag logistic"
    brier = results[(results.table == logistic.REFERENCE) & (results.method == ours)].brier.mean()
    yield Goal("logistic backend: Brier score on the reference example", brier, "≤", 0.0125)
    large = results[results.table == ratios.SYNTHETIC]
    solver = min(logistic.SOLVERS, key=lambda name: ratio(large, "fit_s", name, ours))
    what = "logistic backend, 3M rows"
    yield Goal(f"{what}: times faster than {solver}", ratio(large, "fit_s", solver, ours), "≥", 2)
    yield Goal(f"{what}: log loss / {solver}'s", ratio(large, "log_loss", ours, solver), "≤", 1.005)


def _latency(results):
    times = results.pivot(index=["input", "table"], columns="method", values="us")
    times = times.reindex(columns=["rarebag", "tuned"]).reset_index()
    arrays, frames = times[times.input == "array"], times[times.input == "DataFrame"]
    yield Goal("one row from an array, µs", arrays.rarebag.max(), "≤", 50)
    speedup = (frames.tuned / frames.rarebag).min()
    yield Goal("one row from a DataFrame: times faster than tuned, worst table", speedup, "≥", 2)


def _startup(results):
    seconds = results.groupby("method").seconds.median()
    slowest = seconds.reindex([startup.COLD, startup.WARM]).max() / seconds["tuned"]
    yield Goal("new process: time / tuned's, slower of first and second run", slowest, "≤", 1.3)


def _multiclass(results):
    yield Goal("one against the rest: log loss / tuned's", ratio(results, "log_loss"), "≤", 1.02)


def _scaling(results):
    for method, runs in results.groupby("method", sort=False):
        large = runs.iloc[1:]
        share = (large.added_mb / large["input, MB"]).max()
        yield Goal(f"{method}: added memory / input, worse of 3M and 10M rows", share, "<", 1)
        for metric, label in {"fit_s": "fit time", "added_mb": "added memory"}.items():
            values = runs[metric].reset_index(drop=True)
            growth = (values / values[0]).get(2)
            yield Goal(f"{method}: {label} at 10M rows / at 1M", growth, "≤", 10)


_GOALS = {
    "main": _main,
    "truth": _truth,
    "logistic": _logistic,
    "latency": _latency,
    "startup": _startup,
    "multiclass": _multiclass,
    "scaling": _scaling,
}
