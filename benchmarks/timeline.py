"""Raw tables in the order of time, to train on the past and test on the future."""

import numpy as np
import pandas as pd

from benchmarks.tables import text_as_categories
from benchmarks.workload import FLIGHTS

# The columns that order each table. With none, its rows are already in order.
CLOCKS = {
    FLIGHTS: ["departure"],
    "creditcard_fraud": ["Time"],
    "fleet_claims_fr": ["BeginDate"],
    "motor_injury_be": ["policy_year"],
    "vehicle_claim_fraud": ["Year"],
    "diabetes_hospital_death": ["encounter_id"],
    "device_failure": [],
}
DATES = ["departure", "BeginDate", "EndDate"]


def in_order(name, X, y):
    """Return (X, y), oldest first. Flights get their timestamp back, as text from a CSV file."""
    if name == FLIGHTS:
        hour, minute = divmod(X.sched_dep_time, 100)
        parts = X[["month", "day"]].assign(year=2013, hour=hour, minute=minute)
        X = X.assign(departure=pd.to_datetime(parts).astype(str))
    X = X.sort_values(CLOCKS[name], kind="stable")
    return X.reset_index(drop=True), y[X.index]


def for_rivals(X):
    """Return the table with dates as seconds and other text as categories."""
    seconds = {
        name: (pd.to_datetime(X[name]) - pd.Timestamp(0)).dt.total_seconds()
        for name in X.columns.intersection([*DATES, *X.select_dtypes("datetime")])
    }
    return text_as_categories(X.assign(**seconds))


def past_and_future(X, y):
    """Split 70/30 in order, into X_train, X_test, y_train, y_test."""
    cut = len(y) * 7 // 10
    return X.iloc[:cut], X.iloc[cut:], *np.split(y, [cut])
