"""`scverdict power`."""

from pathlib import Path
from typing import Any

import click

from scverdict.cli.parameters import ABOUT_DATA, named_options, outdir_option, study_options
from scverdict.options import Options


@click.command("power", epilog=ABOUT_DATA)
@study_options("study", "power")
@named_options("fdr", "min_log2fc", "threads")
@outdir_option
def command(data: str, outdir: Path, **given: Any) -> None:
    """From pilot DATA: the donors and cells needed to find an effect."""
    options = Options.parse(given)

    from scverdict.jobs.planning import FILES, run_power, write_power
    from scverdict.run.outputs import check_folder, output_folder
    from scverdict.run.provenance import checksums_under_way, files_read

    check_folder(outdir, FILES, *files_read(data, options))
    inputs = checksums_under_way(data, options)
    study, tables = run_power(data, options)
    with output_folder(outdir) as scratch:
        write_power(study, tables, options, inputs.result(), scratch)
    click.echo(f"Report: {outdir / 'report.html'}")
