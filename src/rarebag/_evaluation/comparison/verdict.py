"""Paired differences from the baseline, and what they mean in words."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from rarebag._display import Table, number
from rarebag._evaluation.comparison.folds import Folds, Run
from rarebag._evaluation.comparison.methods import FULL_DATA, UNCORRECTED
from rarebag._metrics import Ranking, log_losses

_METRICS = {"average precision": 1, "log loss": -1}  # the sign of an improvement
_ERROR_RATE = 0.05
_FEWEST_EVENTS = 10


def paired_differences(folds: Folds, runs: dict[str, Run], baseline: str) -> Table:
    """Return each method minus the baseline, with intervals that hold jointly at 95%."""
    rivals = [name for name in runs if name not in (baseline, UNCORRECTED)]
    degrees = max(folds.n_event_units - 1, 1)
    reach = stdtrit(degrees, 1 - _ERROR_RATE / (2 * len(rivals) * len(_METRICS)))
    base = {metric: _decompose(folds, runs[baseline], metric) for metric in _METRICS}
    table = Table()
    for name in rivals:
        for metric, sign in _METRICS.items():
            scores, share, influence = _decompose(folds, runs[name], metric)
            base_scores, _, base_influence = base[metric]
            differences = scores - base_scores
            difference = float(differences.mean(axis=0) @ share)
            error = _standard_error(differences, share, influence - base_influence)
            margin = float(reach * error)
            clear = abs(difference) > margin and folds.n_events >= _FEWEST_EVENTS
            outcome = "better" if sign * difference > 0 else "worse"
            table.append(
                {
                    "method": name,
                    "metric": metric,
                    "difference": difference,
                    "low": difference - margin,
                    "high": difference + margin,
                    "outcome": outcome if clear else "cannot tell",
                }
            )
    return table


def _decompose(folds: Folds, run: Run, metric: str) -> tuple[NDArray, NDArray, NDArray]:
    """Return the metric by draw and fold, each fold's share, and each row's or group's pull."""
    by_events = metric == "average precision"
    share = folds.event_share if by_events else folds.row_share
    scores, influence = np.zeros((len(run.risks), len(share))), np.zeros(len(folds.y))
    for draw, risks in enumerate(run.risks):
        for fold, part in enumerate(folds.parts):
            if not share[fold]:
                continue
            y, p, weight = folds.y[part], risks[part], folds.weight[part]
            if by_events:
                ranking = Ranking(y, p)
                scores[draw, fold] = ranking.average_precision(weight)
                pull = ranking.average_precision_influence(weight)
            else:
                losses = log_losses(y, p)
                scores[draw, fold] = np.average(losses, weights=weight)
                pull = weight * (losses - scores[draw, fold]) / weight.sum()
            influence[part] += share[fold] * pull / len(run.risks)
    return scores, share, np.bincount(folds.unit, influence)


def _standard_error(differences: NDArray, share: NDArray, influence: NDArray) -> float:
    """Take the larger of two estimates: from test rows and draws, and from fold to fold."""
    by_draw, by_fold = differences @ share, differences.mean(axis=0)
    variance = influence @ influence
    if len(by_draw) > 1:
        variance += by_draw.var(ddof=1) / len(by_draw)
    if (k := np.count_nonzero(share)) > 1:
        variance = max(variance, k / (k - 1) * share**2 @ (by_fold - by_draw.mean()) ** 2)
    return float(np.sqrt(variance))


def write_verdict(folds: Folds, table: Table, differences: Table, baseline: str) -> str:
    """Answer in the first line, then give each method's evidence."""
    if folds.n_events < _FEWEST_EVENTS:
        return (
            f"The data cannot tell: only {folds.n_events} test rows are events, and a comparison "
            f"needs {_FEWEST_EVENTS} at the very least."
        )
    rows = {row["method"]: row for row in table}
    evidence: dict[str, list[dict]] = {}
    for difference in differences:
        evidence.setdefault(difference["method"], []).append(difference)
    lines = [_headline(folds, rows, evidence, baseline)]
    for name, found in evidence.items():
        parts = list(map(_describe, found))
        speed = rows[baseline]["fit_seconds"] / rows[name]["fit_seconds"]
        if not np.isnan(speed):  # a frozen model is never fitted
            parts.append(
                f"fits {max(speed, 1 / speed):.1f} times {'faster' if speed >= 1 else 'slower'}"
            )
        lines.append(f"- {name}: {'; '.join(parts)}.")
    lines.append(
        f"- {UNCORRECTED}: its risks add up to {number(rows[UNCORRECTED]['predicted_observed'])} "
        "times the events seen."
    )
    return "\n".join(lines)


def _headline(
    folds: Folds, rows: dict[str, dict], evidence: dict[str, list[dict]], baseline: str
) -> str:
    base = "the full-data model" if baseline == FULL_DATA else f"the baseline {baseline!r}"
    # Three standard errors of the AUROC of random scores (Mann and Whitney).
    chance = 0.5 + 3 * np.sqrt((1 / folds.y.sum() + 1 / (~folds.y).sum()) / 12)
    if max(row["auroc"] for row in rows.values()) < chance:
        return (
            "The data cannot tell: no method ranks clearly better than chance. Rebalancing is no "
            "substitute for better features or more events."
        )
    outcomes = {name: {d["outcome"] for d in found} for name, found in evidence.items()}
    not_worse = [name for name in outcomes if "worse" not in outcomes[name]]
    winners = [name for name in not_worse if "better" in outcomes[name]]
    if winners:
        best = max(winners, key=lambda name: rows[name]["average_precision"])
        gains = " and ".join(d["metric"] for d in evidence[best] if d["outcome"] == "better")
        return f"Use {best!r}: it beats {base} on {gains}."
    mixed = [name for name in outcomes if outcomes[name] == {"better", "worse"}]
    if mixed:
        return (
            f"No method wins outright: {mixed[0]!r} beats {base} on one measure and "
            "loses on the other. Average precision is for ranking, log loss for probabilities."
        )
    if not_worse:
        return (
            f"The data cannot tell {base} from {' or '.join(map(repr, not_worse))}. "
            "No method shows a gain in accuracy here, so choose by speed or simplicity."
        )
    advice = "Do not rebalance for accuracy." if baseline == FULL_DATA else "Keep it."
    return f"T{base[1:]} wins: every other method is worse. {advice}"


def _describe(found: dict) -> str:
    outcome = {"cannot tell": "no clear difference"}.get(found["outcome"], found["outcome"])
    return (
        f"{found['metric']} {found['difference']:+.2g} "
        f"({found['low']:+.2g} to {found['high']:+.2g}), {outcome}"
    )
