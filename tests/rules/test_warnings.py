"""Each warning comes once, at the user's line, and not on the table that only resembles it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from everyday import named, with_outcomes

N = 8000
rng = np.random.default_rng(0)
x, noise = rng.normal(size=(2, N))
X, y, _ = with_outcomes({"x": x, "noise": noise}, 1.5 * x, 0.03, rng)
stretch = np.arange(N) // 40
in_runs = with_outcomes(X, x + 4 * (stretch % 23 == 5), 0.03, rng).y
words = np.array(["pipe", "burst", "in", "the", "kitchen", "roof", "leaks", "after", "a", "storm"])
notes = [" ".join(rng.choice(words, rng.integers(6, 14))) for _ in range(N)]
shuffled = X.sample(frac=1, random_state=0)

RUNS, LEAK = "runs down the table", "'paid' alone tells the label"
INDEX, TEXT = "index of X in another order", "'note'.*WordRisk"
# The table, its labels, and the warning if there should be one.
CASES = {
    "runs": (X, in_runs, RUNS),
    "runs with a date": (X.assign(day=np.datetime64("2025-01-01") + stretch), in_runs, None),
    "runs shuffled": (shuffled, in_runs[shuffled.index], None),
    "events first": (X.iloc[np.argsort(-y)], np.sort(y)[::-1], None),
    "a leaking amount": (X.assign(paid=y * rng.lognormal(size=N)), y, LEAK),
    "a leak with few events": (X.assign(paid=y * rng.lognormal(size=N))[:1500], y[:1500], LEAK),
    "a leaking category": (X.assign(paid=named("s", 3 * y + rng.integers(3, size=N))), y, LEAK),
    "a leak by being filled": (X.assign(paid=np.where(y, noise, np.nan)), y, LEAK),
    "a strong column": (X.assign(paid=2.5 * y + rng.normal(size=N)), y, None),
    "a key": (X.assign(paid=named("k", rng.integers(N // 2, size=N))), y, None),
    "X shuffled alone": (shuffled, pd.Series(y), INDEX),
    "both shuffled": (shuffled, pd.Series(y)[shuffled.index], None),
    "an unrelated index": (X.set_axis(X.index + 100), pd.Series(y), None),
    "free text": (X.assign(note=notes), y, TEXT),
    "a few stock phrases": (X.assign(note=rng.choice(notes[:12], N)), y, None),
    "references": (X.assign(note=named("ref", rng.permutation(N))), y, None),
}


@pytest.mark.parametrize("case", CASES)
def test_a_fit_warns_once_or_not_at_all(make, case):
    table, labels, message = CASES[case]
    if message is None:
        with warnings.catch_warnings(action="error"):
            make().fit(table, labels)
        return
    with pytest.warns(UserWarning, match=message) as caught:
        make().fit(table, labels)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
def test_each_remedy_for_runs_ends_the_warning(make):
    assert make(time=None).fit(X, in_runs).kept_together_ == []
    assert make().fit(X, in_runs, groups=stretch).kept_together_ == ["groups"]
    assert make(time="n").fit(X.assign(n=stretch), in_runs).kept_together_ == ["time"]
