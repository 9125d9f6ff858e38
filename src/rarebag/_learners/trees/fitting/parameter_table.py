"""Every parameter of LightGBM, and what it means for the ensemble."""

from enum import Flag, auto
from typing import Any, NamedTuple


class Trait(Flag):
    """What follows from using a parameter."""

    NONE = 0
    UNUSED = auto()  # it changes no binary model that LightGBM fits on arrays
    DECIDED = auto()  # the ensemble sets it, and it does not change what a member learns
    BY_POSITION = auto()  # members must see the table's columns in their places
    PER_COLUMN = auto()  # it has one value for each column
    OWN_CATEGORIES = auto()  # LightGBM splits categories itself, with no target encoding
    OWN_BINS = auto()  # LightGBM finds the bins itself, from all of a member's rows
    # reset_parameter is unsafe: a buffer is sized once by num_leaves, or dart loses its weights.
    NO_RESET = auto()
    NO_STOPPING = auto()  # the trees so far are not yet a model
    ONE_THREAD = auto()  # the model would change with LightGBM's thread count
    BREAKS_MONOTONIC = auto()
    BREAKS_OFFSET = auto()


class Parameter(NamedTuple):
    """One parameter. At its `neutral` value, or False, it has no traits and no refusal."""

    kind: Any  # the type of its value
    aliases: str = ""  # separated by spaces
    traits: Trait = Trait.NONE
    refusal: str = ""  # why it cannot be used
    neutral: Any = None


def _unused(aliases: str = "") -> Parameter:
    return Parameter(object, aliases, traits=Trait.UNUSED)


_REWEIGHTS = "it would shift the odds a second time. The classes are rebalanced for you"
_LOOSE = "only 'basic' keeps the constraints exactly, and 'advanced' can crash Python"
_FILLS = "the ensemble routes missing values itself. Fill them with 0 for the same effect"
_FORCES = "forced splits ignore constraints, and need columns that vary in every member's rows"
_QUERIES = "members have no queries. To keep rows together, pass groups to fit"
_DEVICE = "members run on the processor, where a seed gives one model"
_CLUSTER = "each member fits on one machine. To use a cluster, pass a Dask collection"
_CONTINUES = "members start afresh. To build on a model, pass its log-odds as the offset"
_FILE_COLUMNS = "it is for LightGBM's own files. Select columns in X, and pass the rest to fit"
_PREDICTS = "the ensemble predicts with all its trees, through its own methods"

