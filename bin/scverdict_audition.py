#!/usr/bin/env scverdict-python
"""The script of modules/audition.nf."""

from scverdict.pipeline.steps import audition_workflows
from scverdict.pipeline.task import as_command

as_command(audition_workflows)()
