"""A damaged model raises on loading. It never predicts otherwise, crashes or hangs."""

import pickle
import re

import lightgbm
import numpy as np
import pytest
from saved.make import SAVED, as_table, expectations
from truth import draw

from rarebag._learners.trees.export import model_text
from rarebag._learners.trees.forest import Forest
from rarebag._learners.trees.trees import Member

ROUNDS = 300
WORDS = ["", "0", "-1", "7", "255", "99999999999", "-99999999999", "nan", "inf", "1e308", "x", "\n"]

pytestmark = pytest.mark.filterwarnings("ignore")


def leaves(state):
    """Yield each container of a saved state with each key that holds no container."""
    for key, value in state.items() if isinstance(state, dict) else enumerate(state):
        if isinstance(value, (dict, list)) and value:
            yield from leaves(value)
        else:
            yield state, key


def spoiled(value, rng):
    if isinstance(value, np.ndarray) and value.size and rng.random() < 0.8:
        raw = bytearray(value.tobytes())
        raw[rng.integers(len(raw))] ^= 1 << rng.integers(8)
        return np.frombuffer(raw, value.dtype).reshape(value.shape)
    if isinstance(value, np.ndarray):
        return np.append(value, value[:1] if value.size else 0)
    return rng.choice([new for new in (None, -1, 10**12, 0.5, "x") if new != value])


def with_one_word_changed(text, rng):
    words = list(re.finditer(r"(?<=[= ])[^ \n]+", text[: text.index("end of trees")]))
    start, end = words[rng.integers(len(words))].span()
    return text[:start] + rng.choice(WORDS) + text[end:]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lightgbm", "logistic", "classes"])
def test_any_change_to_a_saved_model_is_noticed(name):
    model = pickle.loads((SAVED / f"format2-{name}.pickle").read_bytes())
    rng, state = np.random.default_rng(0), model.__getstate__()
    places = list(leaves(state["_model"]))
    for i in rng.integers(len(places), size=ROUNDS):
        container, key = places[i]
        container[key], sound = spoiled(container[key], rng), container[key]
        with pytest.raises(ValueError, match="damaged"):
            object.__new__(type(model)).__setstate__(state)
        container[key] = sound
    object.__new__(type(model)).__setstate__(state)


def test_a_file_of_format_1_with_damaged_trees_raises_or_is_still_a_model():
    class Raw:
        def __setstate__(self, state):
            self.state = state

    class Loader(pickle.Unpickler):
        def find_class(self, module, name):
            return Raw if module.startswith("rarebag") else super().find_class(module, name)

    path, rng, refused = SAVED / "format1-lightgbm.pickle", np.random.default_rng(0), 0
    kind, X = type(pickle.loads(path.read_bytes())), as_table(expectations(path)["rows"])
    with path.open("rb") as file:
        state = Loader(file).load().state
    texts = state["_model"]["pool"]["texts"]
    sound = texts[0]
    for _ in range(ROUNDS):
        texts[0] = with_one_word_changed(sound, rng)
        try:
            (model := object.__new__(kind)).__setstate__(state)
        except ValueError as error:
            refused += "damaged" in str(error)
        else:
            assert np.isfinite(model.predict_proba(X)).all()
    assert refused > ROUNDS / 5


def test_trees_that_pass_the_check_score_as_lightgbm_does():
    X, y, _ = draw(2000, 0.2)
    X[:, 3] = np.arange(2000) % 40 * y
    params = {"objective": "binary", "num_leaves": 6, "verbosity": -1, "num_threads": 1}
    text = lightgbm.train(
        params, lightgbm.Dataset(X, y, categorical_feature=[3]), 4
    ).model_to_string()
    rng, passed = np.random.default_rng(0), 0
    for _ in range(3 * ROUNDS):
        try:
            trees, _ = model_text.parse(with_one_word_changed(text, rng))
            trees.check(4)
        except (ValueError, LookupError, ArithmeticError):
            continue
        passed += 1
        booster = lightgbm.Booster(model_str=model_text.write([trees], list("abcd")))
        found = Forest(np.zeros(1), [Member(trees)], 4).score(X[:300])
        expected = booster.predict(X[:300], raw_score=True)
        np.testing.assert_allclose(found, expected, atol=1e-12 * np.abs(trees.value).max())
    assert ROUNDS < passed < 2.5 * ROUNDS
