"""The report of a benchmark. Each figure stands beside the table of its numbers."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from scverdict import catalog
from scverdict.benchmark.gather import Benchmark
from scverdict.benchmark.ranking import VALID_FDP
from scverdict.benchmark.task import CONTROLS
from scverdict.report import benchmark_figures as figures
from scverdict.report.blocks import Block, Row, Section, Table, Tabs, Text
from scverdict.report.figures import curves, heat_map, known_gene_curves
from scverdict.report.page import render
from scverdict.report.tables import heading, output_table
from scverdict.run.progress import note_line

_LI_SCORES = ["fdr", "sensitivity", "specificity", "accuracy", "auroc"]
_SHOWN_LINES = 6


def _per_regime(
    table: pd.DataFrame | None, blocks: Callable[[str, pd.DataFrame], Iterator[Block]]
) -> list[Block]:
    if table is None or table.empty:
        return []
    panels = {
        regime: list(blocks(regime, rows.drop(columns="regime")))
        for regime, rows in table.groupby("regime", sort=False)
    }
    if len(panels) == 1:
        return [block for regime, shown in panels.items() for block in (Text(regime, "heading"), *shown)]
    return [Tabs("Regime", dict(panels))]


def _best(rows: pd.DataFrame, score: str) -> list[str]:
    """Mixed and the best of the others, for the lines of a figure."""
    ranked = (
        rows[~rows["workflow"].isin(CONTROLS)].groupby("workflow")[score].mean().sort_values(ascending=False)
    )
    return list(dict.fromkeys([*ranked.index.intersection([catalog.DEFAULT]), *ranked.index]))[:_SHOWN_LINES]


class _Report:
    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark, self.tables = benchmark, benchmark.tables
        self.done = benchmark.scores[benchmark.scores["status"] == "ok"]
        self.changed = self.done[self.done["changed_genes"] > 0]

    def means(self, regime: str, columns: list[str], ascending: bool = False) -> Table:
        rows = self.tables["regimes"][self.tables["regimes"]["regime"] == regime]
        rows = rows[["workflow", "data_sets", *columns]].sort_values(columns[0], ascending=ascending)
        return output_table(rows, "Means over the regime's data sets. scores.tsv has each one.")

    def standing(self) -> Iterator[Block]:
        if failed := [note for note in self.benchmark.notes if note.kind == "failed"]:
            yield Text(
                f"Some workflows crashed: {', '.join(note.workflow for note in failed)}. See the notes.",
                "bad",
            )
        if self.changed.empty:
            return
        yield Text(
            "F0.5 and the false discovery proportion (FDP) judge the genes called at q < 0.05; pAUPR "
            "judges the ranking up to a recall of 0.5. A workflow is valid in a regime where its mean FDP "
            f"is at most {VALID_FDP}. Oracle knows the truth, and Shuffled calls as many genes at random."
        )
        yield output_table(
            self.tables["leaderboard"],
            "Means over the regimes with changed genes that each workflow could run.",
            15,
        )
        yield Text("The best valid workflows per regime", "heading")
        means = self.tables["regimes"].dropna(subset="f05")
        rows = []
        for regime, own in means.groupby("regime", sort=False):
            valid = own[own["valid"] & ~own["workflow"].isin(CONTROLS)].set_index("workflow")
            best = {score: valid[score].nlargest(3).items() for score in ("f05", "paupr")}
            rows.append(
                {"regime": regime}
                | {
                    score: ", ".join(f"{name} {value:.2f}" for name, value in top) or "none is valid"
                    for score, top in best.items()
                }
            )
        yield output_table(pd.DataFrame(rows), page=30)

    def data(self) -> Iterator[Block]:
        profiles = self.tables["data_sets"].drop(columns=["scenario", "replicate"]).dropna(subset="cells")
        if profiles.empty:
            return
        profiles = profiles.groupby("regime", sort=False, as_index=False).mean()
        profiles[["cells", "genes"]] = profiles[["cells", "genes"]].round().astype(int)
        yield figures.variance_shares(profiles)
        yield output_table(
            profiles, "Means per regime, over the tested genes. Depth is the mean of the counts above 0.", 30
        )
        yield from _per_regime(self.tables.get("tsne"), self._cell_maps)

    def _cell_maps(self, regime: str, cells: pd.DataFrame) -> Iterator[Block]:
        yield Row([figures.tsne(cells, "batch"), figures.tsne(cells, "condition")])
        yield Text("tsne.tsv has the coordinates.", "aside")

    def accuracy(self, regime: str, scores: pd.DataFrame) -> Iterator[Block]:
        yield figures.box_plot(scores, "f05", "F0.5", "F0.5 of the calls, per data set.")
        yield figures.box_plot(scores, "paupr", "pAUPR", "Partial area under the precision-recall curve.")
        yield figures.box_plot(
            scores, "fdp", "FDP", "False discovery proportion; the line is the nominal 0.05.", True, 0.05
        )
        yield self.means(regime, ["f05", "paupr", "fdp", "power", "called", "valid"])
        recalled = self.tables["precision_recall"][self.tables["precision_recall"]["regime"] == regime]
        caption = "Mean precision at each recall. Click a name in the legend to show or hide it."
        yield curves(
            recalled, "recall", "precision", _best(scores, "paupr"), ("Recall", "Precision"), caption
        )
        wide = recalled.pivot(index="workflow", columns="recall", values="precision").iloc[:, 1::2]
        yield output_table(wide.rename(columns="{:.1f}".format).reset_index(), "Precision by recall.", 5)

    def signs(self, regime: str, scores: pd.DataFrame) -> Iterator[Block]:
        caption = "Changed genes whose effect points the wrong way."
        yield figures.box_plot(scores, "sign_error_pct", "Sign errors, %", caption, True)
        if scores["distortion"].notna().any():
            caption = "How far each correction turns the fold changes of the changed genes."
            yield figures.box_plot(scores, "distortion", "Angular distortion", caption, True)
        yield self.means(
            regime, ["sign_error_pct", "sign_error_called_pct", "sign_error_large_pct", "distortion"], True
        )

    def by_setting(self, regime: str, scores: pd.DataFrame) -> Iterator[Block]:
        """Li 2023's scores along each numeric setting that the regime varies."""
        scenarios = [task.scenario for task in self.benchmark.plan.tasks if task.scenario.regime == regime]
        varied = pd.DataFrame(
            [one.varied for one in scenarios], [one.name for one in scenarios]
        ).select_dtypes("number")
        shown = _best(scores, "auroc")
        for setting in varied.columns[varied.nunique() > 1]:
            rows = scores.assign(setting=scores["scenario"].map(varied[setting]))
            means = rows.groupby(["workflow", "setting"], as_index=False)[_LI_SCORES].mean()
            lines = means[~means["workflow"].isin(CONTROLS)]
            yield Row(
                [
                    curves(
                        lines,
                        "setting",
                        score,
                        shown,
                        (heading(setting), heading(score)),
                        "",
                        type="category",
                    )
                    for score in ("fdr", "auroc")
                ]
            )
            yield output_table(
                means.rename(columns={"setting": setting}), "Means over the other settings.", 8
            )
        yield self.means(regime, _LI_SCORES[::-1])

    def nulls(self, regime: str, scores: pd.DataFrame) -> Iterator[Block]:
        caption = "Genes with p < 0.05 where none changes; the line is the nominal 5%."
        yield figures.box_plot(scores, "false_positive_pct", "False positives, %", caption, True, 5)
        yield figures.box_plot(scores, "false_discoveries", "False discoveries", "Genes with q < 0.05.", True)
        yield self.means(regime, ["false_discoveries", "false_positives", "false_positive_pct"], True)

    def real(self, regime: str, _: pd.DataFrame) -> Iterator[Block]:
        own = {
            name: table[table["regime"] == regime].drop(columns="regime")
            for name, table in self.tables.items()
            if "regime" in table
        }
        own = {name: table for name, table in own.items() if len(table)}
        yield output_table(
            own.get("gene_lists", own["regimes"][["workflow", "called"]]), "Genes called at q < 0.05."
        )
        if "known_gene_curves" in own:
            yield known_gene_curves(own["known_gene_curves"], _best(own["known_genes"], "pauc"))
        captions = {
            "known_genes": "Recovery of the known genes, with the truncated Kolmogorov-Smirnov test.",
            "bulk": "Agreement with the bulk study, on the genes that both have.",
            "overlap": "The overlap of each two lists of called genes.",
        }
        yield from (output_table(own[name], caption) for name, caption in captions.items() if name in own)
        if "gene_sets" in own:
            top = own["gene_sets"].groupby("workflow", sort=False).head(20).drop(columns="leading_genes")
            yield output_table(top, "Each workflow's 20 most enriched gene sets. gene_sets.tsv has them all.")

    def similarity(self, regime: str, pairs: pd.DataFrame) -> Iterator[Block]:
        order = pairs["workflow"].unique()
        square = pairs.pivot(index="workflow", columns="other", values="spearman").loc[order, order].round(3)
        caption = (
            "Spearman correlation of signed log p-values in the first data set, in the order of Ward's tree."
        )
        yield heat_map(square, caption, "similarity", colorscale="Viridis")
        members = pairs.drop_duplicates("workflow").groupby("cluster")["workflow"].agg(", ".join)
        yield output_table(
            members.reset_index(name="workflows"),
            "The tree's clusters. similarity.tsv has the correlations.",
            12,
        )

    def trees(self) -> Iterator[Block]:
        yield from _per_regime(self.tables.get("similarity"), self.similarity)
        if "tree_agreement" in self.tables:
            yield output_table(
                self.tables["tree_agreement"],
                "How alike the trees of two regimes are, from 999 permutations.",
            )

    def costs(self) -> Iterator[Block]:
        timed = self.done.dropna(subset="cpu_seconds")
        if timed.empty:
            return
        caption = "CPU time per data set. A step that workflows share counts in full for each."
        yield figures.box_plot(timed, "cpu_seconds", "CPU seconds", caption, True, type="log", dtick=1)
        board = self.tables["leaderboard"].dropna(subset="cpu_seconds").sort_values("cpu_seconds")
        caption = "Mean time, peak memory beyond the data, and the slope α of seconds on √(cells × genes)."
        yield output_table(board[["workflow", "cpu_seconds", "peak_memory_mb", "scalability"]], caption)
        yield figures.grade_map(self.tables["grades"])
        yield output_table(
            self.tables["grades"], "Speed is projected from the largest data set to the paper's two studies."
        )


def benchmark_report(benchmark: Benchmark) -> str:
    report, plan = _Report(benchmark), benchmark.plan
    done, first = report.done, plan.tasks[0]
    sections: dict[str, Any] = {
        "Standing": report.standing(),
        "Data": report.data(),
        "Accuracy": _per_regime(report.changed, report.accuracy),
        "Scores of Li 2023": _per_regime(report.changed, report.by_setting),
        "Signs": _per_regime(report.changed, report.signs),
        "Nulls": _per_regime(done[done["changed_genes"] == 0], report.nulls),
        "Real studies": _per_regime(done[done["changed_genes"].isna()], report.real),
        "Similarity": report.trees(),
        "Cost and grades": report.costs(),
        "Notes": (Text(note_line(note)) for note in benchmark.notes),
    }
    subtitle = (
        f"{plan.description} Size {plan.size}: {len(benchmark.tables['data_sets']):,} data sets, "
        f"{len(first.workflows)} workflows, recipe {first.recipe}, engine {first.engine}, seed {first.seed}."
    )
    return render(
        f"Benchmark {plan.suite}",
        subtitle,
        [Section(title, list(blocks)) for title, blocks in sections.items()],
    )
