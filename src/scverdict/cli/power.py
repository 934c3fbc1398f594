"""`scverdict power`."""

from pathlib import Path
from typing import Any

import click

from scverdict.cli.parameters import named_options, outdir_option, study_options
from scverdict.options import Options


@click.command("power")
@study_options("study")
@named_options("threads")
@outdir_option
def command(data: str, outdir: Path, **given: Any) -> None:
    """From pilot DATA: the donors and cells needed to find an effect."""
    options = Options.parse(given)

    from scverdict.jobs.planning import FILES, run_power, write_power
    from scverdict.run.outputs import check_folder, output_folder
    from scverdict.run.provenance import input_checksums

    check_folder(outdir, FILES, data)
    study, table = run_power(data, options)
    with output_folder(outdir) as scratch:
        write_power(study, table, options, input_checksums(data, options), scratch)
    click.echo(f"Report: {outdir / 'report.html'}")
