"""Draw docs/reliability.png: one undersample of the flights, before and after its correction.

Run it as ``python -m benchmarks.picture``.
"""

from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.tables import flights, split
from rarebag import ResampledClassifier, calibration_report, correct_prior
from rarebag._evaluation.comparison.rivals import FullDataLightGBM


def main():
    X_train, X_test, y_train, y_test = split(*flights())
    model = ResampledClassifier(FullDataLightGBM(n_jobs=1), correction=None, random_state=0)
    scores = model.fit(X_train, y_train).predict_proba(X_test)[:, 1]
    panels = {
        "Cancelled flights, LightGBM on a 1:1 undersample": scores,
        "The same model after the prior correction": correct_prior(scores, 0.5, y_train.mean()),
    }
    figure, axes = plt.subplots(1, 2, figsize=(12, 4.8), layout="constrained")
    for ax, (name, risk) in zip(axes, panels.items(), strict=True):
        calibration_report(y_test, risk).plot(ax)
        ax.set_title(f"{name}\n{ax.get_title()}")
    figure.savefig(Path(__file__).parents[1] / "docs" / "reliability.png", dpi=110)


if __name__ == "__main__":
    main()
