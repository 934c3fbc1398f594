"""`scverdict meta`."""

from pathlib import Path
from typing import Any

import click

from scverdict.cli.parameters import named_options, outdir_option
from scverdict.options import Options


@click.command("meta")
@click.argument("runs", nargs=-1, required=True, type=click.Path(path_type=Path))
@named_options("fdr")
@outdir_option
def command(runs: tuple[Path, ...], outdir: Path, **given: Any) -> None:
    """Combine cohorts. RUNS are output folders of analyze or test, with no donors in common."""
    fdr = Options.parse(given).fdr

    from scverdict.jobs.meta import FILES, run_meta
    from scverdict.run.outputs import check_folder, output_folder

    check_folder(outdir, FILES, *(run / "run.json" for run in runs))
    result = run_meta(runs, fdr)
    with output_folder(outdir) as scratch:
        result.write(scratch)
    click.echo(f"Report: {outdir / 'report.html'}")
