"""Does the audition tell the truth?

    python benchmarks/audition_validation.py verdicts --seed 1 --plot docs/images/audition.png
    python benchmarks/audition_validation.py bursts
    python benchmarks/audition_validation.py passes
    python benchmarks/audition_validation.py power --seed 1

`verdicts` runs `analyze` on the simulated regimes of the suites `donors` and `nguyen2023`. A workflow's true
false discovery proportion in a regime is its mean over that regime's studies. The other commands need the
reference data, whose folder SCVERDICT_SHARED names.
"""

import logging
import os
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from anndata import AnnData, read_h5ad
from replication import STUDIES
from scipy.sparse import csc_array

import scverdict
from scverdict.benchmark.data_sets import RealData, design_of, seed_of, simulated
from scverdict.benchmark.suite import read_suite
from scverdict.catalog import DEFAULT, Step, Workflow, all_workflows
from scverdict.core.kernel import use_threads
from scverdict.core.observations import Observations
from scverdict.de.estimates import Estimates
from scverdict.jobs.replication import prepare_any
from scverdict.options import Options
from scverdict.recipes import Recipe
from scverdict.run.outcome import Settings
from scverdict.score.truth import Calls, fdp
from scverdict.simulate.donors import DonorSettings, simulate
from scverdict.simulate.thinning import thin
from scverdict.study.outlining import outlined
from scverdict.study.study import Study
from scverdict.verdict.audition import audition
from scverdict.verdict.excerpts import Excerpts
from scverdict.verdict.halves import Donors

VALID, INVALID = 0.06, 0.2
_CELLS = 50
#: The chance of a burst. Some of its calls are right by luck, which leaves a mean FDP of 0.2.
_BURSTS = 0.22
#: Donors a side.
_SIZES = {
    "liu_covid": (5, 10),
    "schulte_covid_sums": (6,),
    "kang_pbmc": (5, 8),
    "habermann_ipf": (7,),
    "velmeshev_asd": (5, 10),
    "onek1k_40": (5, 10),
}


def scores(genes: pd.DataFrame, study: AnnData) -> dict[str, float]:
    tested = genes[genes["pvalue"].notna()]
    calls = Calls.of(*tested[["effect", "log10_pvalue", "qvalue"]].to_numpy().T)
    truth = study.var["true_log2fc"][tested["gene"]].to_numpy()
    return {"true_fdp": fdp(calls, truth), "has_changes": truth.any()}


def audit(study: AnnData) -> pd.DataFrame:
    analysis = scverdict.analyze(AnnData(study.X, study.obs, study.var[[]]), **design_of(study), threads=1)
    actual = {name: scores(rows, study) for name, rows in analysis.results.groupby("workflow")}
    reported = {f"list_{name}": value for name, value in scores(analysis.genes, study).items()}
    return analysis.verdict.join(pd.DataFrame(actual).T, on="workflow").assign(**reported)


def summarise(table: pd.DataFrame) -> None:
    table["regime_fdp"] = table.groupby(["regime", "workflow"])["true_fdp"].transform("mean")
    chosen = table[table["chosen"]].set_index("study")
    valid, invalid = table[table["regime_fdp"] <= VALID], table[table["regime_fdp"] > INVALID]
    means = table[table["has_changes"].eq(True)].groupby(["regime", "workflow"])[["fdp", "true_fdp"]].mean()
    click.echo(f"{len(chosen)} studies; chosen: {chosen['workflow'].value_counts().to_dict()}")
    click.echo(f"Verdicts on the chosen: {chosen['verdict'].value_counts().to_dict()}")
    click.echo(f"Mean false discovery proportion of the chosen list: {chosen['list_true_fdp'].mean():.3f}")
    click.echo(f"Invalid workflows that pass: {(invalid['verdict'] == 'pass').sum()} of {len(invalid)}")
    click.echo(f"Valid workflows that fail: {(valid['verdict'] == 'fail').sum()} of {len(valid)}")
    click.echo(f"Estimated against true, per regime and workflow: r = {means.corr().iloc[0, 1]:.2f}")


