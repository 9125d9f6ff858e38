from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score

from rarebag import choose_threshold

POPULATION = expit(np.random.default_rng(0).normal(-4.6, 1.7, 300_000))


def truth_at(threshold):
    flagged = threshold <= POPULATION
    caught = POPULATION[flagged].sum()
    precision = caught / max(flagged.sum(), 1)
    return {
        "recall": caught / POPULATION.sum(),
        "precision": precision,
        "flag_rate": flagged.mean(),
    }


def sample(rng, n_rows=6000):
    p = rng.choice(POPULATION, n_rows)
    return rng.random(n_rows) < p, p


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from(["recall", "precision", "flag_rate"]), st.floats(0.05, 1), st.integers(0, 999)
)
def test_it_is_the_best_of_all_cut_offs_with_ties_and_weights(name, goal, seed):
    rng = np.random.default_rng(seed)
    p, weight = rng.random(40).round(1), rng.integers(1, 4, 40)
    y = np.r_[True, False, rng.random(38) < p[2:]]
    at = {
        cut: {
            "recall": recall_score(y, p >= cut, sample_weight=weight),
            "precision": precision_score(y, p >= cut, sample_weight=weight),
            "flag_rate": np.average(p >= cut, weights=weight),
        }
        for cut in np.unique(p)
    }
    sign = -1 if name == "flag_rate" else 1
    good = [cut for cut in at if sign * (at[cut][name] - goal) >= -1e-12]
    if not good:
        with pytest.raises(ValueError, match="they support"):
            choose_threshold(y, p, sample_weight=weight, **{name: goal})
        return
    found = choose_threshold(y, p, sample_weight=weight, **{name: goal})
    assert found.threshold in good
    assert found.recall == pytest.approx(at[max(good) if name == "recall" else min(good)]["recall"])
    assert {key: getattr(found, key) for key in at[good[0]]} == pytest.approx(at[found.threshold])


@pytest.mark.parametrize(
    ("name", "goal", "slack"),
    [("recall", 0.8, 0.06), ("precision", 0.15, 0.03), ("flag_rate", 0.03, 0.004)],
)
def test_a_confident_goal_holds_that_often_without_needless_slack(name, goal, slack):
    rng = np.random.default_rng(1)
    cuts = (choose_threshold(*sample(rng), confidence=0.9, **{name: goal}) for _ in range(300))
    margins = np.array([truth_at(cut.threshold)[name] - goal for cut in cuts])
    margins *= -1 if name == "flag_rate" else 1
    assert 0.87 < np.mean(margins >= 0) < 0.97
    assert margins.mean() < slack


@pytest.mark.parametrize(
    ("name", "goal"), [("recall", 0.6), ("precision", 0.08), ("flag_rate", 0.03)]
)
def test_a_confident_goal_holds_or_is_refused_with_few_events(name, goal):
    rng, margins = np.random.default_rng(6), []
    for _ in range(200):
        with suppress(ValueError):
            cut = choose_threshold(*sample(rng, 500), confidence=0.9, **{name: goal})
            margins.append(
                (truth_at(cut.threshold)[name] - goal) * (-1 if name == "flag_rate" else 1)
            )
    assert len(margins) > 100
    assert np.sum(np.less(margins, 0)) <= 0.1 * 200


@pytest.mark.parametrize("n_rows", [500, 6000])
def test_the_intervals_cover_the_population_s_values(n_rows):
    rng, covered = np.random.default_rng(2), []
    for _ in range(200):
        found = choose_threshold(*sample(rng, n_rows), flag_rate=0.1)
        bounds = (
            (v, getattr(found, f"{n}_interval")) for n, v in truth_at(found.threshold).items()
        )
        covered.append([low <= value <= high for value, (low, high) in bounds])
    assert np.mean(covered, axis=0).min() > 0.92


def test_groups_keep_the_confidence_where_rows_repeat():
    rng, held = np.random.default_rng(3), []
    who = np.repeat(np.arange(3000), 5)
    for _ in range(150):
        y, p = (values[who] for values in sample(rng, 3000))
        cuts = (choose_threshold(y, p, recall=0.7, confidence=0.9, groups=g) for g in (who, None))
        held.append([truth_at(cut.threshold)["recall"] >= 0.7 for cut in cuts])
    with_groups, without = np.mean(held, axis=0)
    assert with_groups > 0.86 > without


def test_labels_of_any_kind_mean_the_rare_class():
    y, p = sample(np.random.default_rng(4))
    expected, labels = choose_threshold(y, p, recall=0.8), np.where(y, "fraud", "ok")
    assert choose_threshold(labels, p, recall=0.8) == expected
    assert choose_threshold(labels, np.c_[p, 1 - p], recall=0.8) == expected
    assert choose_threshold(1 - y, p, recall=0.8, pos_label=0) == expected
    for wrong in ((labels, 1 - p), (1 - y, p)):
        with pytest.raises(ValueError, match="pos_label"):
            choose_threshold(*wrong, recall=0.8)


@pytest.mark.parametrize(
    ("goals", "message"),
    [
        ({}, "exactly one"),
        ({"recall": 0.5, "precision": 0.5}, "exactly one"),
        ({"recall": 80}, "recall"),
        ({"recall": 0.5, "confidence": 0.1}, "at least 0.5"),
        ({"recall": 0.999, "confidence": 0.99}, r"support at most 9\d"),
        ({"precision": 0.99, "confidence": 0.9}, "support at most"),
        ({"flag_rate": 1e-6}, "no less than"),
    ],
)
def test_a_goal_that_cannot_be_met_says_what_can(goals, message):
    with pytest.raises(ValueError, match=message):
        choose_threshold(*sample(np.random.default_rng(5)), **goals)
