import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy.special import expit


@pytest.fixture(scope="package")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "1.5GB"}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    """The shared cluster, as the scheduler of one test. Other tests run on Dask's threads."""
    with dask.config.set(scheduler=cluster), cluster.as_current():
        yield cluster


@pytest.fixture(scope="package")
def table():
    """Rows sorted by label, with categories and missing values that only some partitions have."""
    rng = np.random.default_rng(0)
    n = 30_000
    X = pd.DataFrame(rng.standard_normal((n, 4), np.float32), columns=list("abcd"))
    X["shop"] = rng.choice(["north", "south", "west"], n)
    y = rng.random(n) < expit(1.5 * X["a"] - X["b"] + (X["shop"] == "west") - 6.5)
    X = X.assign(label=np.where(y, "fraud", "ok")).sort_values("label", kind="stable")
    X = X.reset_index(drop=True)
    X.loc[n - 500 :, "shop"] = "airport"
    X.loc[10_000:20_000, "d"] = np.nan
    return X, X.pop("label")
