#!/usr/bin/env scverdict-python
"""The script of modules/validate.nf."""

from scverdict.pipeline.task import as_command
from scverdict.pipeline.validation import validate

as_command(validate)()
