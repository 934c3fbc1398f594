"""Mixed on designs with repeated samples, beside R's voomLmFit with donor blocks: docs/evidence/designs.md.

    python benchmarks/designs.py [--seeds 20] [--cache FOLDER] [DESIGN ...]

Each design is simulated cell by cell, with variances that differ between genes. `--cache` keeps R's results.
"""

import logging
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array
from speed.__main__ import PAGE, write

from scverdict.jobs.testing import run_test
from scverdict.options import Options
from scverdict.run.results import qvalues

_SEEDS = 20
GENES, CHANGED = 1000, 100
#: The usual standard deviations, in natural logs.
DONOR_SD, SAMPLE_SD, SLOPE_SD, POOL_SD, REGION_SD = 0.25, 0.12, 0.1, 0.25, 0.5
BY_GROUP = {"condition": "group", "reference": "ctrl", "donor": "donor"}
VOOM = """
suppressMessages(library(edgeR))
given <- commandArgs(trailingOnly = TRUE)
samples <- read.csv(file.path(given[1], "samples.csv"), stringsAsFactors = TRUE)
samples$group <- relevel(samples$group, "ctrl")
design <- model.matrix(as.formula(given[2]), samples)
y <- DGEList(t(read.csv(file.path(given[1], "sums.csv"))))
y <- calcNormFactors(y[filterByExpr(y, design), , keep.lib.sizes = FALSE])
fit <- eBayes(suppressMessages(voomLmFit(y, design, block = samples$donor)))
tables <- lapply(given[-(1:2)], function(coef) {
  top <- topTable(fit, coef, number = Inf, confint = TRUE)
  data.frame(coef, gene = rownames(top), effect = top$logFC, low = top$CI.L, high = top$CI.R,
             qvalue = top$adj.P.Val)
})
write.csv(do.call(rbind, tables), file.path(given[1], "voom.csv"), row.names = FALSE)
"""


@dataclass(frozen=True)
class Design:
    samples: Callable[[np.random.Generator], list[dict[str, Any]]]
    options: dict[str, Any]
    r_formula: str
    #: R's name for the coefficient of each of our contrasts, and its true genes' typical log2 fold change.
    asked: dict[str, tuple[str, float]] = field(default_factory=lambda: {"case vs ctrl": ("groupcase", 0.8)})


def donors(ctrl: int, case: int) -> list[dict[str, Any]]:
    sizes = {"ctrl": ctrl, "case": case}
    return [{"donor": f"{group}{k}", "group": group} for group, n in sizes.items() for k in range(n)]


def regions(rng: np.random.Generator) -> list[dict[str, Any]]:
    return [
        donor | {"region": region, "yield": 0.4 if (donor["group"], region) == ("case", "B") else 1}
        for donor in donors(12, 12)
        for region in "AB"
    ]


def uneven_regions(rng: np.random.Generator) -> list[dict[str, Any]]:
    both = {"case": 0.8, "ctrl": 0.2}
    return [
        donor | {"region": region}
        for number, donor in enumerate(donors(12, 12))
        for region in ("AB" if number % 12 < 12 * both[donor["group"]] else "A")
    ]


def partly_paired(rng: np.random.Generator) -> list[dict[str, Any]]:
    return [{"donor": f"pair{k}", "group": group} for k in range(3) for group in ("ctrl", "case")] + donors(
        6, 6
    )


def visits(rng: np.random.Generator) -> list[dict[str, Any]]:
    return [donor | {"time": time} for donor in donors(12, 12) for time in range(rng.integers(1, 5))]


def pools(rng: np.random.Generator) -> list[dict[str, Any]]:
    """Each donor is in two of six pools, and the groups lean towards different ones."""
    leaning = {"ctrl": np.array([3, 3, 2, 2, 1, 1]) / 12, "case": np.array([1, 1, 2, 2, 3, 3]) / 12}
    return [
        donor | {"pool": f"pool{pool}"}
        for donor in donors(10, 10)
        for pool in rng.choice(6, 2, replace=False, p=leaning[donor["group"]])
    ]


