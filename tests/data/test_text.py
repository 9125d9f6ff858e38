"""Text is read as the clean table would be, stays categories, or is refused by name."""

import io
import json
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rarebag._data import Schema, learn_schema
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
def test_a_word_for_a_missing_value_is_one(frame, clean, gap):
    texts, expected = pd.Series(clean).astype(str).tolist(), read(clean).astype(float)
    texts[7], expected[7] = gap, np.nan
    schema, matrix = learn_schema(frame({"a": texts}))
    assert_array_equal(matrix[:][:, 0], expected)
    assert_array_equal(schema.read(frame({"a": texts[5:9]}))[:][:, 0], expected[5:9])
    assert_array_equal(schema.read(column(clean[:5]))[:][:, 0], expected[:5])


def swapped(texts):
    return [text.translate(str.maketrans(",.", ".,")) for text in texts]


def stamps(form, times=TIMES):
    return list(times.strftime(form))


WHOLE, DAYS, UTC = AMOUNTS.round(), TIMES.normalize(), TIMES.tz_localize("UTC")
SIGNED = AMOUNTS * np.where(AGES % 3, 1, -1)
MINUTES, FINE = TIMES.floor("min"), TIMES + pd.to_timedelta(AGES % 4 * 250, "ms")
SPELLINGS = {
    **{
        form: (spelled(form), AMOUNTS)
        for form in [
            " {} ",
            "{:.17e}",
            "{:,.2f}",
            "${:,.2f}",
            "US${:.2f}",
            "{:.2f}%",
            "EUR {}",
            "{:.2f} km/h",
            "{:.2f} m2",
            "{:.2f}°C",
            "R {:.2f}",
            "${:.2f}/month",
            "{} l/100km",
            "{} sq ft",
        ]
    },
    **{form: (spelled(form, WHOLE), WHOLE) for form in ["{:,.0f}", "{:08.0f}", "{:.0f} kg"]},
    "decimal comma": (swapped(spelled("{:.2f}")), AMOUNTS),
    "German": (swapped(spelled("{:,.2f} €", SIGNED)), SIGNED),
    "German, whole": (swapped(spelled("{:,.0f}", WHOLE)), WHOLE),
    "French": ([t.replace(".", "\u202f") for t in swapped(spelled("{:,.2f}"))], AMOUNTS),
    "Swiss": ([t.replace(",", "'") for t in spelled("CHF {:,.2f}")], AMOUNTS),
    "Indian": ([f"₹{age},{age},000" for age in AGES], AGES * 101_000),
    "salaries": (spelled("${:,}", AGES * 1000), AGES * 1000),
    "brackets": ([f"(${-v:,.2f})" if v < 0 else f"${v:,.2f}" for v in SIGNED], SIGNED),
    "dashes": (
        [f" $ {v:,.2f} " if v > 99 else " $ -  " for v in AMOUNTS],
        AMOUNTS * (AMOUNTS > 99),
    ),
    "exponent": (swapped(spelled("{:.9E}")), AMOUNTS),
    "minus last": ([f"{-v:.2f}-" if v < 0 else f"{v:.2f}" for v in SIGNED], SIGNED),
    "plurals": ([f"{age - 17} day" + "s" * int(age > 18) for age in AGES], AGES - 17),
    "flags": ([str(age > 80).upper() for age in AGES], AGES > 80),
    "objects": ([*AMOUNTS[:-1], "?"], [*AMOUNTS[:-1], np.nan]),
    "a rare word": ([*spelled("{}", AGES[1:]), "90+"], [*AGES[1:], np.nan]),
    **{
        form: (stamps(form), TIMES)
        for form in [
            "%Y-%m-%dT%H:%M:%S",
            "%m/%d/%Y %I:%M:%S %p",
            "%d.%m.%Y %H:%M:%S",
            "%a %b %d %H:%M:%S %Y",
            "%Y%m%dT%H%M%S",
            "%Y%m%d %H:%M:%S",
            "%d%b%Y:%H:%M:%S",
        ]
    },
    **{
        form: (stamps(form), DAYS)
        for form in ["%d/%m/%Y", "%Y/%m/%d", "%B %d, %Y", "%d-%b-%y", "%d.%m.%y", "%m/%d/%y"]
    },
    **{form: (stamps(form), TIMES.to_period("M")) for form in ["%Y-%m", "%b-%Y", "%m/%Y"]},
    **{
        form: (stamps(form, UTC.tz_convert(zone)), UTC)
        for form, zone in [
            ("%Y-%m-%dT%H:%M:%SZ", "UTC"),
            ("%Y-%m-%d %H:%M:%S UTC", "UTC"),
            ("%a, %d %b %Y %H:%M:%S GMT", "UTC"),
            ("%Y-%m-%d %H:%M:%S%z", "Europe/Paris"),
            ("%Y-%m-%d %H:%M:%S.0 %z", "America/Denver"),
            ("%a %b %d %Y %H:%M:%S GMT%z", "Europe/Paris"),
            ("%d/%b/%Y:%H:%M:%S %z", "Asia/Kolkata"),
        ]
    },
    "capitals": ([text.upper() for text in stamps("%d-%b-%Y")], DAYS),
    "no zeros": ([f"{t.month}/{t.day}/{t.year} {t.hour}:{t.minute:02}" for t in TIMES], MINUTES),
    "fractions": ([t.removesuffix(".000000") for t in stamps("%d/%m/%Y %T.%f", FINE)], FINE),
    "nine decimals": (stamps("%Y-%m-%d %T.%f000", FINE), FINE),
    "clock": (stamps("%H:%M:%S"), TIMES.time),
    "12 hours": (stamps("%I:%M %p"), MINUTES.time),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_unambiguous_text_gives_the_clean_column(name):
    texts, clean = (
        values[:1200] if name not in ("objects", "a rare word") else values[-1200:]
        for values in SPELLINGS[name]
    )
    (schema, matrix), (plain, expected) = learn_schema(column(texts)), learn_schema(column(clean))
    assert schema.kinds == plain.kinds
    assert_array_equal(matrix[:], expected[:])

    saved = Schema.from_state(json.loads(json.dumps(schema.to_state())))
    assert_array_equal(saved.read(column(texts))[:], expected[:])
    assert_array_equal(saved.read(column(clean))[:], expected[:])
    assert_array_equal([saved.read({"a": text})[0] for text in texts[:100]], expected[:100])

    tables = [column(texts[:600]), column(texts[600:])]
    mixed = partly_text(list(map(look_at_partition, tables)))
    merged = merge_partitions([look_at_partition(table, mixed) for table in tables])
    assert_array_equal(merged.read(column(texts))[:], expected[:])


def outcome(schema, X):
    try:
        return schema.read(X)[:][0, 0]
    except ValueError:
        return "refused"


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from([name for name in SPELLINGS if name != "objects"]),
    st.integers(0, 30),
    st.integers(0, 2),
    st.text("0139.,-+ :/Ze$", max_size=2),
)
def test_a_damaged_text_is_read_alike_alone_and_in_a_batch(name, at, n_cut, inserted):
    texts = SPELLINGS[name][0]
    at %= len(texts[0]) + 1
    damaged = texts[0][:at] + inserted + texts[0][at + n_cut :]
    alone = outcome(schema_of(name), {"a": damaged})
    assert_array_equal(outcome(schema_of(name), column([damaged, *texts[:99]])), alone)


