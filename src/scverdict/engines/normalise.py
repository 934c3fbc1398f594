"""Normalisation by edgeR."""

from scverdict.core.observations import LogScale, Observations
from scverdict.engines.session import call
from scverdict.stats.normalise import LOG2


def log_cpm(observations: Observations) -> LogScale:
    """log2(1 + count / prior count), which is edgeR's log counts per million less a constant."""
    return LogScale(1 / call("prior_counts", observations.seed, counts=observations.counts)["added"], LOG2)
