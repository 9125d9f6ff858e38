import json
import pickle

import pytest
from saved.make_transformers import SAVED, new_values

from rarebag._saving import FORMAT_VERSION


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", sorted(SAVED.glob("*.pickle")), ids=lambda path: path.stem)
def test_transformers_saved_in_every_format_give_the_same(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    result = new_values(pickle.loads(path.read_bytes()), expected["rows"])
    assert result == [pytest.approx(row) for row in expected["result"]]


def test_the_current_format_has_its_saved_transformers():
    assert len(list(SAVED.glob(f"format{FORMAT_VERSION}-*.pickle"))) == 2
