"""The logistic backend against scaling plus scikit-learn's solvers on all rows."""

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import markdown, ratios, tables
from benchmarks.measure import evaluate
from benchmarks.methods import METHODS

REFERENCE = "reference example"
SOLVERS = ["lbfgs", "newton-cholesky"]


def measure(workload):
    for seed in workload.seeds:
        yield from _measure_table(REFERENCE, seed, tables.reference_example())
        yield from _measure_table(ratios.SYNTHETIC, seed, workload.large_split(seed))


def _measure_table(name, seed, data):
    models = {"rarebag logistic": METHODS["rarebag logistic"](seed)}
    for solver in SOLVERS:
        models[solver] = make_pipeline(StandardScaler(), LogisticRegression(solver=solver))
    for method, model in models.items():
        yield {"table": name, "seed": seed, "method": method} | evaluate(model, *data)


def render(results):
    means = results.groupby(["table", "method"], sort=False)[list(markdown.LABELS)].mean()
    for metric in ("log_loss", "brier"):  # the methods differ only in the fourth digit
        means[metric] = means[metric].map(lambda value: markdown.number(value, 4))
    return {"logistic": markdown.table(means.reset_index())}
