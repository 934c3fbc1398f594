#!/usr/bin/env scverdict-python
"""The script of modules/report.nf."""

from scverdict.pipeline.reports import report_analysis
from scverdict.pipeline.task import as_command

as_command(report_analysis)()
