#!/usr/bin/env scverdict-python
"""The script of modules/prepare.nf."""

from scverdict.pipeline.parts import prepare_parts
from scverdict.pipeline.task import as_command

as_command(prepare_parts)()
