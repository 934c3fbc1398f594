#!/usr/bin/env scverdict-python
"""The script of modules/read.nf."""

from scverdict.pipeline.files import read_counts_file
from scverdict.pipeline.task import as_command

as_command(read_counts_file)()
