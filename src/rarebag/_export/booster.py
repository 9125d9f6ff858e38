"""Merge a pool's trees into one LightGBM Booster."""

import json
import re

import lightgbm
import numpy as np
from numpy.typing import NDArray

from rarebag._model import Model
from rarebag._pool import ForestPool, model_text
from rarebag._table import Schema
from rarebag._table.column import NUMBER, TEXT

_TREE = re.compile(r"\nTree=\d+(\n.*?\n)\n", re.DOTALL)
# These would end a name in the model's text, or break the JSON that SHAP and ONNX read.
_UNSAFE_IN_NAME = re.compile(r'[\s\x00-\x1f",:=\[\]{}\\\ud800-\udfff]')
_INTERVAL = re.compile(r"[(\[].+, .+[)\]]")


def to_booster(model: Model) -> lightgbm.Booster:
    """Return the Booster whose raw score is the model's final log-odds."""
    pool = model.pool
    if not isinstance(pool, ForestPool):
        raise ValueError(
            'to_lightgbm needs LightGBM members: estimator="lightgbm" or an LGBMClassifier. '
            "For logistic members, use to_logistic."
        )
    line = model.line("An export")
    if model_text.has_linear_leaves(pool.texts[0]):
        raise ValueError("Members with linear_tree=True cannot be exported.")
    constant, trees, stumps = line(-pool.offsets.mean()), [], []
    for text in pool.texts:
        scale = line.slope * model_text.log_odds_scale(text) / len(pool.texts)
        for tree in _TREE.findall(text):
            values = scale * model_text.numbers(tree, "leaf_value")
            if len(values) > 1:
                trees.append((tree, values))
            else:  # SHAP cannot read trees without a split
                constant += values[0]
                stumps = [(tree, np.zeros(1))]
    (first, values), *rest = trees or stumps
    bodies = [_with_leaves(*pair) for pair in [(first, values + constant), *rest]]
    text = (
        _header(pool.texts, model.schema)
        + "".join(f"\nTree={i}{body}\n" for i, body in enumerate(bodies))
        + "\nend of trees\n\nparameters:\n[objective: binary]\n\nend of parameters\n"
        + f"\npandas_categorical:{json.dumps(_pandas_categories(model.schema))}\n"
    )
    booster = lightgbm.Booster(model_str=text)
    booster.params["objective"] = "binary"  # SHAP and ONNX look here
    return booster


def _with_leaves(tree: str, leaves: NDArray) -> str:
    """Set a tree's leaves, and each inner node to the mean over the training rows below it."""
    left, right, inner_counts, leaf_counts = (
        model_text.numbers(tree, key, np.int64).tolist()
        for key in ("left_child", "right_child", "internal_count", "leaf_count")
    )
    # Leaf i is child ~i, so leaves go last, in reverse. A node's children come after it.
    totals = [0.0] * len(left) + (leaves * leaf_counts)[::-1].tolist()
    for node in reversed(range(len(left))):
        totals[node] = totals[left[node]] + totals[right[node]]
    inner = np.divide(totals[: len(left)], np.maximum(inner_counts, 1))
    tree = model_text.with_lines(tree, "leaf_value", [leaves])
    return model_text.with_lines(tree, "internal_value", [inner])


def _header(texts: list[str], schema: Schema) -> str:
    infos = zip(*(model_text.lines(t, "feature_infos")[0].split() for t in texts), strict=True)
    lines = [
        "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0",
        f"max_feature_idx={schema.n_features - 1}",
        "objective=binary sigmoid:1",
        f"feature_names={' '.join(_safe_names(schema))}",
        *(f"monotone_constraints={v}" for v in model_text.lines(texts[0], "monotone_constraints")),
        f"feature_infos={' '.join(map(_joint_range, infos))}\n",
    ]
    return "\n".join(lines)


def _joint_range(infos: tuple[str, ...]) -> str:
    """Join what the members saw of a feature: "none", "[low:high]" or "code:code:..."."""
    seen = [info for info in infos if info != "none"]
    values = sorted({value for info in seen for value in info.strip("[]").split(":")}, key=float)
    if not seen:
        return "none"
    return f"[{values[0]}:{values[-1]}]" if seen[0].startswith("[") else ":".join(values)


def _safe_names(schema: Schema) -> list[str]:
    """Keep the names that LightGBM can hold, and give the others distinct stand-ins."""
    headers = schema.headers or [f"Column_{j}" for j in range(schema.n_features)]
    names, taken = [], set(headers)
    for j, header in enumerate(headers):
        name = _UNSAFE_IN_NAME.sub("_", header) or "_"
        while name != header and name in taken:
            name += f"_{j}"
        taken.add(name)
        names.append(name)
    return names


def _pandas_categories(schema: Schema) -> list[list]:
    """Return the lists by which LightGBM recodes a frame's category columns, in their order."""
    columns = sorted(schema.categories.items())
    lists = [levels.tolist() for _, levels in columns]
    if all(_pandas_can_match(schema.kinds[j], levels) for j, levels in columns):
        return lists
    # LightGBM would take such values for missing. It refuses any frame that has fewer category
    # columns than there are lists.
    return lists + [[]] * (schema.n_features + 1 - len(lists))


def _pandas_can_match(kind: str, levels: NDArray) -> bool:
    """Tell whether the saved levels equal the user's own values, whatever type those had."""
    if kind == TEXT:  # the bins of pandas.cut are saved as text
        return not all(map(_INTERVAL.fullmatch, levels))
    # 0.5 is the same as a decimal and as a float of any width, but 0.1 is not.
    return kind == NUMBER and all(float(value) * 256 % 1 == 0 for value in levels)
