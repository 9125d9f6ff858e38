"""One cheap model, whose ranking decides which majority rows are hard."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from rarebag._data import Block
from rarebag._learners import Job, Learner, Offset, Pool
from rarebag._plan import evenly_thinned
from rarebag._prior import prior_offset
from rarebag._runtime import RowStore

_MOST_EVENTS, _ROWS_PER_EVENT, _FEWEST_ROWS = 2_000, 5, 2_000
# The signal is measured on the pilot's own rows. With shuffled labels it is about this over the
# number of events: the pilot has 225 leaves, and each fits a little of the noise.
_OPTIMISM = 170


def fit_pilot(learner: Learner, sample: Any, rng: np.random.Generator) -> tuple[Pool, float]:
    """Return the pilot, and the log of how much riskier it finds an event than an average row."""
    task = learner.task
    n_events = min(task.n_events, _MOST_EVENTS)
    n_others = max(_ROWS_PER_EVENT * n_events, _FEWEST_ROWS)
    train = evenly_thinned(sample, events=n_events, others=n_others)
    y, weight = train.y, train.weight
    for side in (y, ~y):  # learning from the natural rate is slow to start
        weight[side] *= task.unit / weight[side].mean()
    job = Job(index=0, seed=int(rng.integers(2**30)), reweighted=True)
    pilot = learner.pilot(train, job, np.array([prior_offset(y.mean(), task.rate)]))
    scores = pilot.score(train.X)
    usual = logsumexp(scores[~y], b=weight[~y] / weight[~y].sum())
    return pilot, float(scores[y].mean() - usual - _OPTIMISM / n_events)


def rank_rows(pilot: Pool | None, offset: Offset | None, store: RowStore) -> NDArray | None:
    """Return the pilot's log-odds for every row, if there is a pilot."""
    return None if pilot is None else np.concatenate(store.scan(partial(_score, pilot, offset)))


def _score(pilot: Pool, offset: Offset | None, block: Block) -> NDArray:
    scores = pilot.score(block)
    return (scores if offset is None else scores + offset(block)).astype(np.float32)
