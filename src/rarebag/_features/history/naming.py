"""Names for the features that read well as reasons, and that LightGBM and XGBoost accept."""

from rarebag._features.history.durations import spell_duration, unit_of
from rarebag._features.history.ledger import Ledger
from rarebag._features.history.reading import Columns


def feature_names(columns: Columns, key: list[int], ledger: Ledger, inputs: list[str]) -> list[str]:
    """Return the names of one key's features, in the order in which the recurrence writes them."""
    owner = "+".join(inputs[j] for j in key) + "'s"
    has_labels = ledger.delay is not None
    unit = unit_of(ledger.half_lives[0], is_date=columns.is_date)[1]
    latest = ["row", "event", "non-event"] if has_labels else ["row"]
    names = [f"{unit} since {owner} last {what}" for what in latest]
    for half_life in ledger.half_lives:
        scale = f"over {spell_duration(half_life, is_date=columns.is_date)}"
        names.append(f"{owner} rows {scale}")
        if has_labels:
            names.append(f"{owner} event rate {scale}")
        for j in columns.values:
            names.append(f"{inputs[j]} relative to {owner} mean {scale}")
            if half_life == ledger.half_lives[-1]:
                names.append(f"{owner} mean {inputs[j]} {scale}")
    return names
