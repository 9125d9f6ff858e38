"""Each of LightGBM's parameters works with the ensemble's guarantees, or is refused by name."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from truth import draw, skill

from rarebag import BalancedBaggingCorrected
from rarebag._learners.trees.fitting.parameter_table import MAIN_NAMES, PARAMETERS, Trait


def table(n_rows, seed):
    """The risk dips along `a`, so that only a constraint keeps a model from following it down."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["a", "b", "c", "exposure"])
    X["a"] *= rng.random(n_rows) < 0.8
    X["shop"] = rng.choice(list("pqrs"), n_rows)
    risk = expit(X.a + np.sin(3 * X.a) + X.b * X.c / 2 + X.exposure + (X.shop == "p") - 3.3)
    X["b"] = X["b"].mask(rng.random(n_rows) < 0.1)
    return X, rng.random(n_rows) < risk.to_numpy(), risk.to_numpy()


X, y, _ = table(3000, seed=0)
NEW, _, RISK = table(2000, seed=1)
GRID = NEW.loc[np.repeat(range(40), 41)].assign(a=np.tile(np.arange(-20, 21) / 8, 40))
CONSTRAINED = {"offset": "exposure", "monotonic_cst": {"a": 1}}

BAGGING = {"bagging_fraction": 0.6, "bagging_freq": 1}
DART = {"boosting": "dart", "drop_rate": 0.3, "max_drop": 3, "skip_drop": 0.4, "drop_seed": 1}
WORKING = [
    DART,
    DART | {"uniform_drop": True, "xgboost_dart_mode": True},
    DART | {"skip_drop": 0.0, "min_gain_to_split": 8.0},  # some rounds find no split
    {"boosting": "goss"},
    {"data_sample_strategy": "goss", "top_rate": 0.3, "other_rate": 0.2, "learning_rate": 0.3},
    {"objective": "cross_entropy", "sigmoid": 3.0},
    {"sigmoid": 2.5},
    {"boost_from_average": False, "num_iterations": 40},
    {"metric": "auc,l2", "first_metric_only": True, "early_stopping_round": 5},
    {"early_stopping_min_delta": 1e-3, "importance_type": "split"},
    {"num_leaves": 40, "max_depth": 4, "min_data_in_leaf": 30, "min_sum_hessian_in_leaf": 0.1},
    {"min_gain_to_split": 0.5, "max_delta_step": 0.7, "lambda_l1": 0.5, "lambda_l2": 3},
    {"extra_trees": True, "extra_seed": 1, "histogram_pool_size": 0.001},
    BAGGING | {"bagging_seed": 1, "seed": 3, "data_random_seed": 2},
    {"feature_fraction": 0.8, "feature_fraction_bynode": 0.7, "feature_fraction_seed": 1},
    {"monotone_penalty": 1.0, "feature_contri": [1, 0.5, 0.5, 1, 1]},
    {"interaction_constraints": [[0], [1, 2], [3], [4]]},
    {"cegb_tradeoff": 0.5},
    {"cegb_penalty_split": 1e-6},
    {"cegb_penalty_feature_lazy": [1e-5] * 5},
    {"cegb_penalty_feature_coupled": [1] * 5},
    {"use_quantized_grad": True, "num_grad_quant_bins": 16, "stochastic_rounding": False},
    {"categorical_feature": ["shop"], "max_cat_to_onehot": 2, "min_data_per_group": 20},
    {"cat_l2": 1, "cat_smooth": 1, "max_cat_threshold": 2},
    {"max_bin": 300, "min_data_in_bin": 10, "bin_construct_sample_cnt": 500},
    {"max_bin_by_feature": [20] * 5, "feature_pre_filter": False},
    {"enable_bundle": False, "is_enable_sparse": False},
    {"linear_tree": "false", "zero_as_missing": False, "path_smooth": 0, "device_type": "cpu"},
]
# These work too, but not with the constraints that are listed.
CONFLICTING = [
    ({"linear_tree": True, "linear_lambda": 5.0}, ["offset", "monotonic_cst"]),
    ({"boosting": "rf", "num_leaves": 31, **BAGGING}, ["offset"]),
    ({"zero_as_missing": True}, ["monotonic_cst"]),
    ({"path_smooth": 5.0}, ["monotonic_cst"]),
    ({"quant_train_renew_leaf": True, "use_quantized_grad": True}, ["monotonic_cst"]),
]
TESTED_ALONE = {"monotone_constraints", "forcedbins_filename"}


