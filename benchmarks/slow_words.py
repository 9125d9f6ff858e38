"""Measure one of WordRisk's rivals, and keep its results in the repository.

Run it as ``python -m benchmarks.slow_words FOLDER METHOD``, with CatBoost or StringEncoder for the
method. The latter needs skrub.
"""

import json
import sys

from benchmarks.sections.words import KEPT, by_column, in_front_of_rarebag, runs, splits


def _string_encoder(X_train, y_train, X_test, columns):
    from skrub import StringEncoder

    encoders = by_column(*((StringEncoder(random_state=0), name) for name in columns))
    return in_front_of_rarebag(encoders, X_train, y_train, X_test)


def _catboost(X_train, y_train, X_test, columns):
    from catboost import CatBoostClassifier

    texts = list(X_train.select_dtypes(["object", "string"]))
    X_train, X_test = (X.fillna(dict.fromkeys(texts, "")) for X in (X_train, X_test))
    model = CatBoostClassifier(
        text_features=columns,
        cat_features=[name for name in texts if name not in columns],
        thread_count=1,  # threads that wait for each other would count as processor time
        verbose=False,
        allow_writing_files=False,
    )
    return model.fit(X_train, y_train).predict_proba(X_test)[:, 1]


RIVALS = {"StringEncoder": _string_encoder, "CatBoost": _catboost}


def main(folder, method):
    results = [json.loads(line) for line in KEPT.read_text("utf-8").splitlines()]
    results = [run for run in results if run["method"] != method]
    for facts, data in splits(folder, 20_000):
        results += runs({method: RIVALS[method]}, facts, data)
        KEPT.write_text("".join(json.dumps(run) + "\n" for run in results), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
