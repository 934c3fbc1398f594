"""From the records of all tasks to a benchmark's tables and files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from scverdict.benchmark.plan import Plan, Task
from scverdict.benchmark.ranking import grades, leaderboard, regime_means
from scverdict.benchmark.simulators import REAL
from scverdict.benchmark.task import RECALLS, Entry, calls_of
from scverdict.score.outside import TABLES, Outside, evaluate
from scverdict.score.similarity import bakers_gamma
from scverdict.score.tables import Named, labelled, stacked
from scverdict.study.study import Note

SCORES = (
    *("called", "f05", "paupr", "fdp", "power"),
    *("sign_error_pct", "sign_error_called_pct", "sign_error_large_pct", "distortion"),
    *("false_positives", "false_positive_pct", "false_discoveries"),
    *("fdr", "sensitivity", "specificity", "accuracy", "auroc", "cpu_seconds", "peak_memory_mb"),
)
_KEY = ["regime", "scenario", "replicate"]
_SIZE = ["cells", "genes", "changed_genes"]
_OWN_TABLES = (
    "scores",
    "data_sets",
    "regimes",
    "leaderboard",
    "grades",
    "precision_recall",
    "tsne",
    "tree_agreement",
)
#: Every file that a benchmark can write.
FILES = (*(f"{name}.tsv" for name in (*_OWN_TABLES, *TABLES)), "report.html", "run.json")


@dataclass(frozen=True)
class Benchmark:
    plan: Plan
    #: Each is saved as <name>.tsv.
    tables: dict[str, pd.DataFrame]
    notes: list[Note]

    @property
    def scores(self) -> pd.DataFrame:
        """One row per data set and workflow."""
        return self.tables["scores"]

    @property
    def failed(self) -> bool:
        return bool((self.scores["status"] == "failed").any())


def gather(plan: Plan, records: Iterable[Entry], outside: Outside) -> Benchmark:
    """`records` are those of all tasks, in any order."""
    found = {(record["scenario"], record["replicate"]): record for record in records}
    runs = [
        (task, found[task.scenario.name, replicate])
        for task in plan.tasks
        for replicate in range(1, task.scenario.replicates + 1)
    ]
    data_sets = pd.DataFrame(_key(task, record) | record["about"]["figures"] for task, record in runs)
    data_sets = data_sets.reindex(columns=list(dict.fromkeys([*_KEY, *_SIZE, *data_sets])))
    scores = pd.DataFrame(
        _key(task, record)
        | {"workflow": name, "status": entry["status"], "reason": entry.get("reason")}
        | entry.get("scores", {})
        for task, record in runs
        for name, entry in record["results"].items()
    ).merge(data_sets[[*_KEY, *_SIZE]])
    scores = scores.reindex(columns=[*_KEY, "workflow", "status", *_SIZE, *SCORES, "reason"])
    scores = scores.astype(dict.fromkeys([*_SIZE, *SCORES], float))
    means = regime_means(scores)
    tables = {
        "scores": scores,
        "data_sets": data_sets,
        "regimes": means,
        "leaderboard": leaderboard(scores, means),
    }
    details = (
        table
        for task, record in runs
        if task.detailed and record["replicate"] == 1 and "genes" in record["about"]
        for table in labelled(_details(task, record, outside), {"regime": task.scenario.regime})
    )
    tables |= stacked([*_curves(runs), *details])
    tables["grades"] = grades(scores, tables["leaderboard"], tables.get("known_genes"))
    if "similarity" in tables:
        tables |= stacked([("tree_agreement", _tree_agreement(tables["similarity"], outside.seed))])
    return Benchmark(plan, tables, list(_notes(plan, runs, scores)))


def _key(task: Task, record: Entry) -> dict[str, Any]:
    return dict(zip(_KEY, (task.scenario.regime, task.scenario.name, record["replicate"]), strict=True))


def _curves(runs: list[tuple[Task, Entry]]) -> Named:
    curves: dict[tuple[str, str], list[list[float]]] = {}
    for task, record in runs:
        for name, entry in record["results"].items():
            if "precision" in entry:
                curves.setdefault((task.scenario.regime, name), []).append(entry["precision"])
    for (regime, name), precision in curves.items():
        columns = {
            "regime": regime,
            "workflow": name,
            "recall": RECALLS,
            "precision": np.mean(precision, axis=0),
        }
        yield "precision_recall", pd.DataFrame(columns)


def _details(task: Task, record: Entry, outside: Outside) -> Named:
    about, real = record["about"], task.scenario.simulator == REAL
    yield "tsne", pd.DataFrame(about["tsne"])
    calls = {name: calls_of(entry) for name, entry in record["results"].items() if "calls" in entry}
    tables = evaluate(calls, pd.DataFrame(about["genes"]), outside if real else Outside(), about["contrast"])
    yield from (table for table in tables if real or table[0] == "similarity")


def _tree_agreement(similarity: pd.DataFrame, seed: int) -> pd.DataFrame:
    tables = {
        regime: rows.pivot(index="workflow", columns="other", values="spearman")
        for regime, rows in similarity.groupby("regime", sort=False)
    }
    rows = [
        (one, other, *bakers_gamma(tables[one], tables[other], seed))
        for one, other in combinations(tables, 2)
    ]
    return pd.DataFrame(rows, columns=["regime", "other", "bakers_gamma", "pvalue"]).dropna()


def _notes(plan: Plan, runs: list[tuple[Task, Entry]], scores: pd.DataFrame) -> Iterator[Note]:
    if plan.left_out:
        yield Note("info", f"Not run, for want of a real study (--data): {', '.join(plan.left_out)}.")
    for task, record in runs:
        for note in record["about"]["notes"]:
            yield Note(note["kind"], f"{task.scenario.regime}: {note['message']}")
    for (status, reason), rows in scores[scores["status"] != "ok"].groupby(["status", "reason"], sort=False):
        names = rows["workflow"].unique()
        who = "every workflow" if len(names) == len(plan.tasks[0].workflows) > 1 else ", ".join(names)
        yield Note(status, f"{reason} (in {', '.join(rows['regime'].unique())})", workflow=who)
