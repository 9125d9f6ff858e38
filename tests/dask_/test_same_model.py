"""Every way of fitting gives on Dask what it gives in memory."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from truth import BACKENDS, draw

from rarebag import BalancedBaggingCorrected

N = 16_000
rng, (values, labels, risk) = np.random.default_rng(1), draw(N)
PLAIN = pd.DataFrame(values, columns=list("abcd")).assign(y=labels, w=1.0)
days = np.arange(N) // 100
bursts = rng.random(N) < expit(logit(risk) + rng.normal(0, 1.2, N)[days] - 0.5)
CASES = {
    "time as text": (
        PLAIN.assign(at=(np.datetime64("2025-01-01") + days).astype(str), y=bursts),
        {},
    ),
    "row order": (PLAIN.assign(y=bursts), {}),
    "repeats": (PLAIN.iloc[rng.integers(5000, size=N)].reset_index(drop=True), {}),
    "counts": (PLAIN.drop(columns="w").round().value_counts().rename("w").reset_index(), {}),
    "codes": (PLAIN.assign(code=np.char.mod("c%d", 40 * values[:, 0])), {}),
    "classes": (PLAIN.assign(y=np.where(labels, 2, values[:, 3] + rng.normal(size=N) > 2)), {}),
    "offset": (PLAIN, {"offset": "c", "monotonic_cst": {"a": 1}, "pos_label": 1}),
    "held out": (PLAIN, {"oob_score": True}),
    "derived": (PLAIN, {"derive_features": True, "estimator_params": {"eta": 0.3}}),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "case"),
    [(b, case) for b in BACKENDS for case in CASES if (b, case) != ("logistic", "derived")],
)
def test_the_model_is_the_same(client, backend, case):
    rows, settings = CASES[case]
    columns = [name for name in rows if name not in ("y", "w")]
    frame = dd.from_pandas(rows, 3)
    found, expected = (
        BalancedBaggingCorrected(backend, random_state=0, **settings).fit(t[columns], t.y, t.w)
        for t in (frame, rows)
    )
    assert (found.time_, found.kept_together_) == (expected.time_, expected.kept_together_)
    assert found.column_kinds_ == expected.column_kinds_
    lazy = found.predict_proba(frame[columns])
    assert_allclose(lazy.compute(), expected.predict_proba(rows[columns]), atol=1e-6)
    if "oob_score" in settings:
        assert_allclose(found.oob_risk_, expected.oob_risk_, atol=1e-6)
    reports = (found.drift_report(t[columns]) for t in (frame, rows))
    assert_allclose(*([row["shift"] for row in report.columns] for report in reports), atol=1e-9)


def test_a_word_in_one_file_and_codes_typed_by_chance_are_read_as_in_one_table(tmp_path):
    rows = PLAIN.assign(a=PLAIN["a"].round(3).astype(object), code=rng.choice(["250", "401"], N))
    rows.loc[N - 5, "a"], rows.loc[N - 200 :, "code"] = "?", "V57"
    for i in range(2):
        rows[i * N // 2 : (i + 1) * N // 2].to_csv(tmp_path / f"{i}.csv", index=False)
    with dask.config.set({"dataframe.convert-string": False}):
        paths = sorted(tmp_path.iterdir())
        frame = dd.from_map(pd.read_csv, paths, meta=rows[:0], enforce_metadata=False)
        found = BalancedBaggingCorrected(random_state=0).fit(frame.drop(columns="y"), labels)
    expected = BalancedBaggingCorrected(random_state=0).fit(X := rows.drop(columns="y"), labels)
    assert found.column_kinds_["a"] == "numbers"
    assert_allclose(found.predict_risk(X), expected.predict_risk(X), atol=1e-6)
