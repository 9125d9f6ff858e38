"""Learn the schema of a training table, whole or from its partitions."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rarebag._data.categories import count_levels, count_texts, pool_levels
from rarebag._data.column import (
    DATE,
    MISSING,
    MIXED,
    NUMBER,
    TEXT,
    ZONED_DATE,
    blank,
    spelled,
)
from rarebag._data.dates import DateSpelling, iso_spelling
from rarebag._data.encoding import by_position
from rarebag._data.libraries import has_category_type, plain_text, read_column
from rarebag._data.matrix import ColumnMatrix, Matrix
from rarebag._data.schema import Schema
from rarebag._data.sources import as_matrix, open_table
from rarebag._data.text import StrayTextError, Texts, probes_of, to_texts
from rarebag._data.verdicts import Seen, Verdict, decide_reading

_SAMPLE_ROWS = 1000


def learn_schema(
    X: Any, only: int | Collection[int] | None = None, *, threads: int = 1
) -> tuple[Schema, Matrix]:
    """Read a training table, or `only` some columns, and return its schema and its values."""
    source = open_table(X)
    outline = Schema.outline(source)
    if not isinstance(source.data, list):
        return outline, as_matrix(source.data)
    n_rows = source.shape[0]
    wanted = {only} if isinstance(only, int) else only

    def learn(j: int) -> tuple[Verdict, np.ndarray | None]:
        if wanted is not None and j not in wanted:
            return Verdict(MISSING), blank(n_rows).values
        return _learn_column(source.data[j])

    verdicts, columns = zip(*outline.map_columns(learn, n_rows, threads), strict=True)
    schema = _with_verdicts(outline, verdicts)
    return schema, ColumnMatrix(
        [
            schema.readers[j].read(source.data[j]) if values is None else values
            for j, values in enumerate(columns)
        ]
    )


def look_at_partition(X: Any, as_text: Sequence[int] = ()) -> tuple[Schema, list[Seen] | None]:
    """Return the outline of a part of a table, and what each column held unless it is an array."""
    source = open_table(X)
    outline = Schema.outline(source)
    if not isinstance(source.data, list):
        return outline, None

    def look(j: int) -> Seen:
        texts = plain_text(source.data[j])
        if texts is not None and (iso := _plainly_iso(texts)):
            return Seen(iso.kind)  # timestamps are too many to gather
        return _look_at(source.data[j], texts, as_text=j in as_text)[0]

    return outline, outline.map_columns(look)


def partly_text(parts: Sequence[tuple[Schema, list[Seen] | None]]) -> list[int]:
    """Return the columns that hold text in some partitions and only numbers in others."""
    columns = zip(*(seen for _, seen in parts if seen), strict=False)
    return [j for j, seen in enumerate(columns) if {NUMBER, TEXT} <= {part.kind for part in seen}]


def merge_partitions(parts: Sequence[tuple[Schema, list[Seen] | None]]) -> Schema:
    """Return the schema that `learn_schema` would give for all the parts together."""
    outline = parts[0][0]
    if any((s.headers, s.n_features) != (outline.headers, outline.n_features) for s, _ in parts):
        raise ValueError("The partitions of X must have the same columns, in the same order.")
    if not any(seen for _, seen in parts):
        return outline

    def decide(j: int) -> Verdict:
        return decide_reading(_merged([seen[j] if seen else Seen(NUMBER) for _, seen in parts]))

    return _with_verdicts(outline, outline.map_columns(decide))


def _learn_column(native: Any) -> tuple[Verdict, np.ndarray | None]:
    """Return how a column is read and, where they come for free, its values."""
    texts = plain_text(native)
    if texts is not None and (iso := _plainly_iso(texts)):
        with suppress(StrayTextError):
            return Verdict(iso.kind), iso.read(texts)  # without hashing every timestamp
    seen, values = _look_at(native, texts)
    verdict = decide_reading(seen)
    if verdict.kind == MISSING:
        return verdict, blank(len(native)).values
    if seen.tally is None:
        return verdict, values
    if verdict.level_values is None:
        return verdict, None
    return verdict, by_position(verdict.level_values, values)


def _plainly_iso(texts: Texts) -> DateSpelling | None:
    """Return the spelling of a column in which the first rows have only ISO dates."""
    head = texts[:_SAMPLE_ROWS].drop_null()
    probes = probes_of(head[:: len(head) // 20 + 1])
    iso, count = iso_spelling(probes)
    has_days = all(len(text) >= len("2024-01-31") for text in probes)  # "2024-01" may be a week
    return iso if iso.kind in (DATE, ZONED_DATE) and has_days and 0 < count == len(probes) else None


def _look_at(native: Any, texts: Texts | None, as_text: bool = False) -> tuple[Seen, np.ndarray]:
    """Return what a column holds, and its numbers or its rows' positions in the tally."""
    if texts is not None and texts.null_count < len(texts):
        tally, positions = count_texts(texts)
        return Seen(TEXT, tally, has_missing=texts.null_count > 0), positions
    column = read_column(native)
    if column.is_blank():
        return Seen(MISSING), column.values
    if as_text and column.kind == NUMBER:
        column = spelled(column)
    if column.levels is None:
        return Seen(column.kind), column.values
    kind = TEXT if column.kind == MIXED else column.kind
    levels = to_texts(column.levels) if kind == TEXT else column.levels
    tally = count_levels(column.values, levels)
    has_missing = tally.counts.sum() < len(column.values)
    return Seen(kind, tally, has_category_type(native), has_missing), column.values


def _merged(parts: list[Seen]) -> Seen:
    filled = [part for part in parts if part.kind != MISSING]
    if any(part.tally is None and part.kind != NUMBER for part in filled):
        filled = [part for part in filled if part.kind != TEXT]  # such as words for missing dates
    types = {
        part.kind + " as categories" * (part.declared and part.kind != TEXT) for part in filled
    }
    if len(types) > 1:
        raise ValueError(
            f"holds {' in some partitions and '.join(sorted(types))} in others. "
            "Convert it to one type."
        )
    tallies = [part.tally for part in filled if part.tally is not None]
    if not tallies:
        return (filled or parts)[0]
    return Seen(
        filled[0].kind,
        pool_levels(tallies),
        declared=any(part.declared for part in filled),
        has_missing=any(part.has_missing or part.kind == MISSING for part in parts),
    )


def _with_verdicts(outline: Schema, verdicts: Sequence[Verdict]) -> Schema:
    def by_column(name: str) -> dict[int, Any]:
        found = (getattr(verdict, name) for verdict in verdicts)
        return {j: value for j, value in enumerate(found) if value is not None}

    counts = by_column("counts")
    return replace(
        outline,
        kinds=[verdict.kind for verdict in verdicts],
        spellings=by_column("spelling"),
        categories=by_column("categories"),
        counts=counts,
        gaps_apart=[j for j, own in counts.items() if own[-1]],
        repeated_numbers=by_column("repeated_numbers"),
        free_text=[j for j, verdict in enumerate(verdicts) if verdict.is_free_text],
    )