PARAMETERS = {
    # What is boosted
    "objective": Parameter(str, "app application loss objective_type"),
    "boosting": Parameter(str, "boost boosting_type"),
    "data_sample_strategy": Parameter(str),
    "num_iterations": Parameter(
        int,
        "max_iter n_estimators n_iter nrounds num_boost_round "
        "num_iteration num_round num_rounds num_tree num_trees",
    ),
    "learning_rate": Parameter(float, "eta shrinkage_rate"),
    "sigmoid": Parameter(float),
    "boost_from_average": Parameter(bool),
    # Stopping
    "metric": Parameter(list[str], "metric_types metrics"),
    "early_stopping_round": Parameter(int, "early_stopping early_stopping_rounds n_iter_no_change"),
    "early_stopping_min_delta": Parameter(float),
    "first_metric_only": Parameter(bool),
    # Trees
    "num_leaves": Parameter(int, "max_leaf max_leaf_nodes max_leaves num_leaf"),
    "max_depth": Parameter(int),
    "min_data_in_leaf": Parameter(
        int, "min_child_samples min_data min_data_per_leaf min_samples_leaf"
    ),
    "min_sum_hessian_in_leaf": Parameter(
        float, "min_child_weight min_hessian min_sum_hessian min_sum_hessian_per_leaf"
    ),
    "min_gain_to_split": Parameter(float, "min_split_gain"),
    "max_delta_step": Parameter(float, "max_leaf_output max_tree_output"),
    "lambda_l1": Parameter(float, "l1_regularization reg_alpha"),
    "lambda_l2": Parameter(float, "l2_regularization lambda reg_lambda"),
    "path_smooth": Parameter(float, traits=Trait.BREAKS_MONOTONIC, neutral=0),
    "extra_trees": Parameter(bool, "extra_tree"),
    "histogram_pool_size": Parameter(float, "hist_pool_size"),
    "linear_tree": Parameter(
        bool,
        "linear_trees",
        traits=Trait.BY_POSITION
        | Trait.OWN_CATEGORIES
        | Trait.NO_RESET
        | Trait.ONE_THREAD
        | Trait.BREAKS_MONOTONIC
        | Trait.BREAKS_OFFSET,
    ),
    "linear_lambda": Parameter(float),
    # Sampling of rows and columns
    "bagging_fraction": Parameter(float, "bagging sub_row subsample"),
    "bagging_freq": Parameter(int, "subsample_freq"),
    "top_rate": Parameter(float),
    "other_rate": Parameter(float),
    "feature_fraction": Parameter(float, "colsample_bytree sub_feature"),
    "feature_fraction_bynode": Parameter(float, "colsample_bynode sub_feature_bynode"),
    "seed": Parameter(object, "random_seed random_state"),
    "bagging_seed": Parameter(int, "bagging_fraction_seed"),
    "data_random_seed": Parameter(int, "data_seed"),
    "drop_seed": Parameter(int),
    "extra_seed": Parameter(int),
    "feature_fraction_seed": Parameter(int),
    # dart
    "drop_rate": Parameter(float, "rate_drop"),
    "max_drop": Parameter(int),
    "skip_drop": Parameter(float),
    "uniform_drop": Parameter(bool),
    "xgboost_dart_mode": Parameter(bool),
    # Constraints and penalties on columns
    "monotone_constraints": Parameter(
        list[int],
        "mc monotone_constraint monotonic_cst",
        traits=Trait.BY_POSITION | Trait.PER_COLUMN,
    ),
    "monotone_penalty": Parameter(float, "mc_penalty monotone_splits_penalty ms_penalty"),
    "interaction_constraints": Parameter(list[list[int]], traits=Trait.BY_POSITION),
    "feature_contri": Parameter(
        list[float],
        "fc feature_contrib feature_penalty fp",
        traits=Trait.BY_POSITION | Trait.PER_COLUMN,
    ),
    "cegb_tradeoff": Parameter(float, traits=Trait.NO_RESET),
    "cegb_penalty_split": Parameter(float, traits=Trait.NO_RESET),
    "cegb_penalty_feature_lazy": Parameter(
        list[float], traits=Trait.BY_POSITION | Trait.PER_COLUMN | Trait.NO_RESET
    ),
    "cegb_penalty_feature_coupled": Parameter(
        list[float], traits=Trait.BY_POSITION | Trait.PER_COLUMN | Trait.NO_RESET
    ),
    # Quantised gradients
    "use_quantized_grad": Parameter(bool, traits=Trait.NO_RESET | Trait.ONE_THREAD),
    "num_grad_quant_bins": Parameter(int),
    "stochastic_rounding": Parameter(bool),
    "quant_train_renew_leaf": Parameter(bool, traits=Trait.BREAKS_MONOTONIC),
    # Categories
    "categorical_feature": Parameter(
        list[object],
        "cat_column cat_feature categorical_column categorical_features",
        traits=Trait.BY_POSITION | Trait.OWN_CATEGORIES,
    ),
    "cat_l2": Parameter(float, traits=Trait.OWN_CATEGORIES),
    "cat_smooth": Parameter(float, traits=Trait.OWN_CATEGORIES),
    "max_cat_threshold": Parameter(int, traits=Trait.OWN_CATEGORIES),
    "max_cat_to_onehot": Parameter(int, traits=Trait.OWN_CATEGORIES),
    "min_data_per_group": Parameter(int, traits=Trait.OWN_CATEGORIES),
    # Bins
    "max_bin": Parameter(int, "max_bins", traits=Trait.OWN_BINS),
    "max_bin_by_feature": Parameter(
        list[int], traits=Trait.BY_POSITION | Trait.PER_COLUMN | Trait.OWN_BINS
    ),
    "min_data_in_bin": Parameter(int, traits=Trait.OWN_BINS),
    "bin_construct_sample_cnt": Parameter(int, "subsample_for_bin", traits=Trait.OWN_BINS),
    "forcedbins_filename": Parameter(str, traits=Trait.BY_POSITION | Trait.OWN_BINS),
    "feature_pre_filter": Parameter(bool),
    "enable_bundle": Parameter(bool, "bundle is_enable_bundle"),
    "is_enable_sparse": Parameter(bool, "enable_sparse is_sparse sparse"),
    "zero_as_missing": Parameter(bool, traits=Trait.OWN_CATEGORIES | Trait.BREAKS_MONOTONIC),
    # The ensemble decides these
    "num_threads": Parameter(object, "n_jobs nthread nthreads num_thread", traits=Trait.DECIDED),
    "force_col_wise": Parameter(object, traits=Trait.DECIDED),
    "force_row_wise": Parameter(object, traits=Trait.DECIDED),
    "deterministic": Parameter(object, traits=Trait.DECIDED),
    "num_class": Parameter(object, "num_classes", traits=Trait.DECIDED),
    # Refused, except at the value that does nothing
    "is_unbalance": Parameter(bool, "unbalance unbalanced_sets", refusal=_REWEIGHTS, neutral=False),
    "scale_pos_weight": Parameter(float, refusal=_REWEIGHTS, neutral=1),
    "pos_bagging_fraction": Parameter(
        float, "pos_bagging pos_sub_row pos_subsample", refusal=_REWEIGHTS, neutral=1
    ),
    "neg_bagging_fraction": Parameter(
        float, "neg_bagging neg_sub_row neg_subsample", refusal=_REWEIGHTS, neutral=1
    ),
    "monotone_constraints_method": Parameter(
        str, "mc_method monotone_constraining_method", refusal=_LOOSE, neutral="basic"
    ),
    "use_missing": Parameter(bool, refusal=_FILLS, neutral=True),
    "forcedsplits_filename": Parameter(
        str,
        "forced_splits forced_splits_file forced_splits_filename fs",
        refusal=_FORCES,
        neutral="",
    ),
    "bagging_by_query": Parameter(bool, refusal=_QUERIES, neutral=False),
    "device_type": Parameter(str, "device", refusal=_DEVICE, neutral="cpu"),
    "num_machines": Parameter(int, "num_machine", refusal=_CLUSTER, neutral=1),
    "machines": Parameter(object, "nodes workers", refusal=_CLUSTER, neutral=""),
    "machine_list_filename": Parameter(
        str, "machine_list machine_list_file mlist", refusal=_CLUSTER, neutral=""
    ),
    "input_model": Parameter(str, "model_in model_input", refusal=_CONTINUES, neutral=""),
    "label_column": Parameter(object, "label", refusal=_FILE_COLUMNS, neutral=""),
    "weight_column": Parameter(object, "weight", refusal=_FILE_COLUMNS, neutral=""),
    "group_column": Parameter(
        object, "group group_id query query_column query_id", refusal=_FILE_COLUMNS, neutral=""
    ),
    "ignore_column": Parameter(
        object, "blacklist ignore_feature", refusal=_FILE_COLUMNS, neutral=""
    ),
    "start_iteration_predict": Parameter(int, refusal=_PREDICTS, neutral=0),
    "num_iteration_predict": Parameter(int, refusal=_PREDICTS, neutral=-1),
    "pred_early_stop": Parameter(bool, refusal=_PREDICTS, neutral=False),
    "predict_raw_score": Parameter(
        bool, "is_predict_raw_score predict_rawscore raw_score", refusal=_PREDICTS, neutral=False
    ),
    "predict_leaf_index": Parameter(
        bool, "is_predict_leaf_index leaf_index", refusal=_PREDICTS, neutral=False
    ),
    "predict_contrib": Parameter(
        bool, "contrib is_predict_contrib", refusal=_PREDICTS, neutral=False
    ),
    "predict_disable_shape_check": Parameter(bool, refusal=_PREDICTS, neutral=False),
    # No effect: what LightGBM prints, and its command line
    "verbosity": _unused("verbose"),
    "metric_freq": _unused("output_freq"),
    "is_provide_training_metric": _unused("is_training_metric train_metric training_metric"),
    "config": _unused("config_file"),
    "task": _unused("task_type"),
    "data": _unused("data_filename train train_data train_data_file"),
    "valid": _unused("test test_data test_data_file valid_data valid_data_file valid_filenames"),
    "header": _unused("has_header"),
    "two_round": _unused("two_round_loading use_two_round_loading"),
    "precise_float_parser": _unused(),
    "parser_config_file": _unused(),
    "save_binary": _unused("is_save_binary is_save_binary_file"),
    "output_model": _unused("model_out model_output"),
    "output_result": _unused(
        "name_pred pred_name predict_name predict_result prediction_name prediction_result"
    ),
    "snapshot_freq": _unused("save_period"),
    "saved_feature_importance_type": _unused(),
    "convert_model": _unused("convert_model_file"),
    "convert_model_language": _unused(),
    "refit_decay_rate": _unused(),
    # No effect: other objectives and their metrics
    "alpha": _unused(),
    "fair_c": _unused(),
    "reg_sqrt": _unused(),
    "poisson_max_delta_step": _unused(),
    "tweedie_variance_power": _unused(),
    "objective_seed": _unused(),
    "label_gain": _unused(),
    "lambdarank_norm": _unused(),
    "lambdarank_truncation_level": _unused(),
    "lambdarank_position_bias_regularization": _unused(),
    "eval_at": _unused("map_at map_eval_at ndcg_at ndcg_eval_at"),
    "multi_error_top_k": _unused(),
    "auc_mu_weights": _unused(),
    # No effect without a parameter that is refused
    "tree_learner": _unused("tree tree_learner_type tree_type"),
    "top_k": _unused("topk"),
    "pre_partition": _unused("is_pre_partition"),
    "local_listen_port": _unused("local_port port"),
    "time_out": _unused(),
    "num_gpu": _unused(),
    "gpu_device_id": _unused(),
    "gpu_device_id_list": _unused(),
    "gpu_platform_id": _unused(),
    "gpu_use_dp": _unused(),
    "pred_early_stop_freq": _unused(),
    "pred_early_stop_margin": _unused(),
    # LGBMClassifier's own
    "importance_type": Parameter(str),
    "class_weight": _unused(),  # weights that differ are refused for every kind of member
}

