#!/usr/bin/env scverdict-python
"""The script of modules/correct.nf."""

from scverdict.pipeline.steps import compute_shared
from scverdict.pipeline.task import as_command

as_command(compute_shared)()
