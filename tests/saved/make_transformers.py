"""Write the transformers that later versions must still load, once for each new format.

Run it as ``python tests/saved/make_transformers.py``, and keep the files of older formats.
"""

import json
import pickle
from pathlib import Path

import numpy as np

from rarebag import History, WordRisk
from rarebag._saving import FORMAT_VERSION

SAVED = Path(__file__).parent / "transformers"


def new_values(transformer, rows):
    """Return the features as JSON holds them. A History first records some of the rows."""
    if isinstance(transformer, History):
        transformer.update(rows[:5]).add_labels(rows[:5], ["fraud", "ok", "ok", None, "ok"])
    return [
        {name: None if value != value else value for name, value in row.items()}
        for row in transformer.transform(rows[5:])
    ]


def main():
    rng, words = np.random.default_rng(0), ["urgent", "Gift", "café", "rent", "refund", "42"]
    rows = [
        {
            "time": str(np.datetime64("2026-01-01T00:00") + np.timedelta64(i // 2 * 3, "h")),
            "card": int(rng.integers(8)),
            "shop": rng.choice(["web", "téléphone", None]),
            "amount": round(rng.lognormal(3), 2),
            "note": " ".join(rng.choice(words, 4)),
        }
        for i in range(220)
    ]
    y = np.where(rng.random(200) < 0.2, "fraud", "ok")
    transformers = {
        "history": History("time", ["card", ("card", "shop")], label_delay="12h"),
        "words": WordRisk(["note"]),
    }
    SAVED.mkdir(exist_ok=True)
    for name, transformer in transformers.items():
        path = SAVED / f"format{FORMAT_VERSION}-{name}.pickle"
        path.write_bytes(pickle.dumps(transformer.fit(rows[:200], y), protocol=4))
        expected = {"rows": rows[200:], "result": new_values(transformer, rows[200:])}
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
