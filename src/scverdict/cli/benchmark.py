"""`scverdict benchmark`."""

from pathlib import Path
from typing import Any

import click

from scverdict.cli.parameters import named_options, outdir_option
from scverdict.cli.running import FAILED
from scverdict.recipes import RECIPES

#: The options that select the cells of --data and give their design.
DATA_OPTIONS = (
    *("condition", "reference", "donor", "batch", "cells_are_replicates"),
    *("metadata", "layer", "estimated_counts", "subset", "exclude", "max_mito"),
)
data_option = click.option(
    "--data", metavar="PATH", help="The real study, or the folder of downloads, that some regimes start from."
)


@click.command("benchmark")
@click.argument("suite")
@click.option(
    "--size",
    type=click.Choice(["quick", "full"]),
    default="quick",
    show_default=True,
    help="A few small scenarios, or all of them at the papers' sizes.",
)
@click.option(
    "--regime",
    multiple=True,
    metavar="NAME",
    help="Run only these regimes or scenarios; * matches any text. Repeatable.",
)
@click.option(
    "--workflow", multiple=True, metavar="NAME", help="Run this, or all, instead of the suite's. Repeatable."
)
@click.option("--recipe", metavar="|".join(RECIPES), help="Use this recipe instead of the suite's.")
@named_options("engine", "seed", "threads")
@data_option
@named_options(*DATA_OPTIONS, "contrast", "covariate", "known_genes", "gene_sets", "bulk")
@outdir_option
def command(suite: str, outdir: Path, **given: Any) -> None:
    """Score workflows on SUITE, where the truth is known.

    SUITE is nguyen2023, li2023, donors, or a YAML file of scenarios; luad, covid19, pancreas and mca are for
    the real studies of Nguyen 2023. A second run into the same folder computes only what is new.
    """
    from scverdict.jobs.benchmarking import run_benchmark

    benchmark = run_benchmark(suite, outdir, **given)
    click.echo(f"Report: {outdir / 'report.html'}")
    if benchmark.failed:
        raise SystemExit(FAILED)
