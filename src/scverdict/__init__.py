"""Differential expression in single-cell RNA-seq across batches and donors."""

from scverdict.api import analyze, check, test
from scverdict.errors import InputError

__all__ = ["InputError", "analyze", "check", "test"]
