"""`scverdict benchmark`."""

from pathlib import Path
from typing import Any

import click

from scverdict.cli.parameters import named_options, outdir_option
from scverdict.cli.running import FAILED
from scverdict.errors import InputError
from scverdict.options import Options, flag
from scverdict.recipes import RECIPES

#: The options that select the cells of --data and give their design.
DATA_OPTIONS = (
    *("condition", "reference", "donor", "batch", "cells_are_replicates"),
    *("metadata", "layer", "estimated_counts", "subset", "exclude", "max_mito"),
)
#: Those that only the replication suite takes, and those that it does not.
_FOR_REPLICATION = (
    *("cell_type", "sample", "formula", "hypothesis", "cell_counts", "min_cells"),
    *("fdr", "min_log2fc", "no_sharing", "reference_genes"),
)
_NOT_FOR_REPLICATION = ("regime", "known_genes", "gene_sets", "bulk")
_SPLITS = {"quick": 10, "full": 40}
_SHOWN = ["contrast", "donors", "workflow", "confirmed", "times_edger", "same_sign", "null_calls", "fdp"]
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
@named_options(*_FOR_REPLICATION)
@click.option(
    "--donors",
    multiple=True,
    type=click.IntRange(2),
    help="For replication: donors a side; by default 4, 6 and 10, where the study has them. Repeatable.",
)
@click.option("--splits", type=click.IntRange(2), help="For replication: by default 10, or 40 at full size.")
@outdir_option
def command(suite: str, outdir: Path, **given: Any) -> None:
    """Score workflows on SUITE, where the truth is known.

    SUITE is nguyen2023, li2023, donors, or a YAML file of scenarios; luad, covid19, pancreas and mca are for
    the real studies of Nguyen 2023. A second run into the same folder computes only what is new.

    The suite replication divides the donors of the study in --data, and judges workflows on its real effects.
    """
    others = _NOT_FOR_REPLICATION if suite == "replication" else (*_FOR_REPLICATION, "donors", "splits")
    for name in others:
        if given.pop(name):
            raise InputError(f"The suite {suite} takes no {flag(name)}.")
    if suite == "replication":
        _replication(outdir, **given)
        return

    from scverdict.benchmark.job import run_benchmark

    benchmark = run_benchmark(suite, outdir, **given)
    click.echo(f"Report: {outdir / 'report.html'}")
    if benchmark.failed:
        raise SystemExit(FAILED)


def _replication(
    outdir: Path, data: str | None, size: str, donors: tuple[int, ...], splits: int | None, **given: Any
) -> None:
    if data is None:
        raise InputError("The replication suite needs a real study: give --data.")
    options = Options.parse(given)

    from scverdict.jobs.replication import run_replication

    table, failed = run_replication(
        data, options, outdir, tuple(dict.fromkeys(donors)), splits or _SPLITS[size]
    )
    click.echo(table[_SHOWN].round(2).to_string(index=False, na_rep=""))
    click.echo(f"Table, with standard errors: {outdir / 'replication.tsv'}")
    if failed:
        raise SystemExit(FAILED)
