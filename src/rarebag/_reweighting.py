"""Find the settings by which a classifier shifts its own odds."""

from typing import Any

# Each setting of scikit-learn, LightGBM, XGBoost and CatBoost, with the values that do nothing.
_NEUTRAL_VALUES: dict[str, tuple[Any, ...]] = {
    "class_weight": (),
    "class_weights": (),
    "auto_class_weights": ("None",),
    "is_unbalance": (False, "false"),
    "unbalance": (False, "false"),
    "unbalanced_sets": (False, "false"),
    "scale_pos_weight": (1,),
    "pos_bagging_fraction": (1,),
    "pos_sub_row": (1,),
    "pos_subsample": (1,),
    "pos_bagging": (1,),
    "neg_bagging_fraction": (1,),
    "neg_sub_row": (1,),
    "neg_subsample": (1,),
    "neg_bagging": (1,),
    "priors": (),
    "class_prior": (),
    "fit_prior": (True,),
}


def refuse_class_weights(estimator: Any, remedy: str = "") -> None:
    """Raise if `estimator`, or a part of it, reweights or resamples the classes by itself.

    The prior correction undoes the sampling alone, so a second shift would stay in the
    probabilities. `remedy` is added to the message.
    """
    cause = _find_reweighting(estimator)
    if cause:
        raise ValueError(
            f"{type(estimator).__name__} rebalances the classes by itself ({cause}). That shifts "
            "its odds a second time, and the prior correction undoes the first shift alone. "
            f"Remove it: the classes are rebalanced for you. {remedy}".strip()
        )


def _find_reweighting(estimator: Any) -> str | None:
    settings = estimator.get_params(deep=True) if hasattr(estimator, "get_params") else {}
    if hasattr(estimator, "sampling_strategy") and not _corrects_itself(estimator):
        return "it has a sampling_strategy"
    for path, value in settings.items():
        if hasattr(value, "fit_resample") and hasattr(value, "sampling_strategy"):
            owner = settings.get(path.rpartition("__")[0], estimator)
            if not _corrects_itself(owner):
                return f"the sampler {type(value).__name__}"
        if _reweights(path, value):
            return f"{path}={value!r}"
        if path.endswith(("param_grid", "param_distributions")):
            for grid in value if isinstance(value, list) else [value]:
                for name, options in grid.items():
                    listed = options if hasattr(options, "__iter__") else [options]
                    if any(_reweights(name, option) for option in listed):
                        return f"its search over {name}"
    return None


def _corrects_itself(estimator: Any) -> bool:
    return hasattr(estimator, "prevalence")


def _reweights(path: str, value: Any) -> bool:
    name = path.rpartition("__")[2]
    if name not in _NEUTRAL_VALUES or value is None:
        return False
    if name.startswith("class_weight") and not isinstance(value, str):
        weights = value.values() if isinstance(value, dict) else value
        # A class that a dict leaves out weighs 1.
        return len({*weights, *([1] if len(value) < 2 else [])}) > 1
    return getattr(value, "ndim", 0) > 0 or value not in _NEUTRAL_VALUES[name]
