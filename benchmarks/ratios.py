"""Comparisons between methods, always on the same table and seed."""

import numpy as np

SYNTHETIC = "synthetic"
LARGE_TABLE = 100_000
# The defaults were chosen on these tables; the others only confirm them.
TUNING_TABLES = {
    "aloi",
    "bank_marketing",
    "cover_cottonwood",
    "creditcard_fraud",
    "fremtpl2",
    "mammography",
    "polish_bankruptcy_1y",
}
RAW_TABLES = {
    "device_failure",
    "diabetes_hospital_death",
    "fleet_claims_fr",
    "motor_injury_be",
    "vehicle_claim_fraud",
}


def geometric_mean(values):
    """Return the geometric mean of a Series, or of each column of a DataFrame."""
    return np.exp(np.log(values).mean())


def by_table(results, metric, baseline="tuned"):
    """Return each method's ratio to the baseline (tables x methods), over the seeds both ran."""
    values = results.pivot(index=["table", "seed"], columns="method", values=metric)
    reference = values.reindex(columns=[baseline])[baseline]
    return np.exp(np.log(values.div(reference, axis=0)).groupby("table").mean())


def ratio(results, metric, method="rarebag", baseline="tuned"):
    """Return the geometric mean over tables of method / baseline; NaN where nothing was run."""
    return geometric_mean(by_table(results, metric, baseline)).get(method, np.nan)


def groups(results):
    """Return the named parts of the main results that figures are reported for."""
    real = results[results.table != SYNTHETIC]
    return {
        "real": real,
        "large": real[real.rows > LARGE_TABLE],
        "small": real[real.rows <= LARGE_TABLE],
        "tuning": real[real.table.isin(TUNING_TABLES)],
        "confirming": real[~real.table.isin(TUNING_TABLES | RAW_TABLES)],
        "raw": real[real.table.isin(RAW_TABLES)],
        "synthetic": results[results.table == SYNTHETIC],
    }
