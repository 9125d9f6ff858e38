"""Read and write LightGBM's text format, in which each tree is a run of `key=values` lines."""

import re
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.trees.trees import CATEGORICAL, Trees, starts_of

_LINEAR_LINES = re.compile(r"\nis_linear=1\n(.*?)\nshrinkage=", re.DOTALL)


def parse(text: str) -> tuple[Trees, str]:
    """Return a model's trees, scaled so that they add up to log-odds, and its parameter block."""
    body, _, rest = text.partition("\nend of trees")

    def numbers(key: str, dtype: type = np.float64) -> NDArray:
        return np.fromstring(" ".join(filter(None, _lines(body, key))), dtype, sep=" ")

    n_splits = numbers("num_leaves", np.int32) - 1
    scale = float(_lines(body, "objective")[0].partition("sigmoid:")[2] or 1)
    if "\naverage_output\n" in body:
        scale /= len(n_splits)

    widths = np.diff(numbers("cat_boundaries", np.int64))
    trees = Trees(
        n_splits,
        numbers("split_feature", np.int32),
        numbers("threshold"),
        numbers("decision_type", np.int32).astype(np.uint8),
        numbers("split_gain"),
        np.column_stack([numbers(f"{side}_child", np.int32) for side in ("left", "right")]),
        widths[widths > 0],  # the boundaries restart with each tree
        numbers("cat_threshold", np.int64).astype(np.uint32),
        numbers("leaf_value"),
        np.maximum(numbers("leaf_count", np.int64), 1),  # a random forest leaves 0 in a lone leaf
        _LINEAR_LINES.findall(body),
    )
    return trees.scaled(scale), rest.partition("\nparameters:\n")[2].partition(
        "\nend of parameters"
    )[0]


def write(
    classes: list[Trees],
    names: list[str],
    parameters: str = "",
    objective: str = "binary sigmoid:1",
) -> str:
    """Return the text of a model with these features, and equally many trees for each class."""
    header = [
        f"tree\nversion=v4\nnum_class={len(classes)}\nnum_tree_per_iteration={len(classes)}",
        f"label_index=0\nmax_feature_idx={len(names) - 1}\nobjective={objective}",
        f"feature_names={' '.join(names)}",
        f"feature_infos={' '.join(_ranges(Trees.join(classes), len(names)))}\n",
    ]
    in_turn = chain.from_iterable(zip(*map(_bodies, classes), strict=True))
    bodies = (f"Tree={i}\n{body}\n\n" for i, body in enumerate(in_turn))
    parameters = parameters or f"[objective: {objective.split()[0]}]\n"
    footer = f"end of trees\n\nparameters:\n{parameters}\nend of parameters\n"
    return "\n".join([*header, *bodies, footer])


def _bodies(trees: Trees) -> list[str]:
    counts = trees.totals(trees.count)[: len(trees.feature)]
    means = trees.totals(trees.count * trees.value)[: len(trees.feature)] / counts
    return [_tree(trees, i, counts, means) for i in range(len(trees))]


def _lines(text: str, key: str) -> list[str]:
    return re.findall(f"\n{key}=(.*)", text)


def _spelled(values: NDArray) -> str:
    return " ".join(map(repr, values.tolist()))


def _tree(trees: Trees, i: int, counts: NDArray, means: NDArray) -> str:
    splits, leaves = slice(*trees.split_start[i : i + 2]), slice(*trees.leaf_start[i : i + 2])
    has_set = trees.kind[splits] & CATEGORICAL > 0
    arrays = {
        "split_feature": trees.feature[splits],
        "split_gain": trees.gain[splits],
        "threshold": np.where(has_set, np.cumsum(has_set) - 1, trees.threshold[splits]),
        "decision_type": trees.kind[splits],
        "left_child": trees.children[splits, 0],
        "right_child": trees.children[splits, 1],
        "leaf_value": trees.value[leaves],
        "leaf_weight": trees.count[leaves],
        "leaf_count": trees.count[leaves],
        "internal_value": means[splits],
        "internal_weight": counts[splits],
        "internal_count": counts[splits],
    }
    if has_set.any():
        bounds = trees.set_bounds[splits][has_set]
        arrays["cat_boundaries"] = starts_of(bounds[:, 1] - bounds[:, 0])
        arrays["cat_threshold"] = trees.words[bounds[0, 0] : bounds[-1, 1]]
    lines = [f"num_leaves={trees.n_splits[i] + 1}", f"num_cat={has_set.sum()}"]
    lines += [f"{key}={_spelled(values)}" for key, values in arrays.items()]
    lines += ["is_linear=1", trees.linear[i]] if trees.linear else ["is_linear=0"]
    return "\n".join([*lines, "shrinkage=1"])


def _ranges(trees: Trees, width: int) -> list[str]:
    """Describe each feature by its splits: "none", "[low:high]" or "code:code:..."."""
    ranges, order = ["none"] * width, np.argsort(trees.feature, kind="stable")
    features, first = np.unique(trees.feature[order], return_index=True)
    for j, (start, stop) in zip(features, pairwise([*first, len(order)]), strict=True):
        splits = order[start:stop]
        if n_words := np.diff(trees.set_bounds[splits]).max():
            ranges[j] = ":".join(map(str, range(-1, 32 * n_words)))
        else:
            limits = trees.threshold[splits].clip(-1e300, 1e300)
            ranges[j] = f"[{limits.min()}:{limits.max()}]"
    return ranges