@pytest.fixture(params=["estimator_params", "instance"])
def make(request):
    def make(params, **settings):
        settings = {"n_estimators": 2, "n_jobs": 1, "random_state": 0} | settings
        if request.param == "estimator_params":
            return BalancedBaggingCorrected(estimator_params=params, **settings)
        member = LGBMClassifier(n_estimators=25, num_leaves=8, learning_rate=0.15)
        return BalancedBaggingCorrected(member.set_params(**params), **settings)

    return make


def test_the_table_has_each_of_lightgbm_s_parameters_and_aliases():
    aliases = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    theirs = {alias: name for name, own in aliases.items() for alias in own}
    theirs |= {name: name for name in LGBMClassifier().get_params() if name not in theirs}
    assert theirs == MAIN_NAMES


def test_every_parameter_that_reaches_lightgbm_is_tried_here():
    passed_on = {
        name
        for name, parameter in PARAMETERS.items()
        if not parameter.refusal and not parameter.traits & (Trait.UNUSED | Trait.DECIDED)
    }
    assert passed_on <= TESTED_ALONE.union(*WORKING, *(params for params, _ in CONFLICTING))


@pytest.mark.parametrize(("params", "refused"), [(p, []) for p in WORKING] + CONFLICTING, ids=str)
def test_a_setting_keeps_risks_right_and_monotonic(make, params, refused):
    for name in refused:
        with pytest.raises(ValueError, match=f"{next(iter(params))}=.* cannot keep .*{name}"):
            make(params, **{name: CONSTRAINED[name]}).fit(X, y)
    kept = {name: value for name, value in CONSTRAINED.items() if name not in refused}
    model = make(params, **kept).fit(X, y)
    p = model.predict_risk(NEW)
    assert p.mean() == pytest.approx(RISK.mean(), rel=0.15)
    assert skill(p, RISK) > 0.6
    if "monotonic_cst" in kept:
        assert np.diff(model.decision_function(GRID).reshape(40, -1)).min() > -1e-12


@pytest.mark.slow
@pytest.mark.parametrize("params", WORKING + [params for params, _ in CONFLICTING], ids=str)
def test_a_setting_gives_one_model_for_any_n_jobs(monkeypatch, params):
    monkeypatch.setattr("rarebag._runtime.memory._VALUES_PER_THREAD", 100)
    one, two = (
        BalancedBaggingCorrected(
            estimator_params=params | {"num_iterations": 8},
            n_estimators=1,
            n_jobs=n_jobs,
            random_state=0,
        ).fit(X, y)
        for n_jobs in (1, 2)
    )
    assert_array_equal(one.predict_risk(NEW), two.predict_risk(NEW))


@pytest.mark.parametrize("name", [name for name in PARAMETERS if PARAMETERS[name].refusal])
def test_a_refused_setting_is_named(make, name):
    neutral = PARAMETERS[name].neutral
    other = {bool: not neutral, int: 3, float: 0.5, str: "other"}[
        float if PARAMETERS[name].kind is float else type(neutral)
    ]
    with pytest.raises(ValueError, match=name):
        make({name: other}).fit(X, y)


def test_settings_without_an_effect_change_nothing(make):
    params = {name: 1 for name in PARAMETERS if Trait.UNUSED in PARAMETERS[name].traits}
    params |= {name: PARAMETERS[name].neutral for name in PARAMETERS if PARAMETERS[name].refusal}
    params["class_weight"] = None
    plain, other = (make(own).fit(X, y).predict_risk(NEW) for own in ({}, params))
    assert_array_equal(plain, other)


