"""The report of a benchmark. Each figure stands beside the table of its numbers."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from scverdict import catalog
from scverdict.benchmark.gather import Benchmark
from scverdict.benchmark.report import figures
from scverdict.benchmark.report.meanings import GRADES, PRERANKED, SCORES, SETTINGS
from scverdict.benchmark.report.regimes import definitions
from scverdict.benchmark.report.standing import nulls_in_words, standing
from scverdict.benchmark.task import CONTROLS
from scverdict.report.blocks import Block, Row, Section, Table, Tabs, Text
from scverdict.report.figures import curves, known_gene_curves, similarity_map
from scverdict.report.page import render
from scverdict.report.tables import OUTSIDE, notes_section, output_table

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
        panels = {regime: [Text(regime, "heading"), *shown] for regime, shown in panels.items()}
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
        self.unchanged = self.done[self.done["changed_genes"] == 0]

    def means(self, regime: str, columns: list[str], ascending: bool = False) -> Table:
        rows = self.tables["regimes"][self.tables["regimes"]["regime"] == regime]
        rows = rows[["workflow", "data_sets", *columns]].sort_values(columns[0], ascending=ascending)
        return output_table(rows, SCORES, "Means over the regime's data sets. scores.tsv has each one.")

    def standing(self) -> Iterator[Block]:
        if failed := [note for note in self.benchmark.notes if note.kind == "failed"]:
            yield Text(
                f"Some workflows crashed: {', '.join(note.workflow for note in failed)}. See the notes.",
                "bad",
            )
        if len(self.changed):
            yield from standing(self.changed)
        if len(self.unchanged):
            yield Text(nulls_in_words(self.unchanged), "plain" if len(self.changed) else "lead")
        if self.done["changed_genes"].isna().all():
            reason = "a real study's truth is unknown" if len(self.done) else "nothing could be tested"
            yield Text(f"No workflow can be named the winner, since {reason}.", "lead")

    def data(self) -> Iterator[Block]:
        yield definitions([task.scenario for task in self.benchmark.plan.tasks])
        profiles = self.tables["data_sets"].drop(columns=["scenario", "replicate"]).dropna(subset="cells")
        if profiles.empty:
            return
        profiles = profiles.groupby("regime", sort=False, as_index=False).mean()
        profiles[["cells", "genes"]] = profiles[["cells", "genes"]].round().astype(int)
        sizes = profiles.loc[:, ~profiles.columns.str.startswith("pvca")]
        yield output_table(sizes, SCORES, "Means per regime, over the tested genes.", 30)
        yield figures.variance_shares(profiles)
        yield from _per_regime(self.tables.get("tsne"), self._cell_maps)

    def _cell_maps(self, regime: str, cells: pd.DataFrame) -> Iterator[Block]:
        yield Row([figures.tsne(cells, "batch"), figures.tsne(cells, "condition")])
        yield Text("tsne.tsv has the coordinates.", "aside")

    def accuracy(self, regime: str, scores: pd.DataFrame) -> Iterator[Block]:
        fdp = "The share of calls that are false; the dotted line is the nominal 0.05."
        yield Row(
            [
                figures.box_plot(scores, "f05", "F0.5", "One score of the calls; higher is better."),
                figures.box_plot(scores, "fdp", "FDP", fdp, True, 0.05),
            ]
        )
        yield Text(figures.FAMILIES, "aside")
        yield self.means(regime, ["f05", "paupr", "fdp", "power", "called", "valid"])
        recalled = self.tables["precision_recall"][self.tables["precision_recall"]["regime"] == regime]
        caption = (
            "Going down each ranking: the share of genes so far that truly change (precision), against the "
            "share of changed genes reached (recall). Click a name in the legend to show or hide it. "
            "precision_recall.tsv has the numbers."
        )
        lines = curves(
            recalled, "recall", "precision", _best(scores, "paupr"), ("Recall", "Precision"), caption
        )
        yield Row(
            [
                figures.box_plot(scores, "paupr", "pAUPR", "How well genes are ranked; higher is better."),
                lines,
            ]
        )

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
            caption = f"Means over the other settings. {setting}: {SETTINGS.get(setting, '')}"
            yield Row(
                [
                    curves(
                        lines, "setting", score, shown, (setting, SCORES[score][0]), caption, type="category"
                    )
                    for score in ("fdr", "auroc")
                ]
            )
            glossary = {**SCORES, "setting": (setting, SETTINGS.get(setting, ""))}
            yield output_table(means, glossary, "Means over the other settings.", 8)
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
        lists = own.get("gene_lists", own["regimes"][["workflow", "called"]])
        yield output_table(lists, SCORES, "Genes called at q < 0.05.")
        if "known_gene_curves" in own:
            yield known_gene_curves(own["known_gene_curves"], _best(own["known_genes"], "pauc"))
        captions = {
            "known_genes": "Recovery of the known genes, with the truncated Kolmogorov-Smirnov test.",
            "bulk": "Agreement with the bulk study, on the genes that both have.",
            "overlap": "The overlap of each two lists of called genes.",
        }
        yield from (output_table(own[name], OUTSIDE, text) for name, text in captions.items() if name in own)
        if "gene_sets" in own:
            top = own["gene_sets"].groupby("workflow", sort=False).head(20).drop(columns="enrichment")
            top["leading_genes"] = top["leading_genes"].str.split().str[:10].str.join(" ")
            caption = "Each workflow's 20 most enriched gene sets. gene_sets.tsv has them all."
            yield output_table(top, PRERANKED, caption)

    def similarity(self, regime: str, pairs: pd.DataFrame) -> Iterator[Block]:
        caption = "How alike the workflows rank the first data set's genes, by their signed p-values."
        yield similarity_map(pairs, caption, "similarity")
        members = pairs.drop_duplicates("workflow").groupby("cluster")["workflow"].agg(", ".join)
        yield output_table(
            members.reset_index(name="workflows"),
            SCORES,
            "The tree's clusters. similarity.tsv has the correlations.",
            12,
        )

    def trees(self) -> Iterator[Block]:
        yield from _per_regime(self.tables.get("similarity"), self.similarity)
        if "tree_agreement" in self.tables:
            yield output_table(
                self.tables["tree_agreement"],
                SCORES,
                "How alike the trees of two regimes are, from 999 permutations.",
            )

    def costs(self) -> Iterator[Block]:
        timed = self.done.dropna(subset="cpu_seconds")
        if timed.empty:
            return
        caption = "CPU time per data set. A step that workflows share counts in full for each."
        # A log axis's ticks are uneven, and on a phone some would collide if level.
        yield figures.box_plot(
            timed, "cpu_seconds", "CPU seconds", caption, True, type="log", nticks=6, tickangle=-45
        )
        board = self.tables["leaderboard"].dropna(subset="cpu_seconds").sort_values("cpu_seconds")
        yield output_table(board[["workflow", "cpu_seconds", "peak_memory_mb", "scalability"]], SCORES)
        grades = self.tables["grades"]
        between = {"Intermediate": "Neither Good nor Poor."}
        yield Row(
            [
                figures.grade_map(grades),
                output_table(grades, GRADES, "The same grades in words.", 15, between),
            ]
        )


def benchmark_report(benchmark: Benchmark) -> str:
    report, plan = _Report(benchmark), benchmark.plan
    done, first = report.done, plan.tasks[0]
    sections: dict[str, Any] = {
        "Standing": report.standing(),
        "Regimes": report.data(),
        "Accuracy": _per_regime(report.changed, report.accuracy),
        "Scores of Li 2023": _per_regime(report.changed, report.by_setting),
        "Signs": _per_regime(report.changed, report.signs),
        "Nulls": _per_regime(report.unchanged, report.nulls),
        "Real studies": _per_regime(done[done["changed_genes"].isna()], report.real),
        "Similarity": report.trees(),
        "Cost and grades": report.costs(),
    }
    notes = notes_section([asdict(note) for note in benchmark.notes])
    subtitle = (
        f"{plan.description} Size {plan.size}: {len(benchmark.tables['data_sets']):,} data sets, "
        f"{len(first.workflows)} workflows, recipe {first.recipe}, engine {first.engine}, seed {first.seed}."
    )
    return render(
        f"Benchmark {plan.suite}",
        subtitle,
        [*(Section(title, list(blocks)) for title, blocks in sections.items()), notes],
    )
