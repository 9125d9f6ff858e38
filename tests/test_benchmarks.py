"""The benchmark code on tiny tables: it runs, and its arithmetic is right. Nothing is timed."""

import sys

import numpy as np
import pandas as pd
import pytest
from joblib.externals import loky
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from benchmarks import demo, markdown, ratios, report, slow, tables, timeline
from benchmarks.__main__ import PAGES, main
from benchmarks.markdown import BLOCK
from benchmarks.measure import fit_cost
from benchmarks.methods import METHODS, PEERS, SLOW_METHODS
from benchmarks.sections import SECTIONS, calls, latency, samplers, shapes, truth
from benchmarks.workload import FLIGHTS, as_frame


def tiny_table(rate=0.1):
    X, y, _ = tables.synthetic(1500, n_features=12, rate=rate)
    rng = np.random.default_rng(0)
    extra = {name: rng.integers(1, 13, len(y)) for name in ("month", "day", "sched_dep_time")}
    extra["origin"] = np.array(["EWR", "JFK", "LGA"])[np.arange(len(y)) % 3]
    return as_frame(X).assign(**extra, carrier=rng.choice(["a", "b", None], len(y)), target=y)


@pytest.mark.slow
def test_a_run_fills_every_block_of_the_pages(tmp_path, monkeypatch):
    table = tiny_table()
    table.to_parquet(tmp_path / f"{FLIGHTS}.parquet")
    classes = np.where(table.target, "rare", np.where(table.x0 > 0, "high", "low"))
    table.assign(target=classes).to_parquet(tmp_path / "classes.parquet")
    page = tmp_path / "page.md"
    prose = BLOCK.sub(r"\1\4", "".join(each.read_text("utf-8") for each in PAGES))
    page.write_text(prose, "utf-8")
    numeric = table.drop(columns=["origin", "carrier", "target"]).to_numpy()
    monkeypatch.setattr(tables, "reference_example", lambda: tables.split(numeric, table.target))
    monkeypatch.setattr(samplers, "_samplers", lambda all=samplers._samplers: all()[:2])
    monkeypatch.setattr(latency, "CALLS", 3)
    monkeypatch.setattr("benchmarks.sections.dask.SMALL", 2)
    monkeypatch.setattr("benchmarks.sections.dask.LARGE", 4)
    monkeypatch.setattr(calls, "SIZES", [400])
    monkeypatch.setattr(shapes, "COLUMNS", 20)
    monkeypatch.setattr(slow, "KEPT", tmp_path / "kept.jsonl")
    monkeypatch.setattr(truth, "SIZES", truth.SIZES[:1])

    options = ["--seeds=1", "--scale=0.0003", f"--results={tmp_path}", f"--pages={page}"]
    slow.KEPT.touch()
    for rival in [*SLOW_METHODS, "AutoGluon"]:  # the second run has nothing to add
        monkeypatch.setitem(SLOW_METHODS, rival, METHODS["quick"])
        slow.main([str(tmp_path), rival, "--seeds=1"])
    assert len(slow.KEPT.read_text().splitlines()) == 2
    methods = [name for name in METHODS if name not in PEERS]  # peers are benchmark-only packages
    assert main([str(tmp_path), *options, "--methods", *methods]) == 0

    text = page.read_text("utf-8")
    blocks = {match[2]: match[3].strip() for match in BLOCK.finditer(text)}
    assert all(blocks.values())
    assert "refused" not in blocks["tables"]
    assert all(f"| {name} |" in blocks["summary"] for name in methods)
    assert BLOCK.sub(r"\1\4", text) == prose

    assert main([*options, "--sections"]) == 0
    assert page.read_text("utf-8") == text


def test_demo_shows_the_correction_at_work(tmp_path):
    tiny_table().to_parquet(tmp_path / "t.parquet")
    X, y = timeline.in_order(FLIGHTS, *tables.load(tmp_path / "t.parquet", raw=True))
    predicted = demo.compare_on(X, y)["predicted events"]
    events = 0.3 * tiny_table().target.sum()
    assert predicted["one 1:1 draw"] > 2 * events
    assert predicted["rarebag"] == pytest.approx(events, rel=0.35)


def test_synthetic_rows_follow_one_truth():
    X, y, risk = tables.synthetic(200_000, rate=0.01, seed=1)
    assert X.dtype == np.float32
    assert risk.mean() == pytest.approx(0.01, rel=0.03)
    assert y.sum() == pytest.approx(risk.sum(), rel=0.08)
    assert 0.86 < roc_auc_score(y, risk) < 0.92
    assert np.allclose(tables.synthetic(1000, rate=0.01, seed=1)[2], risk[:1000])


def test_copies_are_dropped_and_the_rarer_label_is_the_event(tmp_path):
    pd.DataFrame({"x": list("aabb"), "target": ["ok", "fraud", "ok", "ok"]}).to_parquet(
        tmp_path / "t"
    )
    X, y = tables.load(tmp_path / "t")
    assert list(y) == [0, 1, 0]
    assert X.x.dtype == "category"


