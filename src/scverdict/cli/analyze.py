"""`scverdict analyze`."""

from pathlib import Path
from typing import Any

import click

from scverdict.cli.parameters import ABOUT_DATA, outdir_option, study_options
from scverdict.cli.running import FAILED
from scverdict.options import STAGES, Options


@click.command("analyze", epilog=ABOUT_DATA)
@study_options(*STAGES)
@outdir_option
def command(data: str, outdir: Path, **given: Any) -> None:
    """Try the workflows on DATA, choose one, and report its genes."""
    options = Options.parse(given)

    from scverdict.jobs.analysis import FILES, run_analyze
    from scverdict.run.outputs import check_folder
    from scverdict.run.provenance import files_read

    check_folder(outdir, FILES, *files_read(data, options))
    analysis = run_analyze(data, options)
    analysis.save(outdir)
    click.echo(f"{analysis}\nReport: {outdir / 'report.html'}")
    if analysis.failed:
        raise SystemExit(FAILED)
