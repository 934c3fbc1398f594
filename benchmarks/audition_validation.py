"""Does the audition tell the truth? Run `analyze` on simulated studies, and compare.

    python benchmarks/audition_validation.py verdicts --seed 1 --plot docs/images/audition.png
    python benchmarks/audition_validation.py power --seed 1

The studies come from the simulated regimes of the suites `donors` and `nguyen2023`. A workflow's true false
discovery proportion in a regime is its mean over that regime's studies.
"""

import logging
from dataclasses import replace
from itertools import product
from pathlib import Path

import click
import numpy as np
import pandas as pd
from anndata import AnnData

import scverdict
from scverdict.benchmark.data_sets import RealData, design_of, seed_of, simulated
from scverdict.benchmark.suite import read_suite
from scverdict.catalog import all_workflows
from scverdict.score.truth import Calls, f05, fdp
from scverdict.simulate.donors import DonorSettings, simulate

VALID, INVALID = 0.06, 0.2
_CELLS = 50


def scores(genes: pd.DataFrame, study: AnnData) -> dict[str, float]:
    tested = genes[genes["pvalue"].notna()]
    calls = Calls.of(*tested[["effect", "log10_pvalue", "qvalue"]].to_numpy().T)
    truth = study.var["true_log2fc"][tested["gene"]].to_numpy()
    return {"true_fdp": fdp(calls, truth), "true_f05": f05(calls, truth)}


def audit(study: AnnData) -> pd.DataFrame:
    analysis = scverdict.analyze(AnnData(study.X, study.obs, study.var[[]]), **design_of(study), threads=1)
    actual = {name: scores(rows, study) for name, rows in analysis.results.groupby("workflow")}
    reported = {f"list_{name}": value for name, value in scores(analysis.genes, study).items()}
    return analysis.verdict.join(pd.DataFrame(actual).T, on="workflow").assign(**reported)


def summarise(table: pd.DataFrame) -> None:
    table["regime_fdp"] = table.groupby(["regime", "workflow"])["true_fdp"].transform("mean")
    chosen = table[table["chosen"]].set_index("study")
    valid, invalid = table[table["regime_fdp"] <= VALID], table[table["regime_fdp"] > INVALID]
    contenders = table[(table["regime_fdp"] <= VALID) | table["chosen"]]
    gap = contenders.groupby("study")["true_f05"].max() - chosen["list_true_f05"]
    means = table[table["true_f05"].notna()].groupby(["regime", "workflow"])[["fdp", "true_fdp"]].mean()
    click.echo(f"{len(chosen)} studies; chosen: {chosen['workflow'].value_counts().to_dict()}")
    click.echo(f"Verdicts on the chosen: {chosen['verdict'].value_counts().to_dict()}")
    click.echo(f"Mean false discovery proportion of the chosen list: {chosen['list_true_fdp'].mean():.3f}")
    click.echo(f"Its F0.5 behind the best valid workflow in hindsight: {gap.mean():.3f}")
    click.echo(f"Invalid workflows that pass: {(invalid['verdict'] == 'pass').sum()} of {len(invalid)}")
    click.echo(f"Valid workflows that fail: {(valid['verdict'] == 'fail').sum()} of {len(valid)}")
    click.echo(f"Estimated against true, per regime and workflow: r = {means.corr().iloc[0, 1]:.2f}")


def draw(table: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")
    table = table[table["true_f05"].notna()]
    aware = table["workflow"].map(lambda name: all_workflows()[name].sample_aware)
    for axes, (score, title) in zip(
        figure.subplots(1, 2), {"fdp": "false discovery proportion", "f05": "F0.5"}.items(), strict=True
    ):
        for rows, label, colour in (
            (~aware, "cells as replicates", "#D55E00"),
            (aware, "samples as replicates", "#0072B2"),
        ):
            axes.scatter(
                table[f"true_{score}"][rows],
                table[score][rows],
                8,
                colour,
                alpha=0.6,
                label=label,
                linewidths=0,
            )
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.8)
        axes.set(xlabel=f"true {title}", ylabel="the audition's estimate", xlim=(-0.02, 1), ylim=(-0.02, 1))
    figure.axes[0].legend(frameon=False)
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


@main.command()
@click.option("--seed", default=1)
def power(seed: int) -> None:
    """From 4 donors a side, predict the power of 12, at the number of cells that those 12 have."""
    errors = []
    for number, (design, donor_sd, log2fc) in enumerate(
        product(("nested", "paired"), (0.1, 0.3), (0.25, 0.5, 1.0))
    ):
        settings = DonorSettings(
            design, 4, 4, 5000, _CELLS, donor_sd=donor_sd, response_sd=donor_sd / 2, log2fc=log2fc
        )
        # One seed gives both studies the same genes.
        pilot = simulate(settings, 100 * seed + number)
        study = simulate(replace(settings, control_donors=12, case_donors=12), 100 * seed + number)
        curves = scverdict.power(pilot, **design_of(pilot)).query("donors == 12")
        cells = study.obs.groupby(["donor", "group"], observed=True).size().median()
        curve = {fold: np.interp(cells, one["cells"], one["power"]) for fold, one in curves.groupby("log2fc")}
        in_pilot = scverdict.test(pilot, **design_of(pilot)).dropna(subset="pvalue")["gene"]
        size = study.var["true_log2fc"][in_pilot].abs().loc[lambda values: values > 0]
        predicted = np.interp(size, [0, *curve], [0, *curve.values()]).mean()
        found = (
            scverdict.test(study, **design_of(study)).set_index("gene")["qvalue"][size.index] < 0.05
        ).mean()
        errors.append(predicted - found)
        click.echo(f"{design}, SD {donor_sd}, log2 FC {log2fc}: predicted {predicted:.2f}, found {found:.2f}")
    click.echo(f"Mean error {np.mean(errors):+.3f}, largest {np.abs(errors).max():.3f}")


if __name__ == "__main__":
    main()
