#!/usr/bin/env scverdict-python
"""The script of modules/prepare.nf."""

from scverdict.pipeline.preparing import prepare_study
from scverdict.pipeline.task import as_command

as_command(prepare_study)()
