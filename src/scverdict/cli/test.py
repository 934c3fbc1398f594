"""`scverdict test`."""

from pathlib import Path
from typing import Any

import click

from scverdict.cli.parameters import ABOUT_DATA, outdir_option, study_options
from scverdict.cli.running import FAILED
from scverdict.options import Options


@click.command("test", epilog=ABOUT_DATA)
@study_options("study", "test")
@outdir_option
def command(data: str, outdir: Path, **given: Any) -> None:
    """Run workflows (by default Mixed) on DATA, with no audition."""
    options = Options.parse(given)

    from scverdict.jobs.testing import FILES, run_test, write_test
    from scverdict.run.outputs import check_folder, output_folder
    from scverdict.run.provenance import checksums_under_way, files_read

    check_folder(outdir, FILES, *files_read(data, options))
    inputs = checksums_under_way(data, options)
    results = run_test(data, options)
    with output_folder(outdir) as scratch:
        write_test(results, options, inputs.result(), scratch)
    click.echo(f"Results: {outdir / FILES[0]}")
    if results.failed:
        raise SystemExit(FAILED)
