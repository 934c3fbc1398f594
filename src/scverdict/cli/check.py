"""`scverdict check`."""

from typing import Any

import click

from scverdict import api
from scverdict.cli.parameters import ABOUT_DATA, study_options
from scverdict.options import STAGES


@click.command("check", epilog=ABOUT_DATA)
@study_options(*STAGES)
@click.option("-o", "--outdir", hidden=True, expose_value=False)  # so that analyze's arguments all work
def command(data: str, **given: Any) -> None:
    """Show what would be read, fitted, dropped and skipped."""
    click.echo(api.check(data, **given))
