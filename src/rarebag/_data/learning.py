"""Decide how each column of a training table is read."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from rarebag._data.categories import choose, count_levels, pool_levels, sort_levels
from rarebag._data.column import MISSING, MIXED, NUMBER, PRESENCE, TEXT, Column, blank, spelled
from rarebag._data.libraries import has_category_type, read_column
from rarebag._data.matrix import ColumnMatrix, Matrix
from rarebag._data.schema import Schema
from rarebag._data.sources import as_matrix, open_table
from rarebag._data.text import date_kind, parse_text, text_kind


class Seen(NamedTuple):
    """What a column held, in the whole table or in one partition of it."""

    kind: str
    levels: Any = None
    counts: Any = None
    declared: bool = False  # it has a category type
    has_missing: bool = False


def learn_schema(X: Any, only: int | list[int] | None = None) -> tuple[Schema, Matrix]:
    """Read a training table, or `only` some columns of it, and return its schema and its values."""
    source = open_table(X)
    schema = Schema.outline(source)
    if not isinstance(source.data, list):
        return schema, as_matrix(source.data)
    columns = []
    for j, native in enumerate(source.data):
        try:
            is_read = only is None or j in np.atleast_1d(only)
            column = read_column(native) if is_read else blank(len(native))
            _settle(schema, j, _look_at(column, native))
            if j in schema.categories:
                columns.append(schema.encoder(j)(column))
            elif schema.kinds[j] == PRESENCE:
                columns.append(~column.missing())
            elif schema.kinds[j] == MISSING:
                columns.append(blank(len(native)).values)
            else:
                is_text = column.kind in (TEXT, MIXED)
                columns.append((parse_text(column, schema.kinds[j]) if is_text else column).values)
        except (TypeError, ValueError) as error:
            raise schema.blame(j, error) from None
    return schema, ColumnMatrix(columns)


def look_at_partition(X: Any, as_text: Sequence[int] = ()) -> tuple[Schema, list[Seen] | None]:
    """Return the outline of a part of a table, and what each column held unless it is an array."""
    source = open_table(X)
    schema, seen = Schema.outline(source), []
    if not isinstance(source.data, list):
        return schema, None
    for j, native in enumerate(source.data):
        try:
            column = read_column(native)
            if j in as_text and column.kind == NUMBER:
                column = spelled(column)
            found = _look_at(column, native)
        except (TypeError, ValueError) as error:
            raise schema.blame(j, error) from None
        if found.kind == TEXT and not found.declared and (kind := date_kind(found.levels)):
            found = Seen(kind)  # timestamps are too many to gather
        seen.append(found)
    return schema, seen


def partly_text(parts: Sequence[tuple[Schema, list[Seen] | None]]) -> list[int]:
    """Return the columns that hold text in some partitions and only numbers in others."""
    columns = zip(*(seen for _, seen in parts if seen), strict=False)
    return [j for j, seen in enumerate(columns) if {NUMBER, TEXT} <= {part.kind for part in seen}]


def merge_partitions(parts: Sequence[tuple[Schema, list[Seen] | None]]) -> Schema:
    """Return the schema that `learn_schema` would give for all the parts together."""
    first = parts[0][0]
    if any((s.headers, s.n_features) != (first.headers, first.n_features) for s, _ in parts):
        raise ValueError("The partitions of X must have the same columns, in the same order.")
    schema = deepcopy(first)
    if any(seen for _, seen in parts):
        for j in range(schema.n_features):
            try:
                _settle(
                    schema, j, _merged([seen[j] if seen else Seen(NUMBER) for _, seen in parts])
                )
            except ValueError as error:
                raise schema.blame(j, error) from None
    return schema


def _look_at(column: Column, native: Any) -> Seen:
    if column.is_blank():
        return Seen(MISSING)
    if column.levels is None:
        return Seen(column.kind)
    kind = TEXT if column.kind == MIXED else column.kind
    return Seen(
        kind, *count_levels(column), has_category_type(native), bool(column.missing().any())
    )


def _merged(parts: list[Seen]) -> Seen:
    filled = [part for part in parts if part.kind != MISSING]
    if any(part.levels is None and part.kind != NUMBER for part in filled):
        filled = [part for part in filled if part.kind != TEXT]  # such as words for missing dates
    types = {
        part.kind + " as categories" * (part.declared and part.kind != TEXT) for part in filled
    }
    if len(types) > 1:
        raise ValueError(
            f"holds {' in some partitions and '.join(sorted(types))} in others. "
            "Convert it to one type."
        )
    if not filled or filled[0].levels is None:
        return (filled or parts)[0]
    levels, counts = pool_levels([(part.levels, part.counts) for part in filled])
    has_missing = any(part.has_missing or part.kind == MISSING for part in parts)
    return Seen(filled[0].kind, levels, counts, any(part.declared for part in filled), has_missing)


def _settle(schema: Schema, j: int, seen: Seen) -> None:
    schema.kinds[j] = seen.kind
    if seen.levels is None:
        return
    if not seen.declared:
        # Few levels are sorted, so that the verdict cannot depend on the order of the rows.
        levels = seen.levels, seen.counts
        schema.kinds[j] = text_kind(*(sort_levels(*levels) if len(seen.levels) < 5000 else levels))
        if schema.kinds[j] == NUMBER:
            _note_repeats(schema, j, seen)
        if schema.kinds[j] != TEXT:
            return
        if _is_free_text(seen):
            schema.free_text.append(j)
    categories, counts = choose(seen.levels, seen.counts)
    if len(categories):
        # The last count is that of the rows whose values get no code.
        schema.categories[j] = categories
        schema.counts[j] = np.append(counts, seen.counts.sum() - counts.sum())
        if schema.counts[j][-1]:
            schema.gaps_apart.append(j)
    else:
        schema.kinds[j] = PRESENCE if seen.has_missing else MISSING


def _note_repeats(schema: Schema, j: int, seen: Seen) -> None:
    """List the repeated values of whole numbers that came as text, since they may be codes."""
    numbers = parse_text(Column(TEXT, np.arange(len(seen.levels)), seen.levels), NUMBER).values
    present = ~np.isnan(numbers)
    numbers, counts = numbers[present], seen.counts[present]
    if (numbers == numbers.round()).all():
        values, kept = choose(*pool_levels([(numbers, counts)]))
        if (kept > 1).any():
            schema.repeated_numbers[j] = values, np.append(kept, counts.sum() - kept.sum())


def _is_free_text(seen: Seen) -> bool:
    once = seen.levels[seen.counts == 1]
    words = [len(text.split()) for text in once[:: len(once) // 100 + 1]]
    return 2 * len(once) > seen.counts.sum() and np.median(words) >= 3
