#!/usr/bin/env scverdict-python
"""The script of modules/score.nf."""

from scverdict.pipeline.benchmark import score_scenario
from scverdict.pipeline.task import as_command

as_command(score_scenario)()