def test_scores_against_the_truth():
    risk = tables.synthetic(5000, rate=0.05)[2]
    assert truth.against_truth(risk, risk) == pytest.approx(
        {"level": 1, "slope": 1, "excess": 1}, abs=1e-4
    )
    assert truth.against_truth(expit(2 * logit(risk)), risk)["slope"] == pytest.approx(0.5, 1e-3)


def results_of(*rows):
    return pd.DataFrame(rows, columns=["table", "seed", "method", "log_loss"])


def test_ratios_pair_seeds_and_weigh_tables_equally():
    results = results_of(
        ("a", 0, "tuned", 1.0),
        ("a", 1, "tuned", 100.0),
        ("a", 0, "rarebag", 2.0),
        ("b", 0, "tuned", 1.0),
        ("b", 1, "tuned", 2.0),
        ("b", 0, "rarebag", 4.0),
        ("b", 1, "rarebag", 32.0),
    )
    assert ratios.ratio(results, "log_loss") == pytest.approx(np.sqrt(2 * 8))
    assert np.isnan(ratios.ratio(results, "log_loss", baseline="absent"))


def test_the_future_follows_the_past_and_keeps_its_labels():
    X = pd.DataFrame(
        {"month": [12, 1, 2, 1], "day": [1, 9, 1, 9], "sched_dep_time": [5, 1330, 0, 945]}
    )
    past, future, y_past, y_future = timeline.past_and_future(
        *timeline.in_order(FLIGHTS, X, np.arange(4))
    )
    assert list(past.departure) == ["2013-01-09 09:45:00", "2013-01-09 13:30:00"]
    assert (list(y_past), list(y_future)) == ([3, 1], [2, 0])
    assert timeline.for_rivals(future).departure.iloc[0] == 1359676800


def test_kept_results_count_only_on_the_same_split():
    kept = pd.read_json(slow.KEPT, lines=True)[:1]
    assert kept.method[0] in set(slow.kept_for(kept).method)
    assert slow.kept_for(kept.assign(rows=kept.rows + 1)).empty


def test_a_refusal_is_shown_and_a_rival_can_win(monkeypatch):
    class Refuses:
        def fit(self, X, y):
            raise ValueError("Too many members. Use fewer.")

    monkeypatch.setitem(METHODS, "quick", lambda seed: Refuses())
    refusal = SECTIONS["main"]._outcome("quick", 0, (None,) * 4)
    facts = {"table": "a", "rows": 100, "columns": 2, "events": 5, "seed": 0}
    scores = dict.fromkeys(markdown.LABELS, 0.5)
    records = [
        facts | {"method": "rarebag"} | scores | {"log_loss": 0.6, "average_precision": 0.7},
        facts | {"method": "tuned"} | scores,
        facts | {"method": "quick"} | refusal,
    ]
    text = SECTIONS["main"].render(pd.DataFrame(records))["tables"]
    assert "| rarebag | 1 | **0.700** | 0.600 |" in text
    assert "| tuned | 1 | 0.500 | **0.500** |" in text
    assert "| quick | refused: Too many members |" in text


def test_measuring_one_method_again_keeps_the_others(tmp_path):
    list(report.save(tmp_path, "main", [{"method": "a", "x": 1}, {"method": "b", "x": 1}]))
    list(report.save(tmp_path, "main", [{"method": "b", "x": 2}], replacing=["b"]))
    assert list(pd.read_json(tmp_path / "main.jsonl", lines=True).x) == [1, 2]


def test_results_that_no_page_shows_are_an_error(tmp_path):
    list(report.save(tmp_path, "startup", [{"method": "a", "seconds": 1}]))
    page = tmp_path / "page.md"
    page.write_text("<!-- machine --><!-- /machine -->")
    with pytest.raises(ValueError, match="markers for startup"):
        report.write_pages(tmp_path, [page])


def test_added_memory_is_the_peak_of_this_fit_alone():
    class Allocates:
        def fit(self, megabytes, y):
            np.ones(megabytes * 1_000_000, np.uint8)

    def measure():
        return [fit_cost(Allocates(), megabytes, None)["added_mb"] for megabytes in (200, 50)]

    # The peak is the whole process's, so it is taken where no other test's threads allocate.
    with loky.ProcessPoolExecutor(1) as fresh:
        added = fresh.submit(measure).result()
    expected = [200, 50] if sys.platform == "linux" else [np.nan] * 2
    assert added == pytest.approx(expected, abs=3, nan_ok=True)


@pytest.mark.parametrize(
    ("value", "text"), [(0.0001234, "0.000123"), (0.9996, "1.00"), (12345.6, "12,346"), (0, "0")]
)
def test_numbers_keep_three_digits(value, text):
    assert markdown.number(value) == text
