"""Tables of insurance claims, put together at random from everyday parts, with known risks.

A part returns its columns and what they add to the log-odds.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit


class Table(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    risk: np.ndarray

    def take(self, rows):
        rows = np.arange(len(self.y))[rows]
        return Table(self.X.iloc[rows].reset_index(drop=True), self.y[rows], self.risk[rows])


def with_outcomes(X, log_odds, rate, rng):
    """Shift the log-odds to a mean risk, and draw the labels."""
    log_odds = np.asarray(log_odds, float)
    risk = expit(log_odds + brentq(lambda b: expit(log_odds + b).mean() - rate, -40, 40))
    return Table(pd.DataFrame(X), (rng.random(len(risk)) < risk).astype(int), risk)


def named(prefix, codes):
    return np.array([f"{prefix}-{code}" for code in range(codes.max() + 1)], object)[codes]


def the_young_and_the_old(rng, n):
    age = rng.integers(18, 91, n)
    return {"age": age}, ((age - 50) / 27) ** 2


def claim_against_cover(rng, n):
    cover = 500.0 * rng.integers(4, 80, n)
    share = rng.beta(1.5, 4, n)
    return {"cover": cover, "claimed": (cover * share).round(2)}, 4 * share


def earlier_claims(rng, n):
    count = rng.negative_binomial(1, 0.55, n)
    return {"earlier_claims": count}, 1.3 * np.log1p(count)


def mileage_with_a_placeholder(rng, n):
    miles, is_withheld = rng.gamma(4, 2500, n).round(-1), rng.random(n) < 0.08
    return {"miles": np.where(is_withheld, -999, miles)}, np.where(is_withheld, 2.5, miles / 9000)


def witnesses_matter_without_police(rng, n):
    police, witnesses = rng.random(n) < 0.6, rng.binomial(4, 0.3, n)
    return {"police": police, "witnesses": witnesses}, np.where(police, 0, 2.2 - 1.1 * witnesses)


def survey_grades(rng, n):
    grade = rng.choice(6, n, p=[0.3, 0.25, 0.2, 0.1, 0.05, 0.1])
    names = np.array(["excellent", "good", "fair", "poor", "wreck", None])
    return {"condition": names[grade]}, np.array([0, 0.3, 0.9, 1.6, 2.4, 1.2])[grade]


def garages_of_very_unequal_size(rng, n):
    n_garages = rng.choice([25, 120, 600])
    sizes = 1 / np.arange(2, n_garages + 2)
    garage = rng.choice(n_garages, n, p=sizes / sizes.sum())
    return {"garage": named("garage", garage)}, rng.normal(0, 0.9, n_garages)[garage]


def three_valuations_of_one_car(rng, n):
    worth = rng.normal(size=n)
    return {f"valuation_{i}": worth + rng.normal(0, 0.5, n) for i in range(3)}, -0.8 * worth


def a_band_of_delays(rng, n):
    days = rng.exponential(12, n).round(1)
    return {"days_to_report": days}, 1.8 * ((days > 20) & (days < 35))


def a_quiet_winter_peak(rng, n):
    day = rng.integers(730, size=n)
    dates = pd.Timestamp("2023-01-01") + pd.to_timedelta(day, "D")
    return {"reported": dates}, 0.4 * np.cos(2 * np.pi * day / 365)


def claim_references(rng, n):
    return {"reference": [f"{number:012x}" for number in rng.integers(2**48, size=n)]}, 0


def a_column_nobody_fills(rng, n):
    return {"remark_code": np.where(rng.random(n) < 0.01, 1.0, np.nan), "version": 3}, 0


def call_handlers(rng, n):
    return {"handler": named("desk", rng.integers(rng.choice([8, 90]), size=n))}, 0


SIGNALS = [
    the_young_and_the_old,
    claim_against_cover,
    earlier_claims,
    mileage_with_a_placeholder,
    witnesses_matter_without_police,
    survey_grades,
    garages_of_very_unequal_size,
    three_valuations_of_one_car,
    a_band_of_delays,
]
CLUTTER = [a_quiet_winter_peak, claim_references, a_column_nobody_fills, call_handlers]


def claims(seed, n_rows=12_000):
    """Return so many rows to train on, and as many new ones. All have a telling `premium`."""
    rng, n = np.random.default_rng([seed, 17]), 2 * n_rows
    premium = rng.lognormal(6.8, 0.6, n).round(2)
    columns, log_odds = {"premium": premium}, 1.4 * np.log(premium)
    for part in [*rng.choice(SIGNALS, 3, replace=False), *rng.choice(CLUTTER, 2, replace=False)]:
        own, effect = part(rng, n)
        columns, log_odds = columns | own, log_odds + effect
    table = with_outcomes(columns, log_odds, rng.uniform(0.015, 0.04), rng)
    return table.take(slice(n_rows)), table.take(slice(n_rows, None))