def draw(table: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.5, 4), layout="constrained")
    axes, table = figure.subplots(), table[table["has_changes"].eq(True)]
    aware = table["workflow"].map(lambda name: all_workflows()[name].sample_aware)
    for rows, unit, colour in ((table[~aware], "cells", "#D55E00"), (table[aware], "samples", "#0072B2")):
        axes.scatter(
            rows["true_fdp"], rows["fdp"], 8, colour, alpha=0.6, label=f"{unit} as replicates", linewidths=0
        )
    axes.axline((0, 0), slope=1, color="grey", linewidth=0.8)
    axes.set(
        xlabel="true false discovery proportion",
        ylabel="the audition's estimate",
        xlim=(-0.02, 1),
        ylim=(-0.02, 1),
    )
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


@click.group(help=__doc__)
def main() -> None:
    logging.disable(logging.WARNING)


@main.command()
@click.option("--seed", default=1)
@click.option("--donor-studies", default=5, help="Per regime of `donors`.")
@click.option("--paper-studies", default=1, help="Per regime of `nguyen2023`.")
@click.option("--table", "saved", type=click.Path(path_type=Path), help="Write every study's figures here.")
@click.option("--plot", type=click.Path(path_type=Path))
def verdicts(
    seed: int, donor_studies: int, paper_studies: int, saved: Path | None, plot: Path | None
) -> None:
    tables = []
    for suite, repeats in (("donors", donor_studies), ("nguyen2023", paper_studies)):
        regimes = {one.regime: one for one in read_suite(suite).scenarios if not one.needs_data}
        for (regime, scenario), repeat in product(regimes.items(), range(repeats)):
            study = simulated(scenario, seed_of(scenario, repeat, seed), "native", RealData())
            tables.append(audit(study).assign(regime=regime, study=len(tables)))
            if saved:
                pd.concat(tables).to_csv(saved, sep="\t", index=False)
    table = pd.concat(tables, ignore_index=True)
    summarise(table)
    if plot:
        draw(table, plot)


def bursty(observations: Observations, recipe: Recipe) -> Estimates:
    """It calls nothing, and now and then every gene with a random sign: the hardest case for a bound."""
    rng = np.random.default_rng(zlib.crc32(observations.counts.data))
    n_genes = observations.counts.shape[1]
    return Estimates(rng.normal(size=n_genes), "log2fc", np.full(n_genes, -9.0 * (rng.random() < _BURSTS)))


def real_study(name: str, **given: Any) -> Study:
    path, own, _ = STUDIES[name]
    options = own | {"donor": "donor", "condition": "group" if "reference" in own else None}
    return prepare_any(Path(os.environ["SCVERDICT_SHARED"]) / "data" / path, Options.parse(options | given))[
        0
    ]


def judged(study: Study, workflow: Workflow) -> list[tuple[str, float, int]]:
    """Per comparison that has the donors: the verdict, and the mean and number of its trials."""
    with use_threads(1):
        hearings = [
            one for one in audition(study, None, [workflow], Settings()).hearings if not one.obstacles
        ]
    found = [
        one.cards[workflow.name].judge_in(index, one.overall[workflow.name])
        for one in hearings
        for index in one.outlines
    ]
    return [(one.verdict, one.evidence.mean, one.evidence.trials) for one in found]


@main.command()
@click.option("--auditions", default=200)
def bursts(auditions: int) -> None:
    """How often a workflow passes whose mean false discovery proportion is 0.2, all from bursts."""
    study, workflow = (
        real_study("habermann_ipf"),
        Workflow("bursty", Step("bursty", "__main__:bursty"), "sums"),
    )
    rows = [row for seed in range(auditions) for row in judged(replace(study, seed=seed), workflow)]
    table = pd.DataFrame(rows, columns=["verdict", "fdp", "trials"])
    click.echo(f"Mean FDP over all trials: {np.average(table['fdp'], weights=table['trials']):.3f}")
    click.echo(table["verdict"].value_counts().to_string())


def of_donors(study: Study, size: int, seed: int) -> Study:
    """The study, had it only so many random donors a side."""
    excerpts = Excerpts(study)
    donors = Donors(excerpts, excerpts.groups(study.plan.questions[0]))
    kept = donors.divided(np.full(2, size), np.random.default_rng(seed))[0]
    few = replace(study, samples=study.samples.assign(cells=study.samples["cells"] * kept), seed=seed)
    return outlined(few, Options())


