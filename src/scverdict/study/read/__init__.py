"""Reading counts and their annotations from any supported format."""

from scverdict.study.read.dataset import input_files, read_counts
from scverdict.study.read.raw import RawStudy

__all__ = ["RawStudy", "input_files", "read_counts"]
