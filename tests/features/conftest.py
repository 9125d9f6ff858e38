import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest


def as_dicts(table):
    return table.astype(object).where(table.notna(), None).to_dict("records")


# How to make each kind of table from a pandas frame, and how to read it back.
KINDS = {
    "polars": (pl.from_pandas, lambda table: table.to_pandas()),
    "arrow": (pa.table, lambda table: table.to_pandas()),
    "record batch": (pa.RecordBatch.from_pandas, lambda table: table.to_pandas()),
    "dicts": (as_dicts, pd.DataFrame),
    "structured": (lambda table: np.asarray(table.to_records(index=False)), pd.DataFrame),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.fixture
def log():
    """Forty days of payments on thirty cards, oldest first, and their labels."""
    rng, n = np.random.default_rng(0), 400
    minutes = np.sort(rng.integers(0, 40 * 24 * 60, n))
    X = pd.DataFrame(
        {
            "time": pd.Timestamp("2026-01-01") + pd.to_timedelta(minutes, "min"),
            "card": rng.integers(100, 130, n),
            "shop": rng.choice(["north", "south", "west"], n),
            "amount": rng.lognormal(3, 1, n).round(2),
        }
    )
    return X, (rng.random(n) < 0.1).astype(int)