@main.command()
@click.option("--auditions", default=10, help="Per study and size.")
@click.option("--study", "names", multiple=True, type=click.Choice(list(_SIZES)), help="By default, all.")
def passes(auditions: int, names: tuple[str, ...]) -> None:
    """How often Mixed passes on random donors of the public studies."""
    tables = []
    for name in names or _SIZES:
        study = real_study(name)
        for size, seed in product(_SIZES[name], range(auditions)):
            rows = judged(of_donors(study, size, seed), all_workflows()[DEFAULT])
            table = pd.DataFrame(rows, columns=["verdict", "fdp", "trials"])
            shares = {
                verdict: (table["verdict"] == verdict).mean() for verdict in ("pass", "undetermined", "fail")
            }
            tables.append({"study": name, "donors": size, **shares, **table[["fdp", "trials"]].mean()})
    table = pd.DataFrame(tables)
    click.echo(table.groupby(["study", "donors"], sort=False).mean().round(3).to_string())
    click.echo(f"{len(table)} auditions: {table[['pass', 'undetermined', 'fail']].mean().round(3).to_dict()}")


def simulated_pairs(seed: int) -> Iterator[tuple[str, AnnData, AnnData]]:
    """A pilot of 4 donors a side, and a study of 12 with the same genes."""
    for number, (design, donor_sd, log2fc) in enumerate(
        product(("nested", "paired"), (0.1, 0.3), (0.25, 0.5, 1))
    ):
        settings = DonorSettings(
            design, 4, 4, 5000, _CELLS, donor_sd=donor_sd, response_sd=donor_sd / 2, log2fc=log2fc
        )
        sizes = settings, replace(settings, control_donors=12, case_donors=12)
        pilot, study = (simulate(one, 100 * seed + number) for one in sizes)
        yield f"{design}, SD {donor_sd}, log2 FC {log2fc}", pilot, study


def real_pairs(seed: int) -> Iterator[tuple[str, AnnData, AnnData]]:
    """Healthy donors dealt to a pilot of 4 a side, and to a study of 12 with a tenth of the genes thinned."""
    whole, rng = (
        read_h5ad(Path(os.environ["SCVERDICT_SHARED"]) / "data/onek1k_40/study.h5ad"),
        np.random.default_rng(seed),
    )
    for cell_type, log2fc in product(("cd4nc", "monoc"), (0.5, 1.0, 1.5)):
        cells = whole[whole.obs["cell_type"] == cell_type]
        sizes = cells.obs["donor"].value_counts()
        place = pd.Index(rng.permutation(sizes.index[sizes >= 10])).get_indexer(cells.obs["donor"])
        obs = cells.obs[["donor"]].assign(group=np.where(place % 2, "case", "control"))
        truth = rng.choice([0, log2fc, -log2fc], cells.n_vars, p=[0.9, 0.05, 0.05])
        # Thinning can only take away, so the controls lose enough of every gene to let some rise.
        keep = 2.0 ** (np.outer([0, 1], truth) - log2fc)
        counts = thin(csc_array(cells.X), place % 2, keep, rng)
        var = cells.var[[]].assign(true_log2fc=truth)
        pilot = AnnData(thin(csc_array(cells.X), 0 * place, keep[:1], rng).tocsr(), obs, var)[
            (place >= 0) & (place < 8)
        ].copy()
        study = AnnData(counts.tocsr(), obs, var)[place >= max(place.max() - 23, 0)].copy()
        yield f"OneK1K {cell_type}, log2 FC {log2fc}", pilot, study


@main.command()
@click.option("--seed", default=1)
def power(seed: int) -> None:
    """From 4 donors a side, predict the power of 12, at the number of cells that those 12 have."""
    options = {"condition": "group", "reference": "control", "donor": "donor", "threads": 1}
    for pairs in (simulated_pairs, real_pairs):
        errors = []
        for name, pilot, study in pairs(seed):
            curves = scverdict.power(pilot, **options).query("donors == 12")
            cells = study.obs.groupby(["donor", "group"], observed=True).size().mean()
            curve = {
                fold: np.interp(cells, one["cells"], one["power"]) for fold, one in curves.groupby("log2fc")
            }
            in_pilot = scverdict.test(pilot, **options).dropna(subset="pvalue")["gene"]
            size = study.var["true_log2fc"][in_pilot].abs().loc[lambda values: values > 0]
            predicted = np.interp(size, [0, *curve], [0, *curve.values()]).mean()
            found = (scverdict.test(study, **options).set_index("gene")["qvalue"][size.index] < 0.05).mean()
            errors.append(predicted - found)
            click.echo(f"{name}: predicted {predicted:.2f}, found {found:.2f}")
        click.echo(f"Mean error {np.mean(errors):+.3f}, largest {np.abs(errors).max():.3f}")


if __name__ == "__main__":
    main()
