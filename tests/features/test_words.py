import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from rarebag import WordRisk

RISK = "risk from words in note"
WORDS = np.array([f"word{i}" for i in range(150)])


def notes(n=600, seed=0):
    """Return a table, labels and the true log-odds, which the first five words raise."""
    rng = np.random.default_rng(seed)
    chosen = rng.integers(0, len(WORDS), (n, 8))
    log_odds = 3.0 * (chosen < 5).sum(axis=1) - 4
    X = pd.DataFrame({"note": list(map(" ".join, WORDS[chosen])), "amount": rng.random(n)})
    return X, (rng.random(n) < expit(log_odds)).astype(int), log_odds


X, y, truth = notes()
NEW, _, new_truth = notes(seed=1)


def test_it_is_logistic_regression_on_tf_idf():
    """The reference lacks the two halves of a row that steady the intercept."""
    vectors = TfidfVectorizer(sublinear_tf=True, smooth_idf=False, min_df=2)
    reference = LogisticRegression(tol=1e-8).fit(vectors.fit_transform(X["note"]), y)
    expected = reference.decision_function(vectors.transform(NEW["note"]))
    np.testing.assert_allclose(WordRisk().fit(X, y).transform(NEW)[RISK], expected, atol=0.02)


def test_training_rows_score_as_new_rows_do():
    words = WordRisk()
    on_training = roc_auc_score(truth > -4, words.fit_transform(X, y)[RISK])
    on_new = roc_auc_score(new_truth > -4, words.transform(NEW)[RISK])
    assert 0.8 < on_training < on_new + 0.02
    noise = np.random.default_rng(0).random(len(X)) < 0.3
    twice = pd.concat([X, X.assign(note=X["note"].str.upper())]), np.tile(noise, 2)
    assert roc_auc_score(twice[1], words.fit_transform(*twice)[RISK]) == pytest.approx(
        0.5, abs=0.08
    )
    assert roc_auc_score(noise, words.transform(X)[RISK]) > 0.7


def test_a_row_s_label_does_not_reach_its_own_score():
    expected = WordRisk().fit_transform(X, y)[RISK]
    for row in (0, y.argmax()):
        result = WordRisk().fit_transform(X, y ^ (X.index == row))[RISK]
        assert result[row] == expected[row]
        assert (result != expected).mean() > 0.5


def test_the_order_of_the_rows_changes_nothing():
    order = np.random.default_rng(0).permutation(len(X))
    expected = WordRisk().fit_transform(X, y).iloc[order]
    pd.testing.assert_frame_equal(WordRisk().fit_transform(X.iloc[order], y[order]), expected)


def test_weights_count_by_their_ratios():
    def risk(*data):
        return WordRisk().fit(*data).transform(NEW)[RISK]

    np.testing.assert_allclose(
        risk(X, y, 1e-3 * (X.index < 400)), risk(X[:400], y[:400]), atol=1e-3
    )
    shift = risk(X, y, np.where(y, 1, 10)) - risk(X, y)
    assert shift.mean() == pytest.approx(-np.log(10), abs=0.3)


def test_each_of_several_classes_gets_a_column():
    labels = np.where(y, "fraud", np.where(X["note"].str.contains(r"word1\d\b"), "late", "ok"))
    result = WordRisk().fit_transform(X, labels)
    assert list(result) == [
        "amount",
        *(f"risk of {c} from words in note" for c in np.unique(labels)),
    ]
    for label in np.unique(labels):
        assert roc_auc_score(labels == label, result[f"risk of {label} from words in note"]) > 0.75


def test_the_risk_is_the_rarer_class_s():
    expected = WordRisk().fit_transform(X, y)
    pd.testing.assert_frame_equal(WordRisk().fit_transform(X, np.where(y, "a", "b")), expected)


def test_every_kind_of_table_comes_back_as_it_came(kind):
    make, read = kind
    table = X.assign(note=X["note"].mask(X.index % 9 == 0))
    reference, own = WordRisk(), WordRisk()
    expected, result = reference.fit_transform(table, y), own.fit_transform(make(table), y)
    assert type(result) is type(make(table))
    assert list(read(result)) == list(own.get_feature_names_out()) == ["amount", RISK]
    np.testing.assert_allclose(read(result)[RISK], expected[RISK], atol=1e-4)
    expected = reference.transform(NEW)[RISK]
    np.testing.assert_allclose(read(own.transform(make(NEW)))[RISK], expected, atol=1e-4)


def test_a_dict_an_array_and_a_dask_frame():
    words = WordRisk().fit(X, y)
    expected = words.transform(NEW)
    assert words.transform(NEW.iloc[0].to_dict()) == pytest.approx(expected.iloc[0].to_dict())
    lazy = dd.from_pandas(NEW, npartitions=3)
    result = words.transform(lazy[lazy.index.to_series() < 400]).compute()
    pd.testing.assert_frame_equal(result, expected[:400])
    array = WordRisk([0]).fit(X.to_numpy(), y).transform(NEW.to_numpy())
    np.testing.assert_allclose(array.astype(float), expected)


def test_missing_text_is_missing_and_unseen_words_are_not():
    rows = [{"note": None}, {"note": "  "}, {}, {"note": "never seen"}, {"note": 1984}]
    rows = [row | {"amount": 1} for row in rows]
    words = WordRisk().fit(X, y)
    for result in (words.transform(rows), map(words.transform, rows)):
        assert [np.isnan(row[RISK]) for row in result] == [True, True, True, False, False]


@pytest.mark.parametrize("texts", [[None] * 4, ["a", "b", "c", "d"], ["same"] * 4])
def test_text_that_teaches_nothing_is_harmless(texts):
    result = WordRisk("note").fit_transform(pd.DataFrame({"note": texts}), [0, 0, 0, 1])
    assert (result[RISK].isna() | (result[RISK].abs() < 3)).all()


def test_auto_leaves_categories_keys_and_names():
    table = X.assign(
        shop=np.where(y, "the corner shop", "a big old store"),
        key=[f"id-{i}" for i in X.index],
        name=[f"Ann Lee{i}" for i in X.index],
    )
    assert WordRisk().fit(table, y).columns_ == ["note"]


def test_a_save_has_no_words_and_scores_the_same():
    words = WordRisk().fit(X.assign(note=X["note"].str.replace("word", "secret")), y)
    assert b"secret" not in pickle.dumps(words)
    table = NEW.assign(note=NEW["note"].str.replace("word", "secret"))
    loaded = skops.io.loads(skops.io.dumps(words), trusted=[WordRisk])
    pd.testing.assert_frame_equal(loaded.transform(table), words.transform(table))


def test_a_word_of_one_text_leaves_no_hash():
    rare = X.assign(note=X["note"] + [f" name{i}" for i in X.index])
    sizes = [len(pickle.dumps(WordRisk().fit(table, y))) for table in (rare, X)]
    assert sizes[0] < sizes[1] + 100  # a word takes 20 bytes, and a few of the 600 may collide


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="columns has 'text'"):
        WordRisk(["text"]).fit(X, y)
    with pytest.raises(ValueError, match="Column 'amount' holds numbers"):
        WordRisk(["amount"]).fit(X, y)
    with pytest.raises(ValueError, match="one class"):
        WordRisk().fit(X, 0 * y)
    with pytest.warns(UserWarning, match="'notes'"):
        WordRisk().fit(X, y).transform({"notes": "a b", "amount": 1})
