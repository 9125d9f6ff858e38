"""LightGBM's parameters for a member: the library's own choice, or those of an instance."""

from typing import Any

R: dict[str, Any] = dict(
    learning_rate=0.2,
    lambda_l2=5.0,
    feature_fraction=0.5,
    max_bin=63,
    num_leaves=31,
    min_data_in_leaf=10,
    bin_construct_sample_cnt=20000,
)
S: dict[str, Any] = dict(patience=10, keep=0, delta=1e-4, pilot_rounds=15, pilot={}, fn=None)
MAX_ROUNDS = 2000

# Each feature's histogram is then summed by one thread, so the thread count changes nothing.
REPRODUCIBLE = {"deterministic": True, "force_col_wise": True, "verbosity": -1}


def member_recipe(n_events: int, n_features: int, index: int, stops: bool) -> tuple[dict, int]:
    """Return the parameters and the most rounds."""
    params = {"objective": "binary", **R}
    if S["fn"]:
        params.update(S["fn"](n_events, n_features, index))
    return params, MAX_ROUNDS if stops else 50


def pilot_recipe() -> tuple[dict, int]:
    """Return the parameters and rounds of a pilot."""
    params = dict(
        objective="binary",
        learning_rate=0.3,
        num_leaves=15,
        max_bin=31,
        lambda_l2=1.0,
        feature_fraction=0.5,
        min_data_in_leaf=5,
        bin_construct_sample_cnt=5000,
    )
    return params | S["pilot"], S["pilot_rounds"]