# Parameters that take one of a few words: each word's usual spelling, by the spellings accepted.
CHOICES = {
    # Each pool tells one class from the rest, however many there are.
    "objective": {
        **dict.fromkeys(["binary", "multiclass", "softmax"], "binary"),
        **dict.fromkeys(["multiclassova", "multiclass_ova", "ova", "ovr"], "binary"),
        **dict.fromkeys(["cross_entropy", "xentropy"], "cross_entropy"),
    },
    "boosting": {
        **dict.fromkeys(["gbdt", "gbrt"], "gbdt"),
        **dict.fromkeys(["rf", "random_forest"], "rf"),
        "dart": "dart",
        "goss": "goss",
    },
    "data_sample_strategy": {"bagging": "bagging", "goss": "goss"},
    "importance_type": {"gain": "gain", "split": "split"},
}

TRAITS_OF_CHOICES = {
    ("boosting", "dart"): Trait.NO_STOPPING | Trait.NO_RESET,
    ("boosting", "rf"): Trait.NO_STOPPING | Trait.NO_RESET | Trait.BREAKS_OFFSET,
    ("boosting", "goss"): Trait.ONE_THREAD,
    ("data_sample_strategy", "goss"): Trait.ONE_THREAD,
}

MAIN_NAMES = {
    alias: name
    for name, parameter in PARAMETERS.items()
    for alias in (name, *parameter.aliases.split())
}
