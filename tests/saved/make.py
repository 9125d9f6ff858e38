"""Write the small models that later versions must still load: ``python tests/saved/make.py``.

Run it once for each new format, and keep the files of the older ones. Two of those, made by 0.2.0,
have no counterpart here: in `format2-horizon` and `format2-trend`, `balance` and `ticket` rise with
the rows, and half of the expected rows lie beyond the training range.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from rarebag import BalancedBaggingCorrected, ResampledClassifier
from rarebag._saving import FORMAT_VERSION

SAVED = Path(__file__).parent


def expectations(path):
    return json.loads(path.with_suffix(".json").read_text())


def as_table(columns):
    table = pd.DataFrame(columns).astype({"amount": float, "branch": "category"})
    return table.assign(opened=pd.to_datetime(table["opened"]))


def row_sums(model):
    rows = [model.sample_indices_] if isinstance(model, ResampledClassifier) else model.subsets_
    return [int(part.sum()) for part in rows]


def main():
    rng, n = np.random.default_rng(0), 3000
    amount, days = rng.normal(size=n).round(3), rng.integers(0, 700, n)
    channel, branch = rng.choice(["web", "shop", "téléphone", None], n), rng.choice([7, 30, 512], n)
    gap = rng.random(n) < 0.1
    risk = -4.5 + amount + gap + 1.5 * (channel == "web") + (branch == 30) + days / 700
    y = np.where(rng.logistic(size=n) < risk, "fraud", "ok")
    columns = {
        "amount": np.where(gap, None, amount).tolist(),
        "channel": channel.tolist(),
        "branch": branch.tolist(),
        "exposure": rng.normal(0, 0.2, n).round(3).tolist(),
        "opened": (np.datetime64("2024-01-01") + days).astype(str).tolist(),
    }
    rows = {name: values[:40] for name, values in columns.items()}
    rows["channel"][0], rows["branch"][1] = "unseen", 99
    settings = {"prevalence": {"fraud": 0.01}, "random_state": 0}
    X = as_table(columns)
    members = {"lightgbm": LGBMClassifier(n_estimators=10, num_leaves=6), "logistic": "logistic"}
    models = {
        # The instance only keeps the trees small. Saving it would test LightGBM's own pickles.
        name: BalancedBaggingCorrected(member, 3, **settings).fit(X, y).set_params(estimator=name)
        for name, member in members.items()
    }
    models["isotonic"] = models["logistic"].recalibrate(X, y, "isotonic")
    models["classes"] = (
        BalancedBaggingCorrected(
            n_estimators=3,
            pos_label="fraud",
            offset="exposure",
            estimator_params={"num_leaves": 4, "n_estimators": 5},
            derive_features=True,
            **settings,
        )
        .fit(X, np.where((y == "ok") & (days % 7 == 0), "late", y))
        .with_threshold(0.02)
    )
    resampled = ResampledClassifier(
        BalancedBaggingCorrected("logistic"), correction="isotonic", **settings
    ).fit(X, y)
    resampled._sampler = None  # saving it would test imbalanced-learn's own pickles
    for name, model in (models | {"resampled": resampled}).items():
        path = SAVED / f"format{FORMAT_VERSION}-{name}.pickle"
        path.write_bytes(pickle.dumps(model, protocol=4))
        expected = {
            "rows": rows,
            "probabilities": model.predict_proba(as_table(rows)).tolist(),
            "labels": model.predict(as_table(rows)).tolist(),
        }
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
