"""Invariants of the assignment, over random counts, weights, groups and settings."""

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit

from rarebag._data import Target, deal_folds, most_folds
from rarebag._plan import Plan, assign_rows, first_sample
from rarebag._plan.membership import merge_rows, rows_by_subset
from rarebag._plan.subsets import deal_subsets
from rarebag._prior import weights_at_rate

quick = settings(max_examples=80, deadline=None, derandomize=True, database=None)


@st.composite
def targets(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    counts = [draw(st.integers(1, 60)), draw(st.integers(60, 600)), draw(st.integers(0, 40))]
    kind = rng.permutation(np.repeat([1, 0, 2], counts))
    weight = rng.uniform(0.1, 5, len(kind)) * (kind < 2) if counts[2] else None
    y = np.where(kind == 2, rng.integers(2, size=len(kind)), kind) == draw(st.integers(0, 1))
    groups = None
    if draw(st.booleans()):
        groups = rng.geometric(draw(st.sampled_from([0.02, 0.3, 0.8])), len(y))
        groups = 2 * groups + y * draw(st.booleans())  # some hold one class each
    return Target(y, weight, groups).recoded()


@st.composite
def assignments(draw):
    target, rng = draw(targets()), np.random.default_rng(0)
    n_folds = min(draw(st.sampled_from([0, 2, 5, 10])), most_folds(target))
    plan = Plan(
        n_members=draw(st.integers(1, 12)),
        n_hard=draw(st.sampled_from([0, 1, 30, target.n_majority])),
        n_folds=n_folds if n_folds > 1 else 0,
        n_sampled=draw(st.sampled_from([40, 10_000])),
        starts_on_sample=False,
    )
    scores = rng.normal(size=len(target.y)).round(1) if plan.n_hard else None
    try:
        return assign_rows(target, plan, deal_folds(target, plan.n_folds, rng), scores, rng)
    except ValueError as error:
        if "too few majority rows" not in str(error):
            raise
        reject()


def training(assignment):
    return [assignment.training(member) for member in range(assignment.plan.n_members)]


@quick
@given(assignments())
def test_subsets_split_the_majority(assignment):
    subsets = assignment.membership().subsets()
    assert len(subsets) == assignment.plan.n_members
    assert all(len(subset) for subset in subsets)
    assert_array_equal(np.sort(np.concatenate(subsets)), np.flatnonzero(assignment.target.majority))
    if assignment.target.groups is None and not assignment.plan.n_folds:
        assert np.ptp([len(subset) for subset in subsets]) <= 1


@quick
@given(assignments())
def test_members_train_on_every_row_and_the_record_says_so(assignment):
    assignment = assignment.without_folds() if assignment.plan.n_members == 1 else assignment
    target, trained = assignment.target, training(assignment)
    for sample, recorded in zip(trained, assignment.membership().training_rows(), strict=True):
        assert_array_equal(sample.rows, recorded)
        assert (sample.weight > 0).all()
        assert 0 < sample.y.sum() < len(sample.y)
    used = np.unique(np.concatenate([sample.rows for sample in trained]))
    assert_array_equal(used, np.flatnonzero(target.events | target.majority))
    assert np.count_nonzero(assignment.shared & target.majority) == assignment.plan.n_hard


@quick
@given(assignments())
def test_nothing_held_out_is_trained_on(assignment):
    groups = assignment.target.groups
    unit = np.arange(len(assignment.fold)) if groups is None else groups
    for member, sample in enumerate(training(assignment)):
        held = assignment.sample.rows[assignment.held_out(member)]
        assert not np.intersect1d(unit[held], unit[sample.rows]).size
        assert assignment.target.events[held].any() == bool(assignment.plan.n_folds)


@quick
@given(assignments())
def test_every_member_is_at_the_natural_rate_after_its_offset(assignment):
    for sample, offset in zip(training(assignment), assignment.offsets, strict=True):
        rate = np.average(sample.y, weights=sample.weight)
        assert logit(rate) - offset == pytest.approx(logit(assignment.target.rate), abs=1e-6)


@quick
@given(targets(), st.integers(2, 10))
def test_every_fold_has_both_classes_and_whole_groups(target, n_folds):
    n_folds = min(n_folds, most_folds(target))
    fold = deal_folds(target, n_folds, np.random.default_rng(0))
    for side in (target.events, target.majority):
        counts = np.bincount(fold[side], minlength=n_folds)
        assert counts.min() > 0
        assert target.groups is not None or np.ptp(counts) <= 1
    if target.groups is not None:
        present = target.events | target.majority
        pairs = np.unique([target.groups[present], fold[present]], axis=1)
        assert len(np.unique(pairs[0])) == pairs.shape[1]


def test_uneven_groups_fill_the_folds_evenly():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), 3000 // np.arange(3, 303))
    target = Target(rng.random(len(groups)) < 0.05, None, groups)
    fold = deal_folds(target, 5, rng)
    for side in (target.events, target.majority):
        assert_allclose(np.bincount(fold[side]), side.sum() / 5, rtol=0.2)


def test_subsets_are_random_draws_from_sorted_rows():
    target, rng = Target(np.arange(40_000) < 100), np.random.default_rng(0)
    subset = deal_subsets(target, deal_folds(target, 5, rng), np.eye(4, 5, dtype=bool), rng)
    for rows in rows_by_subset(subset, 4):
        assert_allclose(np.bincount(rows // 10_000), len(rows) / 4, rtol=0.1)
        assert_allclose(np.bincount(rows % 4), len(rows) / 4, rtol=0.1)


@pytest.mark.parametrize("n_members", [255, 256, 257])
def test_member_numbers_do_not_overflow(n_members):
    target, rng = Target(np.arange(3000) < 10), np.random.default_rng(0)
    holds_out = np.arange(n_members)[:, None] % 10 == np.arange(10)
    subset = deal_subsets(target, deal_folds(target, 10, rng), holds_out, rng)
    sizes = [len(rows) for rows in rows_by_subset(subset, n_members)]
    assert (sum(sizes), len(sizes)) == (2990, n_members)
    assert np.ptp(sizes) <= 2


def test_the_thin_draw_is_unbiased():
    rng = np.random.default_rng(0)
    scores, weight = rng.normal(-4, 1.5, 5000), rng.uniform(0.2, 3, 5000)
    target = Target(np.arange(5000) < 50, weight)
    plan = Plan(
        n_members=3,
        n_hard=100,
        n_folds=0,
        n_sampled=500,
        starts_on_sample=True,
    )
    samples = [
        assign_rows(target, plan, deal_folds(target, plan.n_folds, rng), scores, rng).sample
        for _ in range(100)
    ]
    assert max(len(sample.rows) for sample in samples) < 1000
    for part in (scores < -4, scores >= -4):
        totals = [sample.weight @ part[sample.rows] for sample in samples]
        assert np.mean(totals) == pytest.approx(weight @ part, rel=0.03)


@quick
@given(targets())
def test_the_pilot_s_sample_and_reweighted_rows_are_at_the_asked_rate(target):
    sample = first_sample(target, 100, np.random.default_rng(0))
    assert np.average(sample.y, weights=sample.weight) == pytest.approx(target.rate)
    reweighted = weights_at_rate(sample.y, sample.weight, 0.007)
    assert np.average(sample.y, weights=reweighted) == pytest.approx(0.007)


@quick
@given(st.sets(st.integers(0, 50)), st.sets(st.integers(0, 50)))
def test_merging_rows_is_a_union(first, second):
    merged = merge_rows(np.array(sorted(first), int), np.array(sorted(second), int))
    assert merged.tolist() == sorted(first | second)
