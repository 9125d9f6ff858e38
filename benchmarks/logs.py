"""Logs with keys and late labels, from the folder `logs` beside the benchmark's other tables."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import rarebag
from benchmarks import timeline
from benchmarks.tables import TARGET
from benchmarks.workload import FLIGHTS


class Log(NamedTuple):
    """What a user would declare about a log."""

    time: str
    keys: list[str]
    label_delay: str

    def history(self):
        return rarebag.History(self.time, self.keys, label_delay=self.label_delay)


HANDBOOK = "handbook_payments"
LOGS = {
    HANDBOOK: Log("TX_DATETIME", ["CUSTOMER_ID", "TERMINAL_ID"], "7D"),
    "retail_cancellations": Log("InvoiceDate", ["CustomerID", "StockCode"], "0D"),
    "coup_attempts": Log("date", ["gwcode"], "0D"),
    "device_failure_log": Log("date", ["device"], "0D"),
    "nyc_restaurant_closures": Log("inspection_date", ["camis", "zipcode"], "1D"),
    FLIGHTS: Log("departure", ["origin", "carrier"], "3h"),  # made by `flights`, not from a file
}


def find(folder):
    """Return the logs that a benchmark's folder has, as {name: path}."""
    paths = {name: Path(folder, "logs", f"{name}.parquet") for name in LOGS if folder}
    return {name: path for name, path in paths.items() if path.exists()}


def load(path):
    """Return the raw (X, y), oldest first."""
    X = pd.read_parquet(path).sort_values(LOGS[path.stem].time, kind="stable", ignore_index=True)
    y = X.pop(TARGET).to_numpy()
    return X, y


def past_and_future(name, X):
    """Mark the training rows and the test rows, which are the last 30%.

    No timestamp is on both sides, and rows whose labels would not have arrived are on neither.
    """
    log = LOGS[name]
    time = X[log.time]
    cut = time.iloc[len(X) * 7 // 10]
    return (time < cut - pd.Timedelta(log.label_delay)).to_numpy(), (time >= cut).to_numpy()


def handbook_split(X, y):
    """Mark the Fraud Detection Handbook's training week and its test week.

    Each test day leaves out the customers with a fraud from 25 July until eight days before.
    """
    day = X["TX_DATETIME"].dt.normalize()
    start = pd.Timestamp("2018-07-25")
    frauds = (y == 1) & (day >= start)
    first_fraud = day[frauds].groupby(X["CUSTOMER_ID"][frauds]).min()
    is_blocked = first_fraud.reindex(X["CUSTOMER_ID"]).to_numpy() <= day - np.timedelta64(8, "D")
    is_test = day.between("2018-08-08", "2018-08-14") & ~is_blocked
    return day.between(start, "2018-07-31").to_numpy(), is_test.to_numpy()


def flights(X, y):
    """Return the raw flights as a log, with the time that they were due to leave."""
    X, y = timeline.in_order(FLIGHTS, X, y)
    return X.assign(departure=pd.to_datetime(X["departure"])), y


def with_history(name, X, y, is_train, is_test):
    """Return the training and test rows with the features that each would have had in service.

    The History is fitted on the log up to the last training row. Later labels are all added at
    once, since each counts only after its delay.
    """
    end = np.flatnonzero(is_train)[-1] + 1
    history = LOGS[name].history()
    past = history.fit_transform(X[:end], y[:end])
    future = history.add_labels(X[end:], y[end:]).transform(X[end:])
    return past[is_train[:end]], future[is_test[end:]]
