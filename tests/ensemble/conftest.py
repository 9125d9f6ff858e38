import subprocess
import sys
import textwrap
from functools import partial

import pytest
from truth import BACKENDS

from rarebag import BalancedBaggingCorrected


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def make(backend):
    """Make a seeded ensemble, once for each backend."""
    return partial(BalancedBaggingCorrected, backend, random_state=0, n_jobs=1)


@pytest.fixture
def run_script():
    """Run code in a new interpreter, where a crash or a hang fails one test alone."""

    def run(code):
        command = [sys.executable, "-c", textwrap.dedent(code)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=180)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