@cache
def schema_of(name):
    return learn_schema(column(SPELLINGS[name][0]))[0]


def test_the_spelling_is_fixed_at_fit():
    assert schema_of("%d/%m/%Y").read({"a": "01/02/1970"}) == 31 * 86400
    assert schema_of("%m/%d/%y").read({"a": "01/02/70"}) == 86400
    assert schema_of("%m/%d/%y").read({"a": "1970-01-02"}) == 86400
    assert schema_of("German").read({"a": "1.234"}) == 1234
    assert schema_of("{:,.2f}").read({"a": "1.234"}) == 1.234
    for name, text in [("German", "1.5 €"), ("${:,.2f}", "€5.00"), ("%d/%m/%Y", "12/31/2024")]:
        with pytest.raises(ValueError, match=f"'a' .*{text}"):
            schema_of(name).read({"a": text})


EARLY_DAYS = TIMES[TIMES.day <= 12]
UNCLEAR = {
    "a word": [*spelled("{}"), "pending"],
    "a slip": [*spelled("{:,.2f} kg"), "12O.5 kg"],
    "two currencies": [*spelled("${}"), "€5.50"],
    "two scales": [*spelled("{}k", AGES), *spelled("{}", AGES[:999] * 9)],
    "two marks": [*spelled("{}"), "1,5"],
    "three decimals or thousands": spelled("{:,}", AGES * 1001),
    "day or month": stamps("%d/%m/%Y", EARLY_DAYS),
    "day or year": stamps("%y/%m/%d"),
    "century": stamps("%m/%d/%y", TIMES - pd.Timedelta(days=23_000)),
    "both orders": stamps("%d/%m/%Y") + stamps("%m/%d/%Y")[:99],
    "yesterday": [*spelled("{}", TIMES), "yesterday"],
    "no such day": [*spelled("{}", TIMES), "2021-02-30"],
    "no such local day": [*stamps("%d/%m/%Y"), "30/02/2021"],
    "a zone": [*spelled("{}", TIMES), "2021-02-03T10:00:00Z"],
}


