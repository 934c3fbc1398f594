#!/usr/bin/env scverdict-python
"""The script of modules/test.nf."""

from scverdict.pipeline.steps import finish_workflows
from scverdict.pipeline.task import as_command

as_command(finish_workflows)()