@pytest.mark.parametrize(
    "params",
    [
        {"monotone_constraints_method": "advanced"},
        {"num_grad_quant_bins": 300},
        {"linear_tree": True, "use_quantized_grad": True},
        {"linear_tree": True, "boosting": "dart"},
        BAGGING | {"use_quantized_grad": True},
        {"linear_tree": "yes"},
        {"lambda_l2": float("nan")},
        {"max_depth": 2**32},
        {"boosting": "gbdt linear_tree=true"},
        {"feature_contri": [-1, 1, 1, 1, 1]},
        {"cegb_penalty_feature_lazy": [1]},
        {"interaction_constraints": [[0], []]},
        {"interaction_constraints": [0, 1]},
    ],
    ids=str,
)
def test_a_bad_value_is_named(make, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        make(params).fit(X, y)


def test_a_monotonic_column_cannot_be_a_categorical_feature(make):
    with pytest.raises(ValueError, match="monotonic_cst must be 0 for column 'c'"):
        make({"categorical_feature": ["c"]}, monotonic_cst={"c": 1}).fit(X, y)


def test_an_instance_s_unknown_parameter_is_ignored_with_a_warning():
    with pytest.warns(UserWarning, match="'num_leafs'.*Did you mean"):
        BalancedBaggingCorrected(LGBMClassifier(n_estimators=2, num_leafs=3)).fit(X, y)


def test_dart_never_drops_the_intercept(make):
    features, labels, risk = draw(5000)
    params = {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0, "eta": 0.4, "num_trees": 40}
    model = make(params).fit(features, labels)
    assert model.n_iter_.min() == 40
    assert skill(model.predict_risk(features), risk) > 0.7


def test_sigmoid_leaves_the_offset_whole(make):
    """Doubling it doubles gradients and quadruples Hessians, so the free model is the same."""
    free = {"lambda_l2": 0, "max_delta_step": 0, "min_sum_hessian_in_leaf": 1e-6, "max_depth": 2}
    plain, steep = (
        make(
            free | {"sigmoid": sigmoid, "min_data_in_leaf": 100},
            offset="exposure",
            hard_negatives=0,
        )
        # LightGBM smooths its category splits by a fixed Hessian, so they would differ.
        .fit(X.drop(columns="shop"), y)
        .decision_function(NEW.drop(columns="shop"))
        for sigmoid in (1, 2)
    )
    assert_allclose(plain, steep, atol=1e-4)


@pytest.mark.parametrize(
    "groups",
    [[(0, 1), (2,), (3,)], ({0, 1}, {2}, {3}), "[0,1],[2],[3]", [np.arange(2), range(2, 3), [3]]],
    ids=["tuples", "sets", "text", "arrays"],
)
def test_interaction_constraints_hold_in_any_spelling(make, groups):
    model = make({"interaction_constraints": groups}).fit(X, y)
    low, high = (model.decision_function(NEW.assign(c=c)) for c in (-1.5, 1.5))
    assert np.ptp(high - low) < 1e-9
    assert model.feature_importances_[4] == 0 < model.feature_importances_[0]


def test_forced_bins_reach_the_column_that_they_name(make, tmp_path):
    path = tmp_path / "bins.json"
    path.write_text(json.dumps([{"feature": 3, "bin_upper_bound": [0.123]}]))
    model = make({"forcedbins_filename": path, "max_bin": 8}).fit(X, y)
    below, above = (model.decision_function(NEW.assign(exposure=x)) for x in (0.1229, 0.1231))
    assert (above - below).mean() > 0.01


def test_a_leaf_size_keeps_a_flag_that_has_the_rows():
    rng = np.random.default_rng(0)
    table = np.c_[rng.normal(size=40_000), rng.random(40_000) < 0.03]
    labels = rng.random(40_000) < expit(table @ [0.5, 2] - 3.5)
    model = BalancedBaggingCorrected(
        estimator_params={"min_child_samples": 200},
        n_estimators=2,
        hard_negatives=0,
        random_state=0,
    )
    flagged = table[:, 1] == 1
    p = model.fit(table, labels).predict_risk(table[flagged])
    assert p.mean() == pytest.approx(labels[flagged].mean(), rel=0.15)


def test_stopping_follows_every_metric_and_the_least_gain():
    def rounds(**params):
        model = BalancedBaggingCorrected(estimator_params=params | {"eta": 0.05}, random_state=0)
        return model.fit(X.drop(columns="shop"), y).n_iter_.sum()

    both = ["binary_logloss", "binary_error"]
    assert rounds(metric=both) < rounds(metric=both, first_metric_only=True) == rounds()
    assert rounds(early_stopping_min_delta=1.0) == 6 * 11 < rounds()


def test_an_instance_that_is_set_up_for_several_classes_fits_them():
    features, labels, _ = draw(2000, rate=0.1)
    labels[features[:, 3] > 1.2] = 2
    member = LGBMClassifier(objective="multiclass", num_class=3, metric="multi_logloss")
    model = BalancedBaggingCorrected(member, n_estimators=2, random_state=0).fit(features, labels)
    assert model.predict_proba(features)[labels == 2, 2].mean() > 0.9
