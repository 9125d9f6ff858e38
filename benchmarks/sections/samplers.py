"""imbalanced-learn's samplers through ResampledClassifier, with and without the correction."""

from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import markdown, ratios, tables
from benchmarks.measure import evaluate
from benchmarks.methods import METHODS, one_draw

ROWS = range(2_000, 20_001)  # the neighbour searches are slow on more


def measure(workload):
    for name, (X_train, X_test, y_train, y_test) in _small_numeric_tables(workload):
        # Samplers that measure distances need complete columns on one scale.
        scaler = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(X_train)
        data = scaler.transform(X_train), scaler.transform(X_test), y_train, y_test
        models = {(f"none: {method}", ""): METHODS[method](0) for method in ("tuned", "rarebag")}
        for sampler in _samplers():
            for corrected, correction in {"no": None, "yes": "auto"}.items():
                model = one_draw(0, sampler=sampler, correction=correction)
                models[type(sampler).__name__, corrected] = model
        for (sampler, corrected), model in models.items():
            facts = {"table": name, "sampler": sampler, "corrected": corrected}
            yield facts | evaluate(model, *data)


def _small_numeric_tables(workload):
    yield "the reference example", tables.reference_example()
    for name, load in workload.binary.items():
        X, y = load()
        if len(y) in ROWS and X.select_dtypes("category").columns.empty:
            yield name, tables.split(X, y)


def _samplers():
    from imblearn import over_sampling, under_sampling

    return [
        under_sampling.RandomUnderSampler(random_state=0),
        under_sampling.TomekLinks(),
        under_sampling.EditedNearestNeighbours(),
        under_sampling.NearMiss(),
        under_sampling.ClusterCentroids(random_state=0),
        over_sampling.SMOTE(random_state=0),
        over_sampling.BorderlineSMOTE(random_state=0),
        over_sampling.ADASYN(random_state=0),
    ]


def render(results):
    tuned = results[results.sampler == "none: tuned"].set_index("table")
    relative = ["average_precision", "log_loss", "brier"]
    results = results.assign(
        **{metric: results[metric] / results.table.map(tuned[metric]) for metric in relative}
    )
    summaries = dict.fromkeys([*relative, "predicted_observed"], ratios.geometric_mean)
    cells = results.groupby(["sampler", "corrected"], sort=False).agg(
        summaries | {"slope": "median"}
    )
    names = ", ".join(results.table.unique())
    return {"samplers": f"Tables: {names}.\n\n{markdown.table(cells.reset_index())}"}
