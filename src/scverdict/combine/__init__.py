"""Meta-analysis of per-batch fits."""
