import json

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_array_equal
from truth import assert_honest, draw, risk_of

from rarebag import BalancedBaggingCorrected


def fit(X, y, settings=(), **params):
    member = LGBMClassifier(**{"n_estimators": 30, "num_leaves": 8} | params)
    return BalancedBaggingCorrected(member, random_state=0, n_jobs=1, **dict(settings)).fit(X, y)


def test_the_instance_caps_the_trees_and_sets_their_size():
    X, y, _ = draw(3000)
    for booster in fit(X, y, {"early_stopping": False}, n_estimators=7, num_leaves=3).estimators_:
        assert [tree["num_leaves"] for tree in booster.dump_model()["tree_info"]] == [3] * 7
    assert all(b.num_trees() < 300 for b in fit(X, y, n_estimators=2000).estimators_)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"boosting_type": "dart"},
        {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1, "reg_lambda": 20},
        {"data_sample_strategy": "goss"},
        {"linear_tree": True},
        {"sigmoid": 2.0},
        {"objective": "cross_entropy"},
        {"zero_as_missing": True},
        {"boosting_type": None, "num_leaves": None, "reg_lambda": 5},
    ],
    ids=str,
)
def test_every_kind_of_booster_gives_right_risks(params):
    (X, y, _), new = draw(25_000), draw(5000, seed=1)
    p = risk_of(fit(X, y, **params), new.X)
    assert_honest(p, new.risk, level=0.15, tilt=0.2, least_skill=0.5)


@pytest.mark.parametrize("name", ["monotone_constraints", "mc"])
def test_monotone_constraints_hold_for_the_pool(name):
    X, y, _ = draw(30_000, 0.01)
    y[(np.abs(X[:, 0] + 1) < 0.1) & (X[:, 3] > 1)] = 1  # a bump that a free model would follow
    grid = np.repeat(X[:50, None], 40, axis=1)
    grid[:, :, 0] = np.linspace(-3, 3, 40)

    def least_rise(model):
        return np.diff(model.decision_function(grid.reshape(-1, 4)).reshape(50, 40)).min()

    assert least_rise(fit(X, y)) < 0
    assert least_rise(fit(X, y, **{name: [1, 0, 0, 0]})) >= 0


def test_categorical_columns_by_name_or_position():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=4000), "code": rng.integers(10, size=4000)})
    y = rng.random(4000) < np.where(X["code"] % 2, 0.2, 0.01)
    named, placed = (fit(X, y, categorical_feature=[column]) for column in ("code", 1))
    assert_array_equal(risk_of(named, X), risk_of(placed, X))
    assert (
        named.estimators_[0].dump_model()["tree_info"][0]["tree_structure"]["decision_type"] == "=="
    )


def test_lightgbm_s_own_cluster_mode_is_refused():
    with pytest.raises(ValueError, match="num_machines"):
        fit(*draw(500)[:2], num_machines=2)


BAD_PARAMETERS = [
    {"num_leaves": 1},
    {"num_leaves": "many"},
    {"n_estimators": 0},
    {"n_estimators": 2.5},
    {"early_stopping_round": "soon"},
    {"max_bin": 1},
    {"learning_rate": -1},
    {"learning_rate": float("inf")},
    {"boosting_type": "none"},
    {"monotone_constraints": [1]},
    {"monotone_constraints": "1,0,0"},
    {"monotone_constraints": {"a": 1}},
    {"mc": [1, 0, 0, 0, 0]},
    {"monotone_constraints": [0, 0, 0, 1]},
    {"interaction_constraints": [[0, 99]]},
    {"interaction_constraints": "[0,1],[-5]"},
    {"interaction_constraints": [["a", "b"]]},
    {"categorical_feature": [9]},
    {"categorical_feature": ["nowhere"]},
    {"categorical_feature": 3},
    {"feature_contri": [1]},
    {"max_bin_by_feature": [3]},
]


@pytest.mark.slow
def test_bad_parameters_are_named_and_crash_nothing(run_script):
    output = run_script(f"""
        import json, lightgbm, numpy as np, pandas as pd, rarebag
        rng = np.random.default_rng(0)
        X = pd.DataFrame(rng.normal(size=(900, 3)), columns=list("abc"))
        X["d"] = rng.choice(list("xyz"), 900)
        y = X["a"] + (X["d"] == "x") > 1.5
        messages = []
        for params in json.loads({json.dumps(BAD_PARAMETERS)!r}):
            member = lightgbm.LGBMClassifier(**params)
            try:
                rarebag.BalancedBaggingCorrected(member, n_jobs=1).fit(X, y)
                messages.append("")
            except (ValueError, lightgbm.basic.LightGBMError) as error:
                messages.append(str(error))
        print(json.dumps(messages))
    """)
    for [name], message in zip(BAD_PARAMETERS, json.loads(output.splitlines()[-1]), strict=True):
        spelled = {"mc": "monotone_constraints"}.get(name, name)
        assert spelled in message, (name, message)
