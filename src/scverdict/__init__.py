"""Differential expression in single-cell RNA-seq across batches and donors."""

from scverdict.api import analyze, check, load, meta, power, test
from scverdict.errors import InputError

__all__ = ["InputError", "analyze", "check", "load", "meta", "power", "test"]
