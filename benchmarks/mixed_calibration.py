"""Does Mixed hold its false discovery rate on simulated donors, and what does it find beside edgeR?

    python benchmarks/mixed_calibration.py donors designs splatter

Each row is the mean over `--repeats` seeded studies, read and filtered as a user's would be.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import click
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csc_array

from scverdict.arrays import Floats
from scverdict.catalog import select
from scverdict.core.kernel import use_threads
from scverdict.options import Options
from scverdict.run.execute import run_comparison
from scverdict.run.outcome import Settings
from scverdict.score.truth import Calls, null_counts, truth_scores
from scverdict.simulate import splatter
from scverdict.simulate.donors import DonorSettings, simulate
from scverdict.simulate.thinning import keep_for, thin
from scverdict.study.prepare import prepare

RIVAL = "Pseudobulk_edgeR_Cov"
TWO_GROUPS = {"condition": "group", "reference": "control", "donor": "donor"}


@dataclass(frozen=True)
class Trial:
    """A study whose `var["true_log2fc"]` is the truth of its first contrast under `options`."""

    adata: AnnData
    options: dict[str, Any]


Kind = Callable[[int], Trial]


def from_donors(settings: DonorSettings, seed: int) -> Trial:
    return Trial(simulate(settings, seed), TWO_GROUPS | ({"batch": "batch"} if settings.batches > 1 else {}))


def donor_kinds(genes: int = 2000) -> dict[str, Kind]:
    changes: dict[str, dict[str, Any]] = {
        **{f"{n} v {n}": {"control_donors": n, "case_donors": n} for n in (3, 4, 8)},
        "20 v 20": {"control_donors": 20, "case_donors": 20, "cells": 40, "log2fc": 0.6},
        "3 v 3, variable donors": {
            "control_donors": 3,
            "case_donors": 3,
            "donor_sd": 0.35,
            "response_sd": 0.25,
        },
        "unequal cells": {"cells_sd": 1.2},
        "a fifth of the cells in cases": {"abundance_ratio": 0.2, "cells": 150},
        "12 v 4, cases vary 2.5x": {"control_donors": 12, "case_donors": 4, "case_sd_ratio": 2.5},
        "4 v 12, cases vary 2.5x": {"control_donors": 4, "case_donors": 12, "case_sd_ratio": 2.5},
        "an outlying donor": {"outlier_sd_ratio": 4},
        "3 v 3, an outlying donor": {"control_donors": 3, "case_donors": 3, "outlier_sd_ratio": 4},
        "10% up": {"up_share": 1},
        "30% up": {"de_share": 0.3, "up_share": 1},
        "30% down, small changes": {"de_share": 0.3, "up_share": 0, "log2fc": 0.6},
        "five genes take half": {"composition_shift": 0.5},
        "6 v 6 in 3 batches": {"control_donors": 6, "case_donors": 6, "batches": 3},
    }
    return {
        f"{design}, {name}": partial(from_donors, DonorSettings(design, genes=genes, **change))
        for design in ("nested", "paired")
        for name, change in changes.items()
    }


def spike(adata: AnnData, terms: list[Floats], rng: np.random.Generator) -> AnnData:
    """Thin so that each per-cell term changes its own tenth of the genes; the truth is the last term's."""
    shape = (len(terms), adata.n_vars)
    log2fc = (rng.random(shape) < 0.1) * rng.choice([-1, 1], shape) * rng.uniform(0.6, 1.6, shape)
    rows, group = np.unique(np.column_stack(terms).astype(float), axis=0, return_inverse=True)
    counts = thin(csc_array(adata.X), group, keep_for(rows @ log2fc), rng)
    return AnnData(counts, adata.obs, adata.var.assign(true_log2fc=log2fc[-1]))


def from_design(name: str, genes: int, seed: int) -> Trial:
    """Donors that differ by chance alone, labelled and thinned into a design."""
    rng = np.random.default_rng(seed)
    settings = DonorSettings("nested", 6, 6, genes=genes, de_share=0, depth=1.2, cells=80)
    if name in ("interaction", "partly paired"):
        settings = replace(settings, design="paired", control_donors=8, case_donors=8)
    adata = simulate(settings, seed)
    obs = adata.obs
    donor, is_case = obs["donor"].cat.codes.to_numpy(), (obs["group"] == "case").to_numpy()
    if name == "three conditions":
        obs["group"] = np.array(["control", "case", "other"])[donor % 3]
        options = {"condition": "group", "contrast": [("case", "control")], "donor": "donor"}
        return Trial(spike(adata, [donor % 3 == 2, donor % 3 == 1], rng), options)
    if name == "numeric condition":
        obs["dose"] = rng.uniform(0, 1.5, donor.max() + 1)[donor]
        return Trial(spike(adata, [obs["dose"]], rng), {"condition": "dose", "donor": "donor"})
    if name == "covariates":
        obs["age"] = rng.uniform(0, 1, donor.max() + 1)[donor] + 0.3 * is_case
        obs["sex"] = np.where(donor % 4 == 0, "f", "m")
        terms = [obs["age"], obs["sex"] == "f", is_case]
        return Trial(spike(adata, terms, rng), TWO_GROUPS | {"covariate": ["age", "sex"]})
    if name == "interaction":
        obs["genotype"] = np.where(donor % 2, "b", "a")
        terms = [donor % 2, is_case, is_case * (donor % 2)]
        return Trial(spike(adata, terms, rng), TWO_GROUPS | {"interaction": "genotype"})
    if name == "partly paired":
        seen = np.where(is_case, donor >= 2, donor < 6)
        return Trial(spike(adata, [is_case], rng)[seen].copy(), TWO_GROUPS)
    if name == "repeated samples":
        sample = 3 * donor + rng.integers(1 + donor % 3)
        obs["sample"] = sample.astype(str)
        noise = rng.normal(0, 0.2, (sample.max() + 1, genes))
        adata.X = thin(csc_array(adata.X), sample, keep_for(noise), rng)
        return Trial(spike(adata, [is_case], rng), TWO_GROUPS | {"sample": "sample"})
    if name == "cases at a third of the depth":
        adata.X = thin(csc_array(adata.X), is_case.astype(int), np.outer([1, 1 / 3], np.ones(genes)), rng)
        return Trial(spike(adata, [is_case], rng), TWO_GROUPS)
    obs["group"] = np.where(rng.random(adata.n_obs) < 0.3, "case", "control")
    options = {"condition": "group", "reference": "control", "cells_are_replicates": True}
    return Trial(spike(adata, [obs["group"] == "case"], rng), options)