def pools_of_one_group(rng: np.random.Generator) -> list[dict[str, Any]]:
    return [donor | {"pool": f"{donor['group']}{number % 3}"} for number, donor in enumerate(donors(12, 12))]


DESIGNS = {
    "regions": Design(regions, BY_GROUP | {"covariate": "region"}, "~ group + region"),
    "uneven regions": Design(uneven_regions, BY_GROUP | {"covariate": "region"}, "~ group + region"),
    "partly paired": Design(partly_paired, BY_GROUP, "~ group"),
    "visits": Design(
        visits,
        {"formula": "~ group * time", "donor": "donor", "reference": "ctrl"}
        | {"hypothesis": ["group", "time", "group:time"]},
        "~ group * time",
        {"group": ("groupcase", 0.8), "time": ("time", 0.3), "group:time": ("groupcase:time", 0.45)},
    ),
    "pools": Design(pools, BY_GROUP | {"sample": "sample", "batch": "pool"}, "~ group + pool"),
    "pools of one group": Design(pools_of_one_group, BY_GROUP | {"batch": "pool"}, "~ group"),
}


def simulate(samples: pd.DataFrame, change: np.ndarray, rng: np.random.Generator) -> AnnData:
    """`change` is samples × genes, in log2."""

    def effects(labels: pd.Series, usual: float) -> np.ndarray:
        codes = pd.factorize(labels)[0]
        return (usual * rng.lognormal(0, 0.4, GENES) * rng.normal(size=(codes.max() + 1, GENES)))[codes]

    samples = samples.assign(sample=[f"s{number}" for number in range(len(samples))])
    level = rng.normal(-1, 1.2, GENES) + change * np.log(2)
    level += effects(samples["donor"], DONOR_SD) + effects(samples["sample"], SAMPLE_SD)
    for column, usual in (("pool", POOL_SD), ("region", REGION_SD)):
        level += effects(samples[column], usual) if column in samples else 0
    if "time" in samples:
        level += effects(samples["donor"], SLOPE_SD) * samples[["time"]].to_numpy()
    cells = 10 + rng.poisson(rng.gamma(4, 15, len(samples)) * samples.get("yield", 1))
    sample = np.repeat(np.arange(len(samples)), cells)
    mean = np.exp(level)[sample] * rng.lognormal(0, 0.3, (len(sample), 1))
    counts = csr_array(rng.poisson(mean * rng.standard_exponential(mean.shape, np.float32)).astype(np.int32))
    genes = pd.DataFrame(index=[f"g{number}" for number in range(GENES)])
    return AnnData(counts, samples.iloc[sample].reset_index(drop=True).rename(index=str), genes)


def planted(size: float, place: int, rng: np.random.Generator) -> np.ndarray:
    truth = np.zeros(GENES)
    truth[place * CHANGED : (place + 1) * CHANGED] = (
        size * np.resize([1, -1], CHANGED) * rng.uniform(0.5, 1.5, CHANGED)
    )
    return truth


