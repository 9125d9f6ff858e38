"""History's features against a plain loop over the rows, in training and in serving."""

import itertools
import pickle
from math import inf, nan

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarebag import History
from rarebag._features.history import ledger

pytestmark = pytest.mark.filterwarnings("ignore:History has recorded")
START = pd.Timestamp("2026-01-01")
HALF_LIVES = {"1h": 1, "3h": 3}
examples = settings(max_examples=40, deadline=None, derandomize=True)

# Few distinct hours give ties and labels that are exactly due; the late ones let keys fade.
rows = st.tuples(
    st.integers(0, 8) | st.integers(30, 45) | st.integers(80, 82),
    st.sampled_from(["a", "b", "c", None]),
    st.sampled_from([0.0, 1.0, 2.5, -4.0, 3000.0, nan, inf]),
    st.sampled_from([0.0, 0.0, 1.0, nan]),
)
logs = st.lists(rows, min_size=2, max_size=25).map(
    lambda log: pd.DataFrame(log, columns=["hour", "card", "amount", "label"])
)
delays = st.sampled_from([0, 2, 5])


def table(log):
    times = START + pd.to_timedelta(log["hour"], "h")
    return pd.DataFrame({"time": times, "card": log["card"], "amount": log["amount"]})


def history(delay):
    return History(
        "time", ["card"], values=["amount"], half_lives=list(HALF_LIVES), label_delay=f"{delay}h"
    )


def features(result):
    return result.iloc[:, 3:].to_numpy(float)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-9)


def plain_features(log, row, delay):
    """Return one row's features by name, straight from their definitions."""
    past = [r for r in log if r.card == row.card and r.hour < row.hour and pd.notna(row.card)]
    hours = sorted({r.hour for r in past} | {row.hour})
    idle = [b for a, b in itertools.pairwise(hours) if b - a > 10 * 3 + delay]
    past = [r for r in past if r.hour >= max(idle, default=0)]
    labelled = [r for r in past if r.hour + delay < row.hour and r.label == r.label]
    valued = [r for r in past if np.isfinite(r.amount)]

    def since(some):
        return row.hour - max((r.hour for r in some), default=nan)

    found = {
        "hours since card's last row": since(past),
        "hours since card's last event": since(r for r in labelled if r.label),
        "hours since card's last non-event": since(r for r in labelled if not r.label),
    }
    for name, half_life in HALF_LIVES.items():
        weight = {r: 0.5 ** ((row.hour - r.hour) / half_life) for r in past}
        share = 1 - 0.5 ** ((row.hour - min(r.hour for r in log)) / half_life)
        found[f"card's rows over {name}"] = sum(weight.values()) / max(share, 0.1)
        due = {r: weight[r] * 2 ** (delay / half_life) for r in labelled}
        events = sum(due[r] * r.label for r in labelled)
        found[f"card's event rate over {name}"] = events / (sum(due.values()) + 1)
        mean = ratio = nan
        if valued:
            mean = np.average([r.amount for r in valued], weights=[weight[r] for r in valued])
        if valued and np.isfinite(row.amount):
            ratio = row.amount / abs(mean) if mean else 1000 * np.sign(row.amount) or 1
        found[f"amount relative to card's mean over {name}"] = np.clip(ratio, -1000, 1000)
    found["card's mean amount over 3h"] = mean
    return found if pd.notna(row.card) else dict.fromkeys(found, nan)


@pytest.fixture(scope="module", params=["plain", "compiled"])
def engine(request):
    from rarebag._features.history import compiled

    with pytest.MonkeyPatch.context() as patch:
        chosen = compiled if request.param == "compiled" else None
        patch.setattr(ledger.kernels, "get", lambda work, can_wait: chosen)
        yield


@examples
@given(logs, delays)
def test_features_are_those_of_a_plain_loop(engine, log, delay):
    result = history(delay).fit_transform(table(log), log["label"])
    every = list(log.itertuples())
    expected = pd.DataFrame([plain_features(every, row, delay) for row in every])
    assert list(result) == ["time", "card", "amount", *expected]
    assert_close(features(result), expected)


@examples
@given(logs, delays, st.randoms())
def test_serving_row_by_row_gives_the_training_features(engine, log, delay, random):
    """Each label arrives at some moment before it is due, so labels come in any order."""
    log = log.sort_values("hour", ignore_index=True)
    X, cut = table(log), random.randrange(1, len(log))
    expected = features(history(delay).fit_transform(X, log["label"]))
    waiting = [i for i in range(cut) if log.hour[i] + delay >= log.hour[cut - 1]]
    served = history(delay).fit(X[:cut], log["label"][:cut].mask(log.index[:cut].isin(waiting)))
    dicts = X.to_dict("records")
    for i in range(cut, len(log)):
        for j in random.sample(waiting, len(waiting)):
            if log.hour[j] + delay < log.hour[i] or random.random() < 0.3:
                served.add_labels(dicts[j], log.label[j])
                waiting.remove(j)
        if random.random() < 0.2:
            served = pickle.loads(pickle.dumps(served))
        assert_close(list(served.transform(dicts[i]).values())[3:], expected[i])
        served.update(dicts[i])
        waiting.append(i)


@examples
@given(logs, delays, st.randoms())
def test_the_rows_of_a_later_table_see_each_other_and_leave_no_trace(log, delay, random):
    log = log.sort_values("hour", ignore_index=True)
    X, cut = table(log), random.randrange(1, len(log))
    expected = history(delay).fit_transform(X, log["label"].where(log.index < cut))
    served = history(delay).fit(X[:cut], log["label"][:cut])
    saved = served.__getstate__()["checksum"]
    later = random.sample(range(cut, len(log)), len(log) - cut)
    assert_close(features(served.transform(X.iloc[later])), features(expected.iloc[later]))
    assert served.__getstate__()["checksum"] == saved


@examples
@given(logs, logs, delays, st.integers(1, 40))
def test_changing_the_future_changes_no_earlier_row(log, other, delay, now):
    """Rows at the very moment and labels that are not yet due are part of the future too."""
    is_seen = (log["hour"] <= now).to_numpy()
    changed = log[is_seen].copy()
    changed.loc[changed["hour"] + delay >= now, "label"] = 1.0
    changed = pd.concat([changed, other.assign(hour=other["hour"] + now)])
    before = features(history(delay).fit_transform(table(log), log["label"]))
    after = features(history(delay).fit_transform(table(changed), changed["label"]))
    assert_close(after[: is_seen.sum()], before[is_seen])


def test_a_label_that_comes_late_counts_from_then_on_with_its_own_age(engine):
    log = pd.DataFrame({"hour": [0, 1, 2, 9, 10], "card": "a", "amount": 1.0})
    X, y = table(log), [1, 0, 1, 0, 0]
    served = history(2).fit(X[:4], [None, None, 1, 0])
    assert served.transform(X[4:])["hours since card's last non-event"].isna().all()
    served.add_labels(X.iloc[[1, 0]], [0, 1])
    assert_close(features(served.transform(X[4:])), features(history(2).fit_transform(X, y))[4:])
