from functools import partial

import pytest
from truth import BACKENDS

from rarebag import BalancedBaggingCorrected


@pytest.fixture(params=BACKENDS)
def make(request):
    """Make a seeded ensemble, once for each backend."""
    return partial(BalancedBaggingCorrected, request.param, random_state=0, n_jobs=1)
