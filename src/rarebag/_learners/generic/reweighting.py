"""Find the settings by which a classifier shifts its own odds."""

from collections.abc import Mapping
from typing import Any

# Settings of scikit-learn, imbalanced-learn and the boosters, with the values that do nothing.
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
    "sampling_strategy": (),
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


def refuse_weighting_params(params: Mapping[str, Any]) -> None:
    """Raise if one of the `estimator_params` reweights or resamples the classes."""
    for name, value in params.items():
        if _reweights(str(name), value):
            raise ValueError(
                f"estimator_params has {name}={value!r}, which would shift the odds a second time "
                "and break the correction. Remove it: the classes are rebalanced for you."
            )


def _find_reweighting(estimator: Any) -> str | None:
    settings = estimator.get_params(deep=True) if hasattr(estimator, "get_params") else {}
    # rarebag's own estimators, which have a prevalence, undo whatever their parts do.
    corrected = tuple(p.removesuffix("prevalence") for p in settings if p.endswith("prevalence"))
    for path, value in settings.items():
        if path.startswith(corrected):
            continue
        if _reweights(path, value):
            return f"{path}={value!r}"
        if hasattr(value, "fit_resample") and not hasattr(value, "predict_proba"):
            return f"the sampler {type(value).__name__}"
        if path.endswith(("param_grid", "param_distributions")):
            for grid in value if isinstance(value, list) else [value]:
                for name, options in grid.items():
                    listed = options if hasattr(options, "__iter__") else [options]
                    if any(_reweights(name, option) for option in listed):
                        return f"its search over {name}"
    return None


def _reweights(path: str, value: Any) -> bool:
    name = path.rpartition("__")[2]
    if name not in _NEUTRAL_VALUES or value is None:
        return False
    if name.startswith("class_weight") and not isinstance(value, str):
        weights = value.values() if isinstance(value, dict) else value
        # A class that a dict leaves out weighs 1.
        return len({*weights, *([1] if len(value) < 2 else [])}) > 1
    return getattr(value, "ndim", 0) > 0 or value not in _NEUTRAL_VALUES[name]
