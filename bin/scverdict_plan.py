#!/usr/bin/env scverdict-python
"""The script of modules/plan.nf."""

from scverdict.pipeline.benchmark import plan_scenarios
from scverdict.pipeline.task import as_command

as_command(plan_scenarios)()
