"""Print the tables of docs/evidence/benchmarks.md from the output folders of `scverdict benchmark`.

Several folders of one suite are pooled; where two have the same data set and workflow, the later counts.
"""

import json
from pathlib import Path

import click
import pandas as pd

from scverdict import catalog
from scverdict.benchmark.ranking import grades, leaderboard, regime_means
from scverdict.benchmark.task import CONTROLS

LARGE = "depth77_zero80_large_2b"
COLUMNS = {
    "depth77_zero80_small_2b": "77 small",
    LARGE: "77 large",
    "depth77_zero80_small_7b": "7 batches small",
    "depth77_zero80_large_7b": "7 batches large",
    "depth10_zero80_large_2b": "depth 10",
    "depth4_zero80_large_2b": "depth 4",
}
#: Integrated from the precision-recall curves in the source data of Nguyen 2023.
PUBLISHED_PAUPR = pd.DataFrame(
    {
        "MAST": (0.92, 0.95, 0.99, 0.95, 0.78, 0.83),
        "MAST_Cov": (0.91, 0.97, 0.99, 0.95, 0.80, 0.83),
        "ZW_edgeR_Cov": (0.89, 0.96, 0.98, 0.94, 0.66, 0.71),
        "ZW_DESeq2_Cov": (0.88, 0.96, 0.98, 0.94, 0.66, 0.69),
        "DESeq2_Cov": (0.86, 0.91, 0.93, 0.90, 0.83, 0.81),
        "LogN_FEM": (0.83, 0.87, 0.92, 0.90, 0.81, 0.86),
        "limmatrend": (0.82, 0.87, 0.92, 0.90, 0.80, 0.85),
        "limmatrend_Cov": (0.83, 0.87, 0.92, 0.90, 0.83, 0.85),
        "Raw_Wilcox": (0.79, 0.84, 0.89, 0.84, 0.79, 0.86),
        "edgeR": (0.75, 0.81, 0.89, 0.83, 0.70, 0.80),
        "Combat_Wilcox": (0.69, 0.76, 0.76, 0.70, 0.76, 0.79),
        "MNN_Wilcox": (0.61, 0.70, 0.67, 0.62, 0.67, 0.61),
        "Pseudobulk_edgeR": (0.86, 0.56, 0.94, 0.83, 0.42, 0.64),
    },
    index=list(COLUMNS),
).T
PSEUDOBULK = [f"Pseudobulk_{test}" for test in ("DESeq2", "edgeR", "limmavoom", "limmatrend")]
POOLED = {
    "DESeq2_wFisher": "DESeq2_Cov",
    "edgeR_wFisher": "edgeR_Cov",
    "LogN_limmatrend_wFisher": "limmatrend_Cov",
}


