"""Find what a table does not say: its time, its repeated rows, and whether it holds counts."""

from rarebag._survey.counts import expand_counts
from rarebag._survey.survey import Findings, survey

__all__ = ["Findings", "expand_counts", "survey"]
