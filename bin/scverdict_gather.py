#!/usr/bin/env scverdict-python
"""The script of modules/gather.nf."""

from scverdict.pipeline.benchmark import report_benchmark
from scverdict.pipeline.task import as_command

as_command(report_benchmark)()
