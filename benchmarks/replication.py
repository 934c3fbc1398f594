"""The replication suite on every public study that can serve, from cells and from sums, beside the rivals.

    python benchmarks/replication.py --splits 20 --out replication
    python benchmarks/replication.py --study liu_covid --workflow Mixed --first-split 20

SCVERDICT_SHARED names the folder of reference data. docs/replication.md defines the measures.
"""

import logging
import os
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd

from scverdict import catalog
from scverdict.benchmark.replication.measures import BASELINE, measures
from scverdict.benchmark.replication.splits import Entrant
from scverdict.core.kernel import use_threads
from scverdict.jobs.replication import baseline, has_groups, prepare_any, replicate
from scverdict.options import Options
from scverdict.run.outcome import Settings
from scverdict.run.tables import write_table

TYPES = {"cell_type": "cell_type"}
#: By name: the file, its options, and the donors a side. Paired studies count pairs.
STUDIES = {
    "liu_covid": (
        "liu_covid/study.h5ad",
        {"reference": "HC", "exclude": [f"timepoint=T{k}" for k in (1, 2, 3)]} | TYPES,
        (4, 6, 10),
    ),
    "liu_covid, all visits": (
        "liu_covid/study.h5ad",
        {"reference": "HC", "sample": "sample", "batch": "batch"} | TYPES,
        (6,),
    ),
    "schulte_covid_sums": (
        "schulte_covid_sums/pseudobulk.h5ad",
        {"reference": "mild", "sample": "sample", "cell_counts": "n_cells"} | TYPES,
        (4, 5),
    ),
    "kang_pbmc": ("kang_pbmc", {"reference": "ctrl"} | TYPES, (4,)),
    "kang_bcells": ("kang_bcells", {"reference": "ctrl"}, (4,)),
    "habermann_ipf": ("habermann_ipf/study.h5ad", {"reference": "Control"}, (4, 6)),
    "habermann_ipf, all samples": (
        "habermann_ipf/study.h5ad",
        {"reference": "Control", "min_cells": 1},
        (5,),
    ),
    "velmeshev_asd": ("velmeshev_asd", {"reference": "Control"} | TYPES, (5,)),
    "onek1k_40": ("onek1k_40/study.h5ad", TYPES, (5, 10)),
    "kang_ctrl_null": ("kang_ctrl_null", TYPES, (4,)),
}
RIVALS = ("Pseudobulk_edgeR4_Cov", "Pseudobulk_limmavoom_Cov", "Pseudobulk_DESeq2_Cov")
_OF_CELLS = ("squares", "total_squares", "detected")
_SHOWN = [
    "donors",
    "workflow",
    "calls",
    "confirmed",
    "times_edger",
    "times_edger_se",
    "same_sign",
    "null_calls",
]
_SHOWN += ["true_calls", "fdp", "fdp_per_type", "unchanged_type_calls"]


def entrants(names: tuple[str, ...], has_cells: bool, variants: bool) -> list[Entrant]:
    settings, found = Settings(), []
    for row in catalog.select(names):
        found.append(own := Entrant(row.name, row, settings))
        if row.name == catalog.DEFAULT:
            found += [replace(own, name="Mixed from sums", withheld=_OF_CELLS)] * has_cells
            found += [
                replace(
                    own, name="Mixed alone", settings=Settings(share=False), withheld=(*_OF_CELLS, "cells")
                )
            ] * variants
    return [*found, baseline(settings)]


def overall(table: pd.DataFrame) -> pd.DataFrame:
    """Means over the rows; of `times_edger` the geometric one, where edgeR has 5 confirmed genes or more."""
    edger = table["confirmed"].where(table["workflow"] == BASELINE).groupby([table["study"], table["donors"]])
    ratio = np.log(table["times_edger"].clip(lower=0.01).where(edger.transform("max") >= 5))
    summary = table.groupby("workflow", sort=False)[
        ["same_sign", "null_calls", "fdp", "fdp_per_type", "unchanged_type_calls"]
    ].mean()
    several = ratio.where(table["cell_types"] > 1)
    return summary.assign(
        times_edger=np.exp(ratio.groupby(table["workflow"]).mean()),
        with_several_types=np.exp(several.groupby(table["workflow"]).mean()),
    )


@click.command(help=__doc__)
@click.option("--study", "names", multiple=True, type=click.Choice(list(STUDIES)), help="By default, all.")
@click.option("--workflow", multiple=True, default=(catalog.DEFAULT, *RIVALS), help="Beside edgeR.")
@click.option("--variants", is_flag=True, help="Also run Mixed on bare sums, without sharing.")
@click.option("--splits", default=20)
@click.option("--first-split", default=0, help="Later splits can be kept aside while tuning.")
@click.option("--threads", default=1)
@click.option(
    "--out", type=click.Path(path_type=Path), help="A folder for replication.tsv and splits.tsv.gz."
)
def main(
    names: tuple[str, ...],
    workflow: tuple[str, ...],
    variants: bool,
    splits: int,
    first_split: int,
    threads: int,
    out: Path | None,
) -> None:
    logging.disable(logging.WARNING)
    tables, counts = [], []
    for name in names or STUDIES:
        path, given, sizes = STUDIES[name]
        options = Options.parse(
            given | {"donor": "donor", "condition": "group" if "reference" in given else None}
        )
        with use_threads(threads):
            study, comparisons = prepare_any(Path(os.environ["SCVERDICT_SHARED"]) / "data" / path, options)
            own = entrants(workflow, study.has_cells, variants)
            found = replicate(
                study, comparisons, own, sizes, range(first_split, first_split + splits), has_groups(options)
            )
        counts.append(found.assign(study=name))
        tables.append(measures(found).assign(study=name))
        click.echo(f"\n{name}\n{tables[-1][_SHOWN].round(2).to_string(index=False, na_rep='')}")
        for (entrant, reason), rows in found[found["status"] == "failed"].groupby(["workflow", "reason"]):
            click.echo(f"{entrant} crashed {len(rows)} times: {reason}")
    table = pd.concat(tables, ignore_index=True)
    click.echo(f"\nOver all studies\n{overall(table).round(3).to_string()}")
    if out:
        out.mkdir(parents=True, exist_ok=True)
        write_table(table, out / "replication.tsv")
        write_table(pd.concat(counts, ignore_index=True), out / "splits.tsv.gz")


if __name__ == "__main__":
    main()
