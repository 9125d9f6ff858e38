"""Fits on a folder of Parquet files that is larger than the two workers' memory."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import pandas as pd

from benchmarks import markdown, tables
from benchmarks.measure import timed
from benchmarks.methods import METHODS
from benchmarks.workload import as_frame
from rarebag._learners.trees.scoring.scorer import kernels
from rarebag._metrics import probability_metrics

FILE_ROWS, TEST_ROWS = 500_000, 3_000_000
SMALL, LARGE = 6, 60  # sizes are numbers of files
RIVAL_SIZES = [8, 12, 16, 24]  # even, so that the workers can hold equal shares
PROBE_SECONDS, RIVAL_SECONDS = 25, 400  # short of memory, it waits for ever
OURS, IN_MEMORY, RIVAL = "rarebag", "rarebag in memory", "lightgbm.dask"
_COLUMNS = {
    "risk_ratio": "mean risk / truth",
    "fit_s": "fit, s",
    "worker_mb": "fullest worker, MB",
    "killed": "workers killed",
    "rounds": "rounds",
}


def measure(workload):
    X_test, y_test, risk = workload.synthetic(TEST_ROWS, workload.rate(FILE_ROWS, 0.002), LARGE)
    X_test = as_frame(X_test)

    def record(method, files, model, cost):
        p = model.predict_proba(X_test)[:, 1]
        facts = {"method": method, "rows": len(files) * workload.rows(FILE_ROWS)}
        scores = probability_metrics(y_test == 1, p)
        return facts | cost | scores | {"risk_ratio": p.mean() / risk.mean()}

    with TemporaryDirectory() as folder:
        files = write_files(workload, folder)
        small = files[:SMALL]
        _warm_up(files[0])
        model, seconds = timed(partial(METHODS["rarebag"](0).fit, *_load(small)))
        yield record(IN_MEMORY, small, model, {"fit_s": seconds})

        # Shrunken files would not strain the workers' memory.
        held = _most_files_held(files) if workload.scale == 1 else SMALL
        with two_workers(files[0]) as client:
            for some in (files[:size] for size in sorted({SMALL, held, LARGE})):
                yield record(OURS, some, *fit_on(client, METHODS["rarebag"](0), some))

        # lightgbm.dask cannot stop early, so it is told the best number of rounds for free.
        tuned = METHODS["tuned"](0).fit(*_load(files[:held])).model
        rival, cost = fit_rival(tuned, tuned.best_iteration_, files[:held], RIVAL_SECONDS)
        yield record(RIVAL, files[:held], rival, cost | {"rounds": tuned.best_iteration_})


class Rival:
    """lightgbm.dask with the settings of a fitted LGBMClassifier, for a fixed number of rounds."""

    def __init__(self, tuned, rounds):
        self.params = tuned.get_params() | {"n_estimators": rounds}

    def fit(self, X, y):
        # Frames would cost it one more copy of the rows, and it needs X and y in equal chunks.
        table = X.assign(label=y).to_dask_array()
        model = lightgbm.DaskLGBMClassifier(tree_learner="data", **self.params)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Parameter n_jobs")  # it takes each worker's threads
            self.model = model.fit(table[:, :-1], table[:, -1]).to_local()
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(X.to_numpy())


def write_files(workload, folder):
    files = [str(Path(folder) / f"{i:02}.parquet") for i in range(LARGE)]
    for seed, path in enumerate(files):
        X, y, _ = workload.synthetic(FILE_ROWS, seed=seed)
        as_frame(X).assign(**{tables.TARGET: y}).to_parquet(path, use_dictionary=False)
    return files


def fit_on(client, model, files):
    """Return the fitted model, and the seconds, memory and workers that it took."""
    import dask.dataframe as dd

    def fit():
        frame = dd.read_parquet(files)
        return model.fit(frame.drop(columns=tables.TARGET), frame[tables.TARGET])

    workers = client.nthreads()
    model, seconds = timed(fit)
    peaks = client.run(lambda dask_worker: max(dask_worker.monitor.quantities["memory"]))
    cost = {"fit_s": seconds, "worker_mb": max(peaks.values()) / 1e6}
    return model, cost | {"killed": len(workers.keys() - peaks.keys())}


@contextmanager
def two_workers(path):
    """Yield the client of a new cluster, whose workers have each fitted once on a file."""
    import dask
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "1.5GB"}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        dask.config.set({"distributed.admin.system-monitor.interval": "100ms"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        client.run(_warm_up, path)
        yield client


def _warm_up(path):
    """Keep imports, and the loading of compiled code, out of the timings."""
    import dask.dataframe  # noqa: F401

    import rarebag._runtime.dask  # noqa: F401

    kernels.wait()
    X, y = _load([path])
    METHODS["rarebag"](0, n_jobs=1).fit(X, y).predict_proba(X)


def _most_files_held(files):
    """Return the largest size at which lightgbm.dask gets through one round with no worker lost."""
    tuned = METHODS["tuned"](0).fit(*_load(files[:1])).model
    return max(takewhile(lambda size: _holds(tuned, files[:size]), RIVAL_SIZES), default=SMALL)


def _holds(tuned, files):
    try:
        return not fit_rival(tuned, 1, files, PROBE_SECONDS)[1]["killed"]
    except Exception as error:  # running out of memory shows in many ways
        print(f"{RIVAL} failed on {len(files)} files: {error!r}")
        return False


def fit_rival(tuned, rounds, files, timeout):
    # The cluster closes first, which ends a fit that has timed out.
    with ThreadPoolExecutor(1) as thread, two_workers(files[0]) as client:
        return thread.submit(fit_on, client, Rival(tuned, rounds), files).result(timeout)


def _load(files):
    X = pd.read_parquet(files)
    return X, X.pop(tables.TARGET)


def render(results):
    runs = results.reindex(columns=["method", "rows", "average_precision", "log_loss", *_COLUMNS])
    runs = runs.astype({"killed": "Int64", "rounds": "Int64"}).rename(columns=_COLUMNS)
    return {"dask": markdown.table(runs)}