def ours(study: AnnData, **options: Any) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each contrast and workflow that has a result, with its genes."""
    for outline, outcome in run_test(study, Options.parse(options)):
        if found := outcome.estimates:
            low, high = (np.nan, np.nan) if found.interval is None else found.interval.T
            numbers = {"effect": found.effect, "low": low, "high": high, "pvalue": 10**found.log10_pvalue}
            table = pd.DataFrame(numbers | {"qvalue": qvalues(found)}, study.var_names[outcome.gene_rows])
            yield outline.contrast, outcome.workflow.name, table


def voom(study: AnnData, design: Design, folder: Path) -> pd.DataFrame:
    if not (folder / "voom.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        study.to_df().groupby(study.obs["sample"], sort=False).sum().to_csv(folder / "sums.csv", index=False)
        study.obs.drop_duplicates("sample").to_csv(folder / "samples.csv")
        names = (name for name, _ in design.asked.values())
        subprocess.run(["Rscript", "-", folder, design.r_formula, *names], input=VOOM, text=True, check=True)
    return pd.read_csv(folder / "voom.csv", index_col="gene")


def scores(table: pd.DataFrame, truth: pd.Series) -> dict[str, float]:
    """A call with the wrong sign is false."""
    truth, called = truth[table.index], table["qvalue"] < 0.05
    right = called & (truth != 0) & ~(table["effect"] * truth < 0)
    covered = (table["low"] <= truth) & (truth <= table["high"])
    return {
        "true genes": right.sum(),
        "FDP": (called & ~right).sum() / max(called.sum(), 1),
        "coverage": covered[table["low"].notna()].mean(),
    }


def repeated_samples(name: str, seed: int, cache: Path) -> Iterator[dict[str, Any]]:
    design, rng = DESIGNS[name], np.random.default_rng(seed)
    samples = pd.DataFrame(design.samples(rng))
    case, time = (samples["group"] == "case").to_numpy(), np.asarray(samples.get("time", 0))
    terms = {"groupcase": case, "time": time, "groupcase:time": case * time}
    truths = {coef: planted(size, place, rng) for place, (coef, size) in enumerate(design.asked.values())}
    study = simulate(samples, sum(np.outer(terms[coef], truth) for coef, truth in truths.items()), rng)
    peer = voom(study, design, cache / f"{name} {seed}")
    found = [
        (asked, "voomLmFit (R)", peer[peer["coef"] == coef]) for asked, (coef, _) in design.asked.items()
    ]
    for asked, test, table in [*ours(study, **design.options), *found]:
        truth = pd.Series(truths[design.asked[asked][0]], study.var_names)
        yield {"design": name, "hypothesis": asked, "test": test, **scores(table, truth)}


def time_course(seed: int) -> Iterator[dict[str, Any]]:
    """Six donors on five days. The response peaks on day 2 and is gone by day 4, so it has no slope."""
    rng = np.random.default_rng(seed)
    samples = pd.DataFrame([{"donor": f"d{donor}", "day": day} for donor in range(6) for day in range(5)])
    truth = planted(0.8, 0, rng)
    # These genes change by exactly the least size that is asked for, where that test's level is reached.
    truth[-CHANGED:] = np.resize([0.3, -0.3], CHANGED)
    study = simulate(samples, np.outer(np.array([0, 0.6, 1, 0.6, 0])[samples["day"]], truth), rng)
    workflows = ["Mixed", *(f"Pseudobulk_{test}_Cov" for test in ("edgeR", "limmavoom"))]
    for name, formula, hypothesis, least in (
        ("joint", "~ C(day)", "day", 0),
        ("spline", "~ bs(day, df=3)", "day", 0),
        ("day 2 - day 0", "~ C(day)", "2 - 0", 0),
        ("day 2 - day 0, beyond 0.3", "~ C(day)", "2 - 0", 0.3),
    ):
        options = {"formula": formula, "hypothesis": hypothesis, "min_log2fc": least}
        for _, test, table in ours(study, **options, donor="donor", workflow=workflows):
            size = pd.Series(truth, study.var_names)[table.index]
            found = scores(table, size.where(size.abs() > least, 0))
            found["coverage"] = scores(table, size)["coverage"]
            level = (table["pvalue"][size.abs() == least] < 0.05).mean()
            yield {"design": "time course", "hypothesis": name, "test": test, **found, "null p < 0.05": level}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*DESIGNS, "time course"]))
@click.option("--seeds", default=_SEEDS)
@click.option("--cache", type=click.Path(path_type=Path))
def main(names: tuple[str, ...], seeds: int, cache: Path | None) -> None:
    logging.disable()
    with TemporaryDirectory() as scratch:
        rows = [
            row
            for name in names or [*DESIGNS, "time course"]
            for seed in range(seeds)
            for row in (
                repeated_samples(name, seed, cache or Path(scratch)) if name in DESIGNS else time_course(seed)
            )
        ]
    table = pd.DataFrame(rows).groupby(["design", "hypothesis", "test"], sort=False).mean()
    shown = table.round({"true genes": 1}).round(3).astype(str).replace("nan", "").reset_index()
    click.echo(shown.to_string(index=False))
    if not names and seeds == _SEEDS:
        write("designs", [shown], PAGE.with_name("designs.md"))


if __name__ == "__main__":
    main()
