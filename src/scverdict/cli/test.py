"""`scverdict test`."""

from pathlib import Path
from typing import Any

import click

from scverdict.cli.parameters import outdir_option, study_options
from scverdict.cli.running import FAILED
from scverdict.options import Options


@click.command("test")
@study_options("study", "test")
@outdir_option
def command(data: str, outdir: Path, **given: Any) -> None:
    """Only run the named workflows (by default Mixed) on DATA."""
    options = Options.parse(given)

    from scverdict.jobs.testing import FILES, run_test, write_test
    from scverdict.run.outputs import check_folder, output_folder
    from scverdict.run.provenance import input_checksums

    check_folder(outdir, FILES, data)
    results = run_test(data, options)
    with output_folder(outdir) as scratch:
        write_test(results, options, input_checksums(data, options), scratch)
    click.echo(f"Results: {outdir / FILES[0]}")
    if results.failed:
        raise SystemExit(FAILED)