def design_kinds(genes: int = 2000) -> dict[str, Kind]:
    names = (
        *("three conditions", "numeric condition", "covariates", "interaction", "partly paired"),
        *("repeated samples", "cases at a third of the depth", "cells as replicates"),
    )
    return {name: partial(from_design, name, genes) for name in names}


def from_splatter(settings: splatter.SplatterSettings, seed: int) -> Trial:
    options = {"condition": "group", "reference": "control", "batch": "batch"}
    return Trial(splatter.simulate(settings, seed), options)


def splatter_kinds() -> dict[str, Kind]:
    shallow = {"library_scale": 0.5, "dropout_midpoint": None}
    changes: dict[str, dict[str, Any]] = {
        "depth 77": {},
        "depth 77, small batch effect": {"batch_effect": 0.04},
        "seven batches": {
            "batch_cells": (100, 150, 200, 300, 400, 500, 750),
            "batch_effect": 0.2,
            "de_effect": 0.15,
        },
        "depth 4": {"batch_cells": (500, 500), "de_effect": 0.15, "library_location": 8.2, **shallow},
        "40% zeros": {"dropout_midpoint": 0.01},
    }
    return {
        name: partial(from_splatter, splatter.SplatterSettings(**change)) for name, change in changes.items()
    }


def score(trial: Trial, workflows: Iterable[str]) -> list[dict[str, Any]]:
    comparison = prepare(trial.adata, Options.parse(trial.options))[1][0]
    truth = trial.adata.var["true_log2fc"].to_numpy()
    rows = []
    for outcome in run_comparison(comparison, select(workflows), Settings()):
        estimates = outcome.estimates
        if outcome.status == "skipped" and outcome.workflow.name != "Mixed":
            continue
        assert estimates is not None, outcome.reason
        # A gene that a workflow leaves out is one that it missed.
        columns = np.full((3, len(truth)), np.nan)
        tested = Calls.of(estimates.effect, estimates.log10_pvalue, estimates.qvalue)
        columns[:, outcome.gene_rows] = tested.effect, tested.log10_pvalue, tested.qvalue
        calls = Calls.of(*columns)
        row = {"workflow": outcome.workflow.name} | truth_scores(calls, truth) | null_counts(calls, truth)
        if estimates.interval is not None:
            true = truth[outcome.gene_rows]
            covered = (estimates.interval[:, 0] <= true) & (true <= estimates.interval[:, 1])
            row |= {
                "coverage": covered.mean(),
                "coverage_de": covered[true != 0].mean() if true.any() else np.nan,
            }
        rows.append(row)
    return rows


def measure(kinds: dict[str, Kind], seeds: Iterable[int], workflows: Iterable[str]) -> pd.DataFrame:
    """One row per kind, seed and workflow."""
    # Each kind has seeds of its own, or all would share their luck.
    return pd.DataFrame(
        {"kind": name, **row}
        for number, (name, kind) in enumerate(kinds.items())
        for seed in seeds
        for row in score(kind(seed + 10_000 * number), workflows)
    )


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    ours, rival = (rows[rows["workflow"] == name].groupby("kind", sort=False) for name in ("Mixed", RIVAL))
    table = ours[
        ["fdp", "f05", "paupr", "coverage", "coverage_de", "false_positive_pct", "false_discoveries"]
    ].mean()
    table.insert(1, "fdp_se", ours["fdp"].sem())
    table = table.join(rival[["fdp", "f05", "paupr", "false_discoveries"]].mean().add_prefix("edgeR_"))
    table.loc["mean"] = table.mean()
    return table


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, required=True, type=click.Choice(["donors", "designs", "splatter"]))
@click.option("--repeats", default=20, show_default=True)
@click.option("--seed", default=1000, show_default=True, help="The first seed.")
def main(parts: tuple[str, ...], repeats: int, seed: int) -> None:
    makers = {"donors": donor_kinds, "designs": design_kinds, "splatter": splatter_kinds}
    for part in parts:
        with use_threads(1):
            rows = measure(makers[part](), range(seed, seed + repeats), ["Mixed", RIVAL])
        click.echo(f"{summarise(rows).to_string(float_format='{:.3f}'.format)}\n")


if __name__ == "__main__":
    main()
