"""Text is read as the clean table would be, stays categories, or is refused by name."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rarebag._data import learn_schema
from rarebag._data.learning import look_at_partition, merge_partitions, partly_text

rng = np.random.default_rng(0)
AMOUNTS = rng.lognormal(6, 1.5, 3000).round(2)
AGES = rng.integers(18, 90, 3000)
TIMES = pd.Timestamp("2021") + pd.to_timedelta(rng.integers(0, 10**8, 3000), "s")


def column(values):
    return pd.DataFrame({"a": values})


def read(values):
    return learn_schema(column(values))[1][:][:, 0]


def spelled(form, values=AMOUNTS):
    return [form.format(value) for value in values]


@pytest.mark.parametrize("gap", ["?", "", " ", "N/A", "null", "-", "Unknown"])
@pytest.mark.parametrize(
    "clean",
    [AMOUNTS, -AMOUNTS, AGES, AGES + 1900, AGES * 9 + 100, AGES % 2, TIMES, TIMES.normalize()],
    ids=["amounts", "debts", "ages", "years", "scores", "flags", "times", "days"],
)
def test_a_word_for_a_gap_is_a_gap(frame, clean, gap):
    texts, expected = pd.Series(clean).astype(str).tolist(), read(clean).astype(float)
    texts[7], expected[7] = gap, np.nan
    schema, matrix = learn_schema(frame({"a": texts}))
    assert_array_equal(matrix[:][:, 0], expected)
    assert_array_equal(schema.read(frame({"a": texts[5:9]}))[:][:, 0], expected[5:9])
    assert_array_equal(schema.read(column(clean[:5]))[:][:, 0], expected[:5])


@pytest.mark.parametrize(
    ("texts", "clean"),
    [
        (spelled(" {} "), AMOUNTS),
        (spelled("{:.17e}"), AMOUNTS),
        (spelled("{:.0f}"), AMOUNTS.round()),
        ([*AMOUNTS[:-1], "?"], [*AMOUNTS[:-1], np.nan]),
        (spelled("{:%Y-%m-%dT%H:%M:%S}", TIMES), TIMES),
        (spelled("{:%Y-%m}", TIMES), TIMES.to_period("M")),
        (spelled("{:%Y-%m-%dT%H:%M:%SZ}", TIMES), TIMES.tz_localize("UTC")),
        (TIMES.tz_localize("UTC").tz_convert("Europe/Paris").astype(str), TIMES.tz_localize("UTC")),
        (spelled("{:%H:%M:%S}", TIMES), TIMES.time),
    ],
    ids=["padded", "exponent", "whole", "objects", "ISO", "months", "Z", "offsets", "clock"],
)
def test_unambiguous_text_gives_the_clean_column(texts, clean):
    assert_array_equal(read(texts), read(clean))
    tables = [column(texts[i : i + 1000]) for i in (0, 1000, 2000)]
    mixed = partly_text(list(map(look_at_partition, tables)))
    parts = [look_at_partition(table, mixed) for table in tables]
    assert merge_partitions(parts).kinds == learn_schema(column(clean))[0].kinds


@pytest.mark.parametrize(
    "texts",
    [
        *map(spelled, ["{:,.2f}", "${:.2f}", "{:.2f} €", "{:.1f}%", "{:.0f} kg", "USD {:,.0f}"]),
        [text.replace(".", ",") for text in spelled("{:.2f}")],
        [*spelled("{}"), "pending"],
        [*spelled("{}"), "12O.5"],
        [*spelled("{}", AGES), "90+"],
        *(
            spelled(f"{{:{form}}}", TIMES)
            for form in [
                "%d/%m/%Y",
                "%m/%d/%y %H:%M",
                "%d.%m.%Y",
                "%Y/%m/%d",
                "%b %d, %Y",
                "%d-%b-%y",
            ]
        ),
        [*spelled("{}", TIMES), "yesterday"],
        [*spelled("{}", TIMES), "2021-02-30"],
        [*spelled("{}", TIMES), "2021-02-03T10:00:00Z"],
    ],
    ids=lambda texts: texts[-1],
)
def test_ambiguous_text_is_refused_with_a_value(texts):
    with pytest.raises(ValueError, match=r"^Column 'a' .*(Convert|Mend)") as raised:
        read(texts)
    assert any(text in str(raised.value) for text in texts)
    assert learn_schema(column(pd.Categorical(texts * 2)))[0].kinds == ["text"]


@pytest.mark.parametrize(
    "texts",
    [
        [f"{1000 + age * 7} {'ABCDE'[age % 5]}X" for age in AGES],
        [*spelled("{}", AGES * 9), "250.01", "V57", "?"],
        spelled("C{}", AGES),
        [f"1.{age % 12 + 1}.{age}" for age in AGES],
        ["0", "1", "2", "3+"],
        ["1-200 euros", "201-300 euros"],
        ["?", "unknown"],
    ],
    ids=lambda texts: texts[0],
)
def test_codes_stay_categories(texts):
    assert set(learn_schema(column(texts))[0].categories[0]) == set(texts)


def test_text_that_is_no_number_is_refused_later_too():
    with pytest.raises(ValueError, match=r"'a' holds numbers as text, and '1,5'"):
        learn_schema(column(AMOUNTS))[0].read(column(["2", "1,5"]))


def test_one_code_in_three_types_is_one_category():
    schema, matrix = learn_schema(column([250, 250.0, "250", "250.0", "V57"]))
    assert list(schema.categories[0]) == ["250", "V57"]
    assert_array_equal(matrix[:][:, 0], [0, 0, 0, 0, 1])


@pytest.mark.parametrize(
    "codes",
    [["250", "428.1", "V57", "038", "7.50"], ["True", "False", "maybe"], pd.Categorical([7, 250])],
    ids=str,
)
def test_a_training_row_is_read_alike_from_a_one_row_file(codes):
    X = column(codes).assign(b=1)
    schema, matrix = learn_schema(X)
    for i in range(len(X)):
        for options in ({}, {"dtype": str}):
            alone = pd.read_csv(io.StringIO(X[i : i + 1].to_csv(index=False)), **options)
            assert_array_equal(schema.read(alone)[:], matrix[i : i + 1])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.text("abÉß ", min_size=1, max_size=3).filter(str.strip), min_size=1, unique=True),
    st.sampled_from([str.upper, str.lower, " {} ".format, "{}\xa0".format]),
)
def test_another_spelling_matches_only_where_one_category_fits(levels, respell):
    def key(text):
        return text.casefold().split()

    schema, _ = learn_schema(column(levels))
    known = list(schema.categories[0])
    for text, code in zip(
        map(respell, levels), schema.read(column(list(map(respell, levels))))[:][:, 0], strict=True
    ):
        fits = [text] if text in known else [level for level in known if key(level) == key(text)]
        assert_array_equal(code, known.index(fits[0]) if len(fits) == 1 else np.nan)


def test_big_endian_dates_are_read_as_native_ones():
    days = np.array(["2020-01-01", "NaT", "1969-05-05"], "M8[s]")[:, None]
    assert_array_equal(learn_schema(days.astype(">M8[s]"))[1][:], learn_schema(days)[1][:])
