"""Train on the past and test on the future, with time columns and keys left in."""

from sklearn.dummy import DummyClassifier

from benchmarks import logs, markdown, timeline
from benchmarks.measure import evaluate
from benchmarks.methods import METHODS

COMPARED = ["rarebag", "rarebag derived", "tuned", "CatBoost"]


def measure(workload):
    for name in filter(workload.binary.__contains__, timeline.CLOCKS):
        X, y = timeline.in_order(name, *workload.binary[name](raw=True))
        raw, prepared = (timeline.past_and_future(rows, y) for rows in (X, timeline.for_rivals(X)))
        yield from _measure_table(workload, name, raw, prepared)
    for name, path in logs.find(workload.folder).items():
        X, y = logs.load(path)
        past, future = logs.past_and_future(name, X)
        raw, prepared = (
            (rows[past], rows[future], y[past], y[future]) for rows in (X, timeline.for_rivals(X))
        )
        yield from _measure_table(workload, name, raw, prepared)


def _measure_table(workload, name, raw, prepared):
    for seed in workload.seeds:
        models = {m: METHODS[m](seed) for m in COMPARED if m in workload.methods}
        for method, model in (models | {"a constant": DummyClassifier()}).items():
            data = raw if method.startswith("rarebag") else prepared
            yield {"table": name, "seed": seed, "method": method} | evaluate(model, *data)


def render(results):
    means = results.groupby(["table", "method"], sort=False).mean()
    loss = means.log_loss.unstack(sort=False)
    relative = loss.div(loss.pop("tuned"), axis=0)
    ours, tuned = (means.xs(method, level="method") for method in ("rarebag", "tuned"))
    summary = relative.add_prefix("log loss: ").assign(
        **{
            "average precision: rarebag": ours.average_precision / tuned.average_precision,
            "predicted / observed: rarebag": ours.predicted_observed,
            "predicted / observed: tuned": tuned.predicted_observed,
        }
    )
    details = means[["average_precision", "log_loss", "predicted_observed", "slope", "fit_s"]]
    return {
        "future": markdown.table(summary.reset_index()),
        "future_details": markdown.table(details.reset_index()),
    }
