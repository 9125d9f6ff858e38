"""Write trees as a plain LightGBM Booster that takes the user's columns."""

import json
import re
from dataclasses import replace

import lightgbm
import numpy as np
from numpy.typing import NDArray

from rarebag._data import Schema
from rarebag._data.column import NUMBER, TEXT
from rarebag._learners.trees.export import model_text
from rarebag._learners.trees.trees import Trees
from rarebag._runtime import openmp_threads

# These would end a name in the model's text, or break the JSON that SHAP and ONNX read.
_UNSAFE_IN_NAME = re.compile(r'[\s\x00-\x1f",:=\[\]{}\\\ud800-\udfff]')
_INTERVAL = re.compile(r"[(\[].+, .+[)\]]")


def to_booster(classes: list[Trees], names: list[str], schema: Schema) -> lightgbm.Booster:
    """Return the Booster whose raw scores are the sums of these trees."""
    classes = list(map(_without_lone_leaves, classes))
    most = max(map(len, classes))
    classes = [_padded(trees, most) for trees in classes]
    objective = "binary sigmoid:1" if len(classes) == 1 else f"multiclass num_class:{len(classes)}"
    text = model_text.write(classes, _safe_names(names), objective=objective)
    booster = load(f"{text}\npandas_categorical:{json.dumps(_pandas_categories(schema))}\n")
    booster.params["objective"] = objective.split()[0]  # SHAP and ONNX look here
    return booster


def load(text: str) -> lightgbm.Booster:
    """Return the Booster of a model's text."""
    with openmp_threads(1):
        return lightgbm.Booster(model_str=text)


def _without_lone_leaves(trees: Trees) -> Trees:
    """Add the trees without a split, which SHAP cannot read, to the first of the others."""
    kept = trees.n_splits > 0
    kept[0] |= not kept.any()
    n_splits, leaves = trees.n_splits[kept], np.repeat(kept, trees.n_splits + 1)
    value = trees.value[leaves]
    value[: n_splits[0] + 1] += trees.value[~leaves].sum()
    return replace(trees, n_splits=n_splits, value=value, count=trees.count[leaves])


def _padded(trees: Trees, size: int) -> Trees:
    """Add trees that score zero, since each class must have as many."""
    return Trees.join([trees, *[Trees.chain([0], [0.0], [0], [0.0])] * (size - len(trees))])


def _safe_names(headers: list[str]) -> list[str]:
    """Keep the names that LightGBM can hold, and give the others distinct stand-ins."""
    names, taken, given = [], set(headers), set()
    for j, header in enumerate(headers):
        name = _UNSAFE_IN_NAME.sub("_", header) or "_"
        while (name != header and name in taken) or name in given:
            name += f"_{j}"
        taken.add(name)
        given.add(name)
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
