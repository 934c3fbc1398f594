#!/usr/bin/env scverdict-python
"""The script of modules/check.nf."""

from scverdict.pipeline.planning import check_and_plan
from scverdict.pipeline.task import as_command

as_command(check_and_plan)()
