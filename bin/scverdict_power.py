#!/usr/bin/env scverdict-python
"""The script of modules/power.nf."""

from scverdict.pipeline.reports import report_power
from scverdict.pipeline.task import as_command

as_command(report_power)()