def show(title: str, table: pd.DataFrame | pd.Series, digits: int = 2) -> None:
    def cell(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    table = table.reset_index()
    lines = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    print(f"\n### {title}\n")
    print("\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines))


def standing(suite: str, scores: pd.DataFrame, means: pd.DataFrame) -> None:
    board = leaderboard(scores, means).set_index("workflow")
    show(
        f"{suite}: leaderboard",
        board[["regimes", "valid_in", "f05", "paupr", "fdp", "power", "cpu_seconds"]],
        3,
    )
    means = means.dropna(subset="f05").set_index("regime")
    ours = means.loc[means["workflow"] == catalog.DEFAULT, ["data_sets", "fdp", "f05", "paupr"]]
    rivals = means[means["valid"] & ~means["workflow"].isin([*CONTROLS, catalog.DEFAULT])]
    for score in ("f05", "paupr"):
        best = rivals.sort_values(score).groupby("regime").last()
        ours[f"{score} lead"], ours[f"{score} rival"] = ours[score] - best[score], best["workflow"]
    show(f"{suite}: Mixed against the best other valid workflow", ours, 3)
    nulls = scores[scores["changed_genes"] == 0].groupby(["workflow", "regime"])
    if len(nulls):
        show(f"{suite}: nulls", nulls[["false_positive_pct", "false_discoveries"]].mean(), 1)


def nguyen(scores: pd.DataFrame, means: pd.DataFrame, data_sets: pd.DataFrame, stored: Path | None) -> None:
    paupr, f05 = (
        means.pivot(index="workflow", columns="regime", values=score).dropna(axis=1, how="all")
        for score in ("paupr", "f05")
    )
    ours = paupr.reindex_like(PUBLISHED_PAUPR)
    table = PUBLISHED_PAUPR.map("{:.2f} / ".format) + ours.map("{:.2f}".format)
    table.loc["rank correlation"] = PUBLISHED_PAUPR.corrwith(ours, method="spearman")
    show("pAUPR, published / ours", table.rename(columns=COLUMNS).rename_axis("workflow"))
    large = means[means["regime"] == LARGE].set_index("workflow")
    columns = ["f05", "paupr", "fdp", "power", "sign_error_pct"]
    if stored:
        theirs = pd.read_csv(stored, sep="\t").groupby("workflow")[columns].mean()
        both = theirs.join(large[columns], how="inner", lsuffix=" stored")
        show("Depth 77, large batch effect, beside the authors' stored results", both)
        agreement = theirs.corrwith(large[columns], method="spearman")
        show(f"Rank correlation over those {len(both)} workflows", agreement, 3)

    def gain(pairs: dict[str, str]) -> pd.DataFrame:
        return pd.DataFrame({name: paupr.loc[name] - paupr.loc[other] for name, other in pairs.items()})

    corrected = [
        name for name in paupr.index if name not in CONTROLS and catalog.all_workflows()[name].correction
    ]
    by_correction = gain({name: "Raw_Wilcox" if "Wilcox" in name else "limmatrend" for name in corrected})
    adjusted = gain(
        {f"{name}_Cov": name for name in ("MAST", "DESeq2", "ZW_edgeR", "ZW_DESeq2", "limmatrend")}
    )
    papers = [name for name, row in catalog.all_workflows().items() if row.source == "Nguyen 2023"]
    gains = {
        f"corrections of {len(corrected)} that gain 0.01": (by_correction > 0.01).sum(axis=1),
        "correction": by_correction.mean(axis=1),
        "covariate": adjusted.mean(axis=1),
        "wFisher": gain(POOLED).mean(axis=1),
        "weights on edgeR": gain({"ZW_edgeR": "edgeR"})["ZW_edgeR"],
        "pseudobulk's pAUPR rank": paupr.reindex(papers).rank(ascending=False).loc[PSEUDOBULK].mean(),
        "its F0.5 rank": f05.reindex(papers).rank(ascending=False).loc[PSEUDOBULK].mean(),
    }
    show("Mean gains in pAUPR", pd.DataFrame(gains), 3)
    large["distortion"] = scores[scores["regime"] == LARGE].groupby("workflow")["distortion"].median()
    show(
        "Signs and distortion",
        large[["sign_error_pct", "sign_error_called_pct", "sign_error_large_pct", "distortion"]],
    )
    graded = grades(scores, leaderboard(scores, means), None)
    show("Grades on the null", graded.groupby("false_calls")["workflow"].agg(", ".join))
    show(
        "The data",
        data_sets.groupby("regime", sort=False)[
            ["genes", "zero_rate", "depth", "pvca_batch", "pvca_group"]
        ].mean(),
    )


def li(scores: pd.DataFrame) -> None:
    scores = scores[~scores["workflow"].isin(CONTROLS)]
    show(
        "Genes called in real studies",
        scores[scores["changed_genes"].isna()].set_index("workflow")["called"],
        0,
    )
    settings = scores["scenario"].str.extract(
        r"cells_per_group=(?P<group_size>\d+)/de_share=(?P<de_share>[\d.]+)"
    )
    scores = scores.join(settings.astype(float)).dropna(subset="de_share")
    for score in ("fdr", "sensitivity", "specificity", "auroc"):
        show(f"{score} by share of changed genes", scores.pivot_table(score, "de_share", "workflow"))
        show(f"{score} by cells per group", scores.pivot_table(score, ["regime", "group_size"], "workflow"))


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--stored", type=click.Path(exists=True, path_type=Path), help="Scores of the authors' stored results."
)
def main(folders: tuple[Path, ...], stored: Path | None) -> None:
    runs: dict[str, list[Path]] = {}
    for folder in folders:
        runs.setdefault(json.loads((folder / "run.json").read_text())["parameters"]["suite"], []).append(
            folder
        )
    for suite, own in runs.items():
        scores, data_sets = (
            pd.concat([pd.read_csv(folder / f"{name}.tsv", sep="\t") for folder in own])
            for name in ("scores", "data_sets")
        )
        scores = scores.drop_duplicates(["scenario", "replicate", "workflow"], keep="last", ignore_index=True)
        means = regime_means(scores)
        standing(suite, scores, means)
        if suite == "nguyen2023":
            nguyen(scores, means, data_sets.drop_duplicates(["scenario", "replicate"]), stored)
        if suite == "li2023":
            li(scores)


if __name__ == "__main__":
    main()