@pytest.mark.parametrize("name", UNCLEAR)
def test_unclear_text_is_refused_with_a_value_and_a_remedy_that_works(name):
    texts = UNCLEAR[name]
    with pytest.raises(ValueError, match=r"^Column 'a' ") as raised:
        read(texts)
    assert any(repr(text) in str(raised.value) for text in texts)
    remedies = re.findall(r"pandas\.to_.*?'coerce'\)(?:\.dt.*?\))?", str(raised.value))
    assert remedies
    for remedy in remedies:
        converted = eval(remedy, {"pandas": pd, "column": pd.Series(texts)})
        assert np.isfinite(read(converted)).mean() > 0.2
    assert learn_schema(column(pd.Categorical(texts * 2)))[0].kinds == ["text"]


def test_one_error_names_every_unreadable_column():
    X = pd.DataFrame({name: texts[-300:] for name, texts in UNCLEAR.items()})
    X = X.assign(fine=1, lists=[[1]] * 300, zones=stamps("%d/%m/%Y %T EST")[:300])
    with pytest.raises(ValueError, match="a word") as raised:
        learn_schema(X.drop(columns=["two scales", "both orders"]))
    named = re.findall("^Column '(.*?)'", str(raised.value), re.MULTILINE)
    assert set(named) == set(X) - {"fine", "two scales", "both orders"}


def test_whole_numbers_that_repeat_may_be_codes(frame):
    schema, matrix = learn_schema(
        frame({"a": ["007", "012", "007", "?"] * 30, "b": spelled("{}", range(120))})
    )
    assert_array_equal(matrix[:4][:, 0], [7, 12, 7, np.nan])
    assert list(schema.repeated_numbers) == [0]
    assert [list(part) for part in schema.repeated_numbers[0]] == [[7, 12], [60, 30, 0]]
    assert np.isnan(schema.read({"a": "V57", "b": 1})[0, 0])
    for row in ({"a": "1,200", "b": 1}, {"a": 7, "b": "V57"}):
        with pytest.raises(ValueError, match="without guessing"):
            schema.read(row)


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
        spelled("{}", AGES + 10**17),
        [f"{age}{'ABCDEF'[age % 6]}" for age in AGES],
        [f"{age}{'AB'[age % 2]}" if age % 5 == 0 else str(age) for age in AGES],
        [f"10.0.{age}.{age * 2}" for age in AGES],
        [f"{age}-{age + 9}-{age // 2:02}" for age in AGES],
        [f"{age % 30}:{age // 2:02}" for age in AGES],
        spelled("INV-2024-{}", AGES % 12 + 1),
        ["May", "June"],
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
